/* Runs each bytecode file that it is given for two steps, and swaps it for the next. */

#include <stdio.h>

#include "plimsoll_vm.h"

typedef struct program {
    uint8_t file[4096];
    uint64_t instance[32], slots[64];
    plimsoll_module module;
    plimsoll_vm vm;
} program;

static bool call(program *it, const char *entry, const uint64_t *arguments, size_t count, int32_t *result) {
    plimsoll_buffer output = {result, sizeof *result, true};
    uint32_t status, number = plimsoll_entry(&it->module, entry);
    return plimsoll_call(&it->vm, number, arguments, count, &output, 1, &status) == PLIMSOLL_OK && status == 0;
}

static bool load(program *it, const char *path) {
    FILE *stream = fopen(path, "rb");
    if (stream == NULL) {
        return false;
    }
    size_t length = fread(it->file, 1, sizeof it->file, stream);
    fclose(stream);
    int32_t unused;
    it->vm = (plimsoll_vm){&it->module, it->instance, sizeof it->instance, it->slots, 64, NULL, NULL};
    return plimsoll_load(&it->module, it->file, length, NULL, 0, NULL, it->slots, 64) == PLIMSOLL_OK &&
           call(it, "init", NULL, 0, &unused);
}

static void refused(void *path, const char *name, size_t length, int reason) {
    printf("%s is refused for %.*s: %s\n", (const char *)path, (int)length, name, plimsoll_message(reason));
}

int main(int argc, char **argv) {
    static program programs[2];
    program *running = &programs[0], *spare = &programs[1];
    if (argc < 2 || !load(running, argv[1])) {
        return 2;
    }
    int32_t *stride = plimsoll_shared(&running->vm, "tuning.stride", sizeof *stride);
    if (stride != NULL) {
        *stride = 10;
    }
    for (int next = 2; next <= argc; next++) {
        for (uint64_t step = 0; step < 2; step++) {
            int32_t result;
            uint64_t arguments[] = {step, PLIMSOLL_POINTER(0, 0)};
            if (!call(running, "main", arguments, 2, &result)) {
                return 3;
            }
            printf("%ld\n", (long)result);
        }
        /* Each new program starts its own count of steps, and is told its place in the list. */
        const char *discard[] = {"count.steps"};
        uint8_t place = (uint8_t)next;
        plimsoll_value set[] = {{"tuning.place", &place, sizeof place}};
        plimsoll_migration migration = {discard, 1, set, 1, false, refused, argv[next]};
        if (next < argc && load(spare, argv[next]) &&
            plimsoll_carry(&running->vm, &spare->vm, &migration) == PLIMSOLL_OK) {
            program *old = running;
            running = spare;
            spare = old;
        }
    }
    return 0;
}
