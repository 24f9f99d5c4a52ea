#include <stddef.h>
#include <string.h>

void run(const float (*restrict a)[32], const float (*restrict b)[32],
         float (*restrict product)[32]) {
    for (size_t i = 0; i < 32; i++) {
        float row[32] = {0.0f};
        for (size_t k = 0; k < 32; k++) {
            for (size_t j = 0; j < 32; j++) {
                row[j] += a[i][k] * b[k][j];
            }
        }
        memcpy(product[i], row, sizeof row);
    }
}
