#include <stdint.h>

void run(const uint8_t *restrict cells, uint8_t *restrict next) {
    for (int64_t y = 0; y < 32; y++) {
        for (int64_t x = 0; x < 32; x++) {
            int64_t around = 0;
            for (int64_t dy = 0; dy < 3; dy++) {
                for (int64_t dx = 0; dx < 3; dx++) {
                    around += cells[((y + dy + 31) & 31) * 32 + ((x + dx + 31) & 31)] & 1;
                }
            }
            next[y * 32 + x] = around == 3 || (around == 4 && (cells[y * 32 + x] & 1));
        }
    }
}
