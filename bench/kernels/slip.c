#include <stddef.h>
#include <stdint.h>

void run(const uint8_t *restrict packet, size_t length, uint8_t *restrict frame,
         int64_t *restrict result) {
    int64_t at = 0;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = packet[i];
        if (byte == 0xC0 || byte == 0xDB) {
            frame[at] = 0xDB;
            frame[at + 1] = byte == 0xC0 ? 0xDC : 0xDD;
            at += 2;
        } else {
            frame[at] = byte;
            at += 1;
        }
    }
    frame[at] = 0xC0;
    *result = at + 1;
}
