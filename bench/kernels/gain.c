#include <stddef.h>
#include <stdint.h>

void run(const int16_t *restrict gain, const int16_t *restrict input, int16_t *restrict output) {
    for (size_t i = 0; i < 2048; i++) {
        int32_t scaled = (input[i] * *gain + 2048) >> 12;
        output[i] = (int16_t)(scaled > 32767 ? 32767 : scaled < -32768 ? -32768 : scaled);
    }
}
