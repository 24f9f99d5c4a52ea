#include <stddef.h>
#include <stdint.h>
#include <string.h>

void run(const uint8_t *restrict bytes, size_t length, uint32_t *restrict counts) {
    memset(counts, 0, 256 * sizeof *counts);
    for (size_t i = 0; i < length; i++) {
        counts[bytes[i]]++;
    }
}
