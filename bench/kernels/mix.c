#include <stddef.h>

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

void run(const float *restrict left, size_t left_length, const float *restrict right,
         size_t right_length, float *restrict output, size_t output_length) {
    size_t length = least(least(output_length, left_length), right_length);
    for (size_t i = 0; i < length; i++) {
        float sum = 0.75f * left[i] + 0.5f * right[i];
        output[i] = sum > 1.0f ? 1.0f : sum < -1.0f ? -1.0f : sum;
    }
}
