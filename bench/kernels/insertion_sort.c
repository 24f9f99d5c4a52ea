#include <stddef.h>
#include <stdint.h>

void run(const int64_t *restrict input, int64_t *restrict sorted) {
    for (size_t i = 0; i < 128; i++) {
        int64_t item = input[i];
        size_t at = i;
        while (at > 0 && sorted[at - 1] > item) {
            sorted[at] = sorted[at - 1];
            at--;
        }
        sorted[at] = item;
    }
}
