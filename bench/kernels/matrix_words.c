#include <stddef.h>
#include <stdint.h>

void run(const int64_t *restrict a, const int64_t *restrict b, int64_t *restrict product) {
    for (size_t i = 0; i < 24; i++) {
        for (size_t j = 0; j < 24; j++) {
            int64_t sum = 0;
            for (size_t k = 0; k < 24; k++) {
                sum += a[i * 24 + k] * b[k * 24 + j];
            }
            product[i * 24 + j] = sum;
        }
    }
}
