#include <stddef.h>
#include <stdint.h>

void run(const int16_t *restrict samples, size_t length, int64_t *restrict result) {
    int64_t total = 0;
    for (size_t i = 0; i < length; i++) {
        total += samples[i] * samples[i];
    }
    *result = total;
}
