#include <stddef.h>

void run(const float *restrict taps, const float *restrict input, float *restrict output) {
    for (size_t i = 0; i < 1024; i++) {
        float sum = 0.0f;
        for (size_t k = 0; k < 32; k++) {
            sum += taps[k] * input[i + k];
        }
        output[i] = sum;
    }
}
