#include <stddef.h>
#include <stdint.h>

static int32_t least(int32_t x, int32_t y) { return x < y ? x : y; }

void run(const int8_t *restrict a, size_t a_length, const int8_t *restrict b, size_t b_length,
         int32_t *restrict result) {
    int32_t row[65];
    for (size_t j = 0; j <= b_length; j++) {
        row[j] = (int32_t)j;
    }
    for (size_t i = 0; i < a_length; i++) {
        int32_t diagonal = row[0];
        row[0] = (int32_t)i + 1;
        for (size_t j = 0; j < b_length; j++) {
            int32_t above = row[j + 1];
            row[j + 1] = least(diagonal + (a[i] != b[j]), least(above, row[j]) + 1);
            diagonal = above;
        }
    }
    *result = row[b_length];
}
