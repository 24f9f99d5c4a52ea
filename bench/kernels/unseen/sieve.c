#include <stdint.h>
#include <string.h>

void run(uint8_t *restrict composite, int32_t *restrict result) {
    memset(composite, 0, 2048);
    int32_t primes = 0;
    for (int n = 2; n < 2048; n++) {
        if (composite[n] == 0) {
            primes += 1;
            for (int multiple = n * n; multiple < 2048; multiple += n) {
                composite[multiple] = 1;
            }
        }
    }
    *result = primes;
}
