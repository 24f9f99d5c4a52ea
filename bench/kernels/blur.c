#include <stddef.h>
#include <stdint.h>

static uint16_t across(const uint8_t *row, size_t x) {
    return (uint16_t)(row[x] + 2 * row[x + 1] + row[x + 2]);
}

void run(const uint8_t (*restrict image)[66], uint8_t (*restrict blurred)[64]) {
    for (size_t y = 0; y < 32; y++) {
        for (size_t x = 0; x < 64; x++) {
            int sum = across(image[y], x) + 2 * across(image[y + 1], x) + across(image[y + 2], x);
            blurred[y][x] = (uint8_t)((sum + 8) >> 4);
        }
    }
}
