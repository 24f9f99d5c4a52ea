#include <stddef.h>

void run(const double (*restrict a)[24], double (*restrict factor)[24]) {
    for (size_t i = 0; i < 24; i++) {
        for (size_t j = 0; j < i + 1; j++) {
            double rest = i == j ? a[i][j] + 24.0 : a[i][j];
            for (size_t k = 0; k < j; k++) {
                rest -= factor[i][k] * factor[j][k] * factor[k][k];
            }
            factor[i][j] = i == j ? rest : rest / factor[j][j];
        }
    }
}
