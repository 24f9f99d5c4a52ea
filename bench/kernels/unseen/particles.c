typedef struct { double x, y, dx, dy; } Particle;

void run(const Particle *restrict before, Particle *restrict after) {
    for (int i = 0; i < 256; i++) {
        Particle p = before[i];
        p.dy -= 0.1;
        p.x += 0.25 * p.dx;
        p.y += 0.25 * p.dy;
        if (p.y < -0.8) {
            p.y = -0.8;
            p.dy *= -0.5;
        }
        if (p.x > 0.9 || p.x < -0.9) {
            p.dx = -p.dx;
        }
        after[i] = p;
    }
}
