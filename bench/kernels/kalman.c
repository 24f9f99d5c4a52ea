#include <stddef.h>

struct matrix {
    double a, b, c, d;
};

static struct matrix times(struct matrix x, struct matrix y) {
    return (struct matrix){x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d, x.c * y.a + x.d * y.c,
                           x.c * y.b + x.d * y.d};
}

static struct matrix transposed(struct matrix x) { return (struct matrix){x.a, x.c, x.b, x.d}; }

void run(const double *restrict readings, size_t length, double *restrict result) {
    const struct matrix motion = {1.0, 0.1, 0.0, 1.0};
    struct matrix spread = {1.0, 0.0, 0.0, 1.0};
    double position = 0.0, speed = 0.0;
    for (size_t i = 0; i < length; i++) {
        position += 0.1 * speed;
        spread = times(times(motion, spread), transposed(motion));
        spread.a += 0.01;
        spread.d += 0.01;
        double k0 = spread.a / (spread.a + 0.5), k1 = spread.c / (spread.a + 0.5);
        double surprise = readings[i] - position;
        position += k0 * surprise;
        speed += k1 * surprise;
        spread = times((struct matrix){1.0 - k0, 0.0, -k1, 1.0}, spread);
    }
    result[0] = position;
    result[1] = speed;
}
