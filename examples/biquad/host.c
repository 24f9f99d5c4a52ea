/* Filters audio a block at a time. Input and output have one sample a line. */

#include <stdio.h>

#include "biquad.h"

enum { BLOCK = 32 };

int main(void) {
    static biquad_state filter;
    biquad_init(&filter);

    size_t length;
    do {
        float block[BLOCK];
        length = 0;
        while (length < BLOCK && scanf("%f", &block[length]) == 1) {
            length++;
        }
        uint32_t status = biquad_process(&filter, block, length);
        if (status != 0) {
            fprintf(stderr, "fault: %s\n", biquad_fault_at(status).kind);
            return 1;
        }
        for (size_t i = 0; i < length; i++) {
            printf("%.4f\n", block[i]);
        }
    } while (length == BLOCK);
    return 0;
}
