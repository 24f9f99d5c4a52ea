/* Calls every shape with small counts and its worst, and with the stack at each alignment. */
#include "shapes.h"

static uint32_t a[WORDS], b[WORDS];

uint32_t outside(uint32_t value) { return value * 7; }

static void drive(uint32_t (*shape)(unsigned long, uint32_t *, uint32_t *), unsigned long worst) {
    const unsigned long counts[] = {0, 1, 3, worst};
    for (unsigned run = 0; run < 4; run++) {
        volatile char shift[1 + run * 16];
        shift[0] = 0;
        shape(counts[run], a, b);
        (void)shift[0];
    }
}

int main(void) {
    for (uint32_t i = 0; i < 256; i++) a[i] = i * 2654435761u, b[i] = i * 40503u + 2;
#define DRIVE(name, worst) drive(shape_##name, worst);
    SHAPES(DRIVE)
    return 0;
}
