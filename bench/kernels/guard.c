#include <stddef.h>
#include <stdint.h>

enum mood { PATROL, CHASE, ATTACK, FLEE };

struct guard {
    enum mood mood;
    int64_t place, health;
};

static int64_t toward(int64_t gap) { return gap > 0 ? 1 : -1; }

static struct guard think(struct guard guard, int64_t player) {
    int64_t gap = player - guard.place, distance = gap < 0 ? -gap : gap;
    int64_t place = guard.place, health = guard.health;
    switch (guard.mood) {
    case PATROL:
        return (struct guard){distance < 20 ? CHASE : PATROL, place - toward(place), health};
    case CHASE:
        return (struct guard){distance < 12 ? ATTACK : distance > 40 ? PATROL : CHASE,
                              place + 2 * toward(gap), health};
    case ATTACK:
        return (struct guard){health < 30 ? FLEE : distance > 25 ? CHASE : ATTACK, place,
                              health - 9};
    default:
        return (struct guard){health > 80 ? PATROL : FLEE, place - toward(gap), health + 7};
    }
}

void run(const int64_t *restrict players, int64_t *restrict places) {
    struct guard guard = {PATROL, 0, 100};
    for (size_t i = 0; i < 512; i++) {
        guard = think(guard, players[i]);
        places[i] = guard.place;
    }
}
