/* Heats a simulated oven. Each line of input is a target in degrees and how many seconds to hold it. */

#include <stdio.h>

#include "pid.h"

int main(void) {
    static pid_state controller;
    pid_init(&controller);
    controller.proportional = 0.08f;
    controller.integral = 0.004f;
    controller.derivative = 0.05f;

    pid_Reading reading = {.target = 0.0f, .measured = 20.0f};
    int now = 0;
    int seconds;

    puts("second  target    oven  power");
    while (scanf("%f %d", &reading.target, &seconds) == 2) {
        while (seconds-- > 0) {
            float power;
            uint32_t status = pid_step(&controller, &reading, &power);
            if (status != 0) {
                pid_fault fault = pid_fault_at(status);
                fprintf(stderr, "%s at %s:%u\n", fault.kind, fault.file, (unsigned)fault.line);
                return 1;
            }
            /* The heater adds up to 4 degrees a second, and the oven leaks into a room at 20. */
            reading.measured += 4.0f * power - 0.02f * (reading.measured - 20.0f);
            if (++now % 20 == 0) {
                printf("%6d %7.1f %7.1f %6.1f\n", now, reading.target, reading.measured, 100.0f * power);
            }
        }
    }
    return 0;
}
