#include <stdint.h>

void run(const int32_t *restrict readings, int32_t *restrict values) {
    int32_t knots[65];
    for (int k = 0; k < 65; k++) {
        knots[k] = k * k;
    }
    for (int i = 0; i < 256; i++) {
        int32_t x = readings[i] < 0 ? -readings[i] : readings[i];
        int low = 0, high = 64;
        while (high - low > 1) {
            int middle = (low + high) >> 1;
            if (knots[middle] <= x) {
                low = middle;
            } else {
                high = middle;
            }
        }
        values[i] = 100 * low + 100 * (x - knots[low]) / (knots[high] - knots[low]);
    }
}
