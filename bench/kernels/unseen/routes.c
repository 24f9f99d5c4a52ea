#include <stdint.h>

void run(const uint8_t (*restrict roads)[16], int32_t (*restrict routes)[16]) {
    for (int i = 0; i < 16; i++) {
        for (int j = 0; j < 16; j++) {
            routes[i][j] = roads[i][j];
        }
    }
    for (int k = 0; k < 16; k++) {
        for (int i = 0; i < 16; i++) {
            int32_t first = routes[i][k];
            for (int j = 0; j < 16; j++) {
                int32_t through = first + routes[k][j];
                if (through < routes[i][j]) {
                    routes[i][j] = through;
                }
            }
        }
    }
}
