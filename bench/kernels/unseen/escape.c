#include <stdint.h>

void run(const double *restrict points, int32_t *restrict steps) {
    for (int i = 0; i < 128; i++) {
        double a = points[2 * i], b = points[2 * i + 1], x = a, y = b;
        int32_t count = 0;
        while (count < 40 && x * x + y * y < 4.0) {
            double next = x * x - y * y + a;
            y = 2.0 * x * y + b;
            x = next;
            count += 1;
        }
        steps[i] = count;
    }
}
