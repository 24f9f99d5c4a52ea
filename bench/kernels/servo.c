#include <stddef.h>
#include <stdint.h>

void run(const int32_t *restrict targets, int32_t *restrict positions) {
    int32_t position = 0, integral = 0;
    for (size_t i = 0; i < 1024; i++) {
        int32_t error = targets[i] - position;
        integral += error;
        integral = integral > 50000 ? 50000 : integral < -50000 ? -50000 : integral;
        position += (300 * error + 20 * integral) >> 10;
        positions[i] = position;
    }
}
