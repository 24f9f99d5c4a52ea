#include <stddef.h>

struct section {
    float b0, b1, b2, a1, a2;
};

static float filter(const struct section *section, float delay[2], float sample) {
    float output = section->b0 * sample + delay[0];
    delay[0] = section->b1 * sample - section->a1 * output + delay[1];
    delay[1] = section->b2 * sample - section->a2 * output;
    return output;
}

void run(const struct section *restrict sections, const float *restrict input,
         float *restrict output) {
    float delays[4][2] = {{0.0f}};
    for (size_t i = 0; i < 1024; i++) {
        float sample = input[i];
        for (size_t k = 0; k < 4; k++) {
            sample = filter(&sections[k], delays[k], sample);
        }
        output[i] = sample;
    }
}
