/* The jobs of the embedding benchmark, through the VM's C interface. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plimsoll_vm.h"

enum { PREPARE, LOAD, FIND, START, CALL, LEND, SHARE, SWAP };

static const uint8_t *file;
static size_t file_bytes;
static uint64_t work[4096];
static plimsoll_module module;
static plimsoll_vm running, spare;

static int32_t natives(void *context, uint32_t native, const uint64_t *arguments, size_t count,
                       plimsoll_memory *memory) {
    int32_t result = (int32_t)native;
    (void)context;
    return !plimsoll_write(memory, arguments[count - 1], &result, sizeof result);
}

static int load(void) {
    return plimsoll_load(&module, file, file_bytes, NULL, 0, NULL, work, sizeof work / sizeof *work);
}

static int start(const plimsoll_vm *vm, uint32_t init) {
    uint32_t status;
    return plimsoll_call(vm, init, NULL, 0, NULL, 0, &status);
}

static int give_memory(plimsoll_vm *vm) {
    free(vm->instance);
    free(vm->slots);
    *vm = (plimsoll_vm){&module, malloc(module.instance_bytes), module.instance_bytes,
                        calloc(module.slots, sizeof(uint64_t)), module.slots, natives, NULL};
    return start(vm, plimsoll_entry(&module, "init"));
}

static int prepare(const uint8_t *bytes, size_t length) {
    file = bytes;
    file_bytes = length;
    return load() || give_memory(&running) || give_memory(&spare);
}

static int find(size_t count) {
    char entry[32], field[32];
    int failed = 0;
    for (size_t n = 0; n < count; n++) {
        snprintf(entry, sizeof entry, "update%zu", n);
        snprintf(field, sizeof field, "tuning.gain%zu", n);
        failed |= plimsoll_entry(&module, entry) == PLIMSOLL_NONE || !plimsoll_shared(&running, field, 4);
    }
    return failed;
}

static int call(uint32_t entry, void *lent, size_t count) {
    int32_t result;
    uint32_t status;
    plimsoll_buffer buffers[] = {{&result, sizeof result, true}, {lent, 4 * count, false}};
    uint64_t number[] = {0, PLIMSOLL_POINTER(0, 0)};
    uint64_t slice[] = {PLIMSOLL_POINTER(1, 0), count, PLIMSOLL_POINTER(0, 0)};
    return plimsoll_call(&running, entry, lent ? slice : number, lent ? 3 : 2, buffers, lent ? 2 : 1, &status) ||
           status != 0;
}

/* Does a job so many times, and returns 0 unless it fails. Some jobs take a name, or `count` values. */
uint32_t run(uint64_t job, uint64_t times, const char *name, void *values, size_t count) {
    static uint32_t init, entry;
    static int32_t *volatile shared;
    int failed = 0;
    /* With no times, it looks up what the job needs. */
    if (times == 0) {
        failed = job == PREPARE && prepare(values, count);
        init = plimsoll_entry(&module, "init");
        entry = plimsoll_entry(&module, name);
        shared = plimsoll_shared(&running, name, 4 * count);
    }
    while (times-- > 0) {
        switch (job) {
        case LOAD: failed |= load(); break;
        case FIND: failed |= find(count); break;
        case START: failed |= start(&spare, init); break;
        case CALL: failed |= call(entry, NULL, 0); break;
        case LEND: failed |= call(entry, values, count); break;
        case SHARE: shared[0]++; break;
        case SWAP: failed |= start(&spare, init) || plimsoll_carry(&running, &spare, NULL); break;
        }
    }
    return (uint32_t)failed;
}
