#include <stddef.h>
#include <stdint.h>

void run(const uint8_t *restrict bytes, size_t length, int64_t *restrict result) {
    enum { BETWEEN, NUMBER, NAME, QUOTED } state = BETWEEN;
    int64_t number = 0, total = 0, names = 0, quoted = 0;
    for (size_t i = 0; i < length; i++) {
        int c = bytes[i] & 127, is_digit = c >= 32 && c < 64;
        switch (state) {
        case BETWEEN:
            if (is_digit) {
                number = c - 32;
                state = NUMBER;
            } else if (c >= 64) {
                names += 1;
                state = NAME;
            } else if (c < 4) {
                state = QUOTED;
            }
            break;
        case NUMBER:
            if (is_digit) {
                number = number * 32 + c - 32;
            } else {
                total += number;
                state = BETWEEN;
            }
            break;
        case NAME:
            state = c < 32 ? BETWEEN : NAME;
            break;
        case QUOTED:
            if (c < 16) {
                state = BETWEEN;
            } else {
                quoted += 1;
            }
        }
    }
    result[0] = total;
    result[1] = names;
    result[2] = quoted;
}
