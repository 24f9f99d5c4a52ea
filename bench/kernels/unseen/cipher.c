#include <stdint.h>

static uint32_t stir(uint32_t half, uint32_t keyed) { return ((half << 4 ^ half >> 5) + half) ^ keyed; }

void run(const uint32_t *restrict key, const uint32_t *restrict plain, uint32_t *restrict secret) {
    for (int i = 0; i < 32; i++) {
        uint32_t a = plain[2 * i], b = plain[2 * i + 1], sum = 0;
        for (int round = 0; round < 32; round++) {
            a += stir(b, sum + key[sum & 3]);
            sum += 0x9E3779B9;
            b += stir(a, sum + key[sum >> 11 & 3]);
        }
        secret[2 * i] = a;
        secret[2 * i + 1] = b;
    }
}
