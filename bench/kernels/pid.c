#include <stddef.h>

static double clip(double x) { return x > 1.0 ? 1.0 : x < -1.0 ? -1.0 : x; }

void run(const double *restrict targets, double *restrict levels) {
    double level = 0.0, integral = 0.0, previous = 0.0;
    for (size_t i = 0; i < 512; i++) {
        double error = targets[i] - level;
        integral = clip(integral + 0.05 * error);
        double drive = clip(1.5 * error + integral + 0.25 * (error - previous));
        previous = error;
        level += 0.125 * (drive - level);
        levels[i] = level;
    }
}
