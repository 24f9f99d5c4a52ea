// A program on the C library. Each `use_` function is an entry.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY __attribute__((noinline, used))

static volatile int seed = 7;
static volatile double angle = 1e9;
static volatile char sink;

#ifdef __PICOLIBC__
#include <picotls.h>

static int put(char letter, FILE *file) {
    (void)file;
    sink = letter;
    return (unsigned char)letter;
}

static FILE console = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
// Link-time optimisation would drop these before the library asks for them.
__attribute__((used)) FILE *const stdout = &console;
__attribute__((used)) FILE *const stderr = &console;
#else
ENTRY void *_sbrk(int bytes) {
    static _Alignas(8) char heap[1 << 15];
    static int used;
    used += bytes;
    return heap + used - bytes;
}

ENTRY int _write(int file, const char *text, int length) {
    (void)file;
    sink = text[0];
    return length;
}
#endif

ENTRY int use_print(void) { return printf("%d %s %.2f\n", seed, "seven", angle / 3) > 0; }

ENTRY int use_format(void) {
    char text[48];
    return snprintf(text, sizeof text, "%08x %-6s %g", seed, "ab", angle / 7) > 0 && text[7] == '7';
}

static int compare(const void *a, const void *b) {
    volatile int copies[12] = {*(const int *)a, *(const int *)b};
    return copies[0] - copies[1];
}

ENTRY int use_sort(void) {
    int numbers[24];
    for (int index = 0; index < 24; index++) numbers[index] = index * seed % 24;
    qsort(numbers, 24, sizeof numbers[0], compare);
    return numbers[23] == 23;
}

ENTRY int use_search(void) {
    static const int numbers[] = {1, 3, 7, 9};
    int key = seed;
    return bsearch(&key, numbers, 4, sizeof key, compare) == &numbers[2];
}

ENTRY int use_parse(void) { return strtod("2.718281828459045235e-40", NULL) > 0 && strtol("-77", NULL, 8) == -63; }

ENTRY int use_math(void) { return sin(angle) < 1 && pow(angle, 0.3) > 1 && expf((float)seed) > 1; }

ENTRY int use_division(void) { return (int64_t)angle * 1000 / seed > 0; }

ENTRY int main(void) {
#ifdef __PICOLIBC__
    static _Alignas(8) char thread_locals[256];
    _set_tls(thread_locals + 16);
#endif
    return !(use_print() && use_format() && use_sort() && use_search() && use_parse() && use_math() && use_division());
}
