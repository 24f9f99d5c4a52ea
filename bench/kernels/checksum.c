#include <stddef.h>
#include <stdint.h>

void run(const uint16_t *restrict words, size_t length, uint16_t *restrict result) {
    uint32_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        sum += words[i];
    }
    sum = (sum & 0xFFFF) + (sum >> 16);
    *result = (uint16_t)~(sum + (sum >> 16));
}
