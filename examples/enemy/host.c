/* Plays back a fight. Each line of input is one tick: player seen (0 or 1), distance, health. */

#include <inttypes.h>
#include <stdio.h>

#include "enemy.h"

/* The script calls this as `game::shout`. */
int32_t game_shout(const char *words, size_t length) {
    printf("\"%.*s\"\n", (int)length, words);
    return 0;
}

int main(void) {
    static const char *const names[] = {
        [ENEMY_ACTION_WALK] = "walk", [ENEMY_ACTION_RUN] = "run",         [ENEMY_ACTION_STRIKE] = "strike",
        [ENEMY_ACTION_WAIT] = "wait", [ENEMY_ACTION_RETREAT] = "retreat",
    };
    static enemy_state guard;
    enemy_init(&guard);

    enemy_Senses senses;
    int seen;
    while (scanf("%d %" SCNu16 " %" SCNu8, &seen, &senses.distance, &senses.health) == 3) {
        senses.sees_player = seen != 0;
        enemy_Action action;
        uint32_t status = enemy_step(&guard, &senses, &action);
        if (status != 0) {
            fprintf(stderr, "fault: %s\n", enemy_fault_at(status).kind);
            return 1;
        }
        puts(names[action]);
    }
    return 0;
}
