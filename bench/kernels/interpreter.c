#include <stddef.h>
#include <stdint.h>

void run(const uint8_t *restrict code, size_t length, uint64_t *restrict result) {
    uint64_t registers[8] = {1, 1, 1, 1, 1, 1, 1, 1}, total = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned r = (code[i] >> 3) & 7;
        switch (code[i] & 7) {
        case 0: total += registers[r]; break;
        case 1: total -= registers[r]; break;
        case 2: total *= registers[r] | 1; break;
        case 3: total ^= registers[r]; break;
        case 4: registers[r] = total; break;
        case 5: total >>= r; break;
        case 6: total += code[i]; break;
        default: total = (int64_t)total > (int64_t)registers[r] ? total : registers[r]; break;
        }
    }
    *result = total;
}
