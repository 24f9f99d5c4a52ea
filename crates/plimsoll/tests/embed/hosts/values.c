/* Floats, text and a fault across the VM's C interface. Valid as C99 and as C++. */

#include <stdio.h>

#include "plimsoll_vm.h"
#include "values.h"

static int32_t natives(void *context, uint32_t native, const uint64_t *arguments, size_t count,
                       plimsoll_memory *memory) {
    double product = plimsoll_to_f32(arguments[0]) * plimsoll_to_f64(arguments[1]);
    (void)context;
    return native != 0 || count != 3 || !plimsoll_write(memory, arguments[2], &product, sizeof product);
}

int main(void) {
    static uint8_t file[4096];
    static uint64_t instance[64], work[PLIMSOLL_ENOUGH_WORK_WORDS(sizeof file)];
    size_t length = fread(file, 1, sizeof file, fopen("values.pbc", "rb"));
    size_t words = sizeof work / sizeof *work;
    plimsoll_module module;
    plimsoll_vm vm = {&module, instance, sizeof instance, work, words, natives, NULL};
    uint32_t status;
    if (plimsoll_load(&module, file, length, NULL, 0, NULL, work, words) ||
        plimsoll_call(&vm, plimsoll_entry(&module, "init"), NULL, 0, NULL, 0, &status)) {
        return 1;
    }
    struct { double number; plimsoll_text text; } result;
    plimsoll_buffer output = {&result, sizeof result, true};
    uint64_t arguments[] = {plimsoll_from_f32(1.5f), plimsoll_from_f64(0.25), (uint64_t)-2,
                            PLIMSOLL_POINTER(0, 0)};
    uint32_t scale = plimsoll_entry(&module, "scale");
    if (plimsoll_call(&vm, scale, arguments, 4, &output, 1, &status) || status != 0) {
        return 1;
    }
    printf("%g %.*s\n", result.number, (int)result.text.length, plimsoll_text_bytes(&vm, &result.text));

    arguments[2] = 127;
    plimsoll_call(&vm, scale, arguments, 4, &output, 1, &status);
    printf("%s %u\n", values_fault_at(status).kind, (unsigned)values_fault_at(status).line);
    result.text.length = 1 << 20;
    return plimsoll_text_bytes(&vm, &result.text) != NULL || plimsoll_native_name(&module, 1) != NULL;
}
