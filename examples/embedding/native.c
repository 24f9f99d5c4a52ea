/* Links the meter as an object. */

#include <stdio.h>

#include "meter.h"

int32_t adc_read(uint8_t channel, uint16_t *counts) {
    *counts = (uint16_t)(1365 * channel);
    return 0;
}

int main(void) {
    static meter_state meter;
    meter_init(&meter);
    for (uint8_t channel = 1; channel <= 3; channel++) {
        int32_t millivolts;
        if (meter_step(&meter, channel, &millivolts) != 0) {
            return 1;
        }
        printf("%ld mV\n", (long)millivolts);
    }
    return 0;
}
