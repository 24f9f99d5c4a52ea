#include <stddef.h>
#include <stdint.h>

void run(const int32_t *restrict a, const int32_t *restrict b, int32_t *restrict result) {
    int32_t total = 0;
    for (size_t i = 0; i < 2048; i++) {
        total += a[i] * b[i];
    }
    *result = total;
}
