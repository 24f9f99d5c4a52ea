#include <stdint.h>

static uint8_t letter(uint32_t six) {
    return (uint8_t)(six < 26 ? six + 65 : six < 52 ? six + 71 : six < 62 ? six - 4 : six == 62 ? 43 : 47);
}

void run(const uint8_t *restrict bytes, uint8_t *restrict text) {
    for (int i = 0; i < 256; i++) {
        uint32_t group = (uint32_t)(bytes[3 * i] << 16 | bytes[3 * i + 1] << 8 | bytes[3 * i + 2]);
        text[4 * i] = letter(group >> 18);
        text[4 * i + 1] = letter(group >> 12 & 63);
        text[4 * i + 2] = letter(group >> 6 & 63);
        text[4 * i + 3] = letter(group & 63);
    }
}
