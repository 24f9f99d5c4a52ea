#include <stddef.h>
#include <stdint.h>

void run(const int64_t *restrict taps, const int64_t *restrict input, int64_t *restrict output) {
    for (size_t i = 0; i < 512; i++) {
        int64_t sum = 0;
        for (size_t k = 0; k < 16; k++) {
            sum += taps[k] * input[i + k];
        }
        output[i] = sum >> 15;
    }
}
