/* Filters 16-bit samples one by one, as an ADC's interrupt would. Input and output have one a line. */

#include <inttypes.h>
#include <stdio.h>

#include "fir.h"

int main(void) {
    static fir_state filter;
    fir_init(&filter);

    int16_t sample;
    while (scanf("%" SCNd16, &sample) == 1) {
        int16_t filtered;
        uint32_t status = fir_step(&filter, sample, &filtered);
        if (status != 0) {
            fprintf(stderr, "fault: %s\n", fir_fault_at(status).kind);
            return 1;
        }
        printf("%d\n", filtered);
    }
    return 0;
}
