/* Loads the meter as bytecode, with no allocator. */

#include <stdio.h>

#include "meter.h"
#include "plimsoll_vm.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* `context` holds the number that this module gives to `adc::read`. */
static int32_t natives(void *context, uint32_t native, const uint64_t *arguments, size_t count,
                       plimsoll_memory *memory) {
    if (native != *(uint32_t *)context || count != 2) {
        return 1;
    }
    uint16_t counts = (uint16_t)(1365 * arguments[0]);
    return !plimsoll_write(memory, arguments[1], &counts, sizeof counts);
}

int main(int argc, char **argv) {
    static uint8_t file[4096];
    static uint64_t instance[32], slots[64];
    FILE *stream = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (stream == NULL) {
        fputs("give a bytecode file\n", stderr);
        return 2;
    }
    size_t length = fread(file, 1, sizeof file, stream);
    fclose(stream);

    /* The slots are idle until the first call, so the verifier works in them. */
    plimsoll_module module;
    plimsoll_limits limits = {1000, sizeof instance, COUNT(slots)};
    int error = plimsoll_load(&module, file, length, NULL, 0, &limits, slots, COUNT(slots));
    if (error != PLIMSOLL_OK) {
        fprintf(stderr, "refused: %s\n", plimsoll_message(error));
        return 1;
    }
    uint32_t adc_read = plimsoll_native(&module, METER_ADC_READ_TYPED_NAME);
    if (plimsoll_native_count(&module) != (adc_read == PLIMSOLL_NONE ? 0 : 1)) {
        fputs("refused: it needs a native that this host lacks\n", stderr);
        return 1;
    }
    uint32_t step = plimsoll_entry(&module, METER_STEP_TYPED_NAME);
    if (step == PLIMSOLL_NONE) {
        fputs("refused: its `main` is not the meter's\n", stderr);
        return 1;
    }
    plimsoll_vm vm = {&module, instance, sizeof instance, slots, COUNT(slots), natives, &adc_read};

    uint32_t status;
    if (plimsoll_call(&vm, plimsoll_entry(&module, "init"), NULL, 0, NULL, 0, &status) != PLIMSOLL_OK) {
        return 1;
    }
    for (uint8_t channel = 1; channel <= 3; channel++) {
        int32_t millivolts;
        plimsoll_buffer output = {&millivolts, sizeof millivolts, true};
        uint64_t arguments[] = {channel, PLIMSOLL_POINTER(0, 0)};
        if (plimsoll_call(&vm, step, arguments, 2, &output, 1, &status) != PLIMSOLL_OK || status != 0) {
            return 1;
        }
        printf("%ld mV\n", (long)millivolts);
    }
    return 0;
}
