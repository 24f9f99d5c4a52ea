/* Needs no library, and is valid as C99 and as C++. It exits with the line of a check that fails. */
#include "conventions.h"

#define CHECK(condition) if (!(condition)) return __LINE__

static const int16_t samples[] = {-3, 4};
static int32_t failed;

/* An optimiser widens a narrow argument by doing nothing, where the convention lets it. */
static volatile int32_t widened;
#define WIDE(narrow) (widened = (narrow), widened)

/* A small core would need a library to compare floats as numbers. */
static bool same_float(float a, float b) {
    union { float value; uint32_t bits; } x = {a}, y = {b};
    return x.bits == y.bits;
}

static bool same_double(double a, double b) {
    union { double value; uint64_t bits; } x = {a}, y = {b};
    return x.bits == y.bits;
}

static int32_t aligned_stack(void) {
    /* The alignment that a caller owes. The compiler counts on it, so it must not see the address. */
    __attribute__((aligned(__BIGGEST_ALIGNMENT__ > 8 ? 16 : 8))) char local[16];
    char *volatile address = local;
    CHECK((uintptr_t)address % __alignof__(local) == 0);
    return 0;
}

static int32_t note(int32_t line) {
    return failed = failed ? failed : line;
}

int32_t host_take(int8_t a, int64_t b, float c, uint8_t d, double e, bool f, float g, int16_t h,
                  uint64_t i, uint16_t j, conventions_Mode k, const int16_t *l, size_t l_length, double m,
                  double n, double o, double p, double q, double r, float s, int8_t t, int64_t u, bool v,
                  uint16_t w, int64_t *result) {
    bool narrow = WIDE(a) == -16 && WIDE(d) == 0xF0 && WIDE(f) == 1 && WIDE(h) == -2 &&
                  WIDE(j) == 0xA5F0 && WIDE(t) == -16 && WIDE(v) == 0 && WIDE(w) == 0xFFFF;
    bool wide = b == -5000000000 && i == 0x8000000000000001u && u == 0x123456789;
    bool floats = same_float(c, 0.5f) && same_double(e, 1.5) && same_float(g, 2.5f) && same_double(m, 3) &&
                  same_double(n, 4) && same_double(o, 5) && same_double(p, 6) && same_double(q, 7) &&
                  same_double(r, 8) && same_float(s, 9);
    note(narrow ? 0 : __LINE__);
    note(wide ? 0 : __LINE__);
    note(floats ? 0 : __LINE__);
    note(k == CONVENTIONS_MODE_IDLE && l == samples && l_length == 2 ? 0 : __LINE__);
    *result = -b;
    return note(aligned_stack());
}

int32_t host_edit(const conventions_Record *given, conventions_Record *result) {
    bool whole = given->a == 1 && given->b == -2 && same_float(given->d, 4) && given->e &&
                 given->pair._1 == 6 &&
                 given->event.tag == CONVENTIONS_EVENT_SMALL && given->event.Small._0 == 5 &&
                 given->label.length == 2 && given->label.bytes[1] == 'n';
    result->a = 11;
    result->b = -0x100000000;
    result->c = (int16_t)-given->c;
    result->d = 0.25f;
    result->e = false;
    result->event.tag = CONVENTIONS_EVENT_QUIET;
    result->label.bytes = "out";
    result->label.length = 3;
    result->pair._0 = 0;
    result->pair._1 = 0x100000000;
    return note(whole ? aligned_stack() : __LINE__);
}

/* With no C library, C++ takes this for an ordinary function. */
#if defined(__cplusplus) && !__STDC_HOSTED__
extern "C"
#endif
int main(void) {
    static conventions_state state;
    static conventions_Record in, out;
    static int32_t values[41];
    int64_t result;
    uint32_t status;

    conventions_init(&state);
    status = conventions_relay(&state, -1, -5000000000, 0.5f, 255, 1.5, true, 2.5f, -2, 0x8000000000000001u,
                               0xFFFF, CONVENTIONS_MODE_IDLE, samples, 2, 3, 4, 5, 6, 7, 8, 9, -128,
                               0x123456789, true, 0x5A5AA5F0, &result);
    CHECK(failed || (status == 0 && result == 5000000000));

    state.flag = true;
    state.wide = 0.125;
    state.narrow = -1;
    in.a = 1;
    in.b = -2;
    in.c = 3;
    in.d = 4;
    in.e = true;
    in.event.Small.tag = CONVENTIONS_EVENT_SMALL;
    in.event.Small._0 = 5;
    in.label.bytes = "in";
    in.label.length = 2;
    in.pair._1 = 6;
    status = conventions_edit(&state, &in, &out);
    if (failed) {
        return failed;
    }
    CHECK(status == 0 && out.b == -0x100000000 && same_float(out.d, 0.25f) && !out.e);
    CHECK(out.pair._0 == 11 && out.pair._1 == 0x1000000FF);
    CHECK(out.event.tag == CONVENTIONS_EVENT_LARGE && out.event.Large.at == -3);
    CHECK(same_double(out.event.Large.level, 0.125) && out.label.length == 3 && out.label.bytes[2] == 't');

    for (int32_t shift = 0; shift < 2; shift++) {
        for (int32_t at = 0; at < 41; at++) {
            values[at] = at;
        }
        CHECK(conventions_same(&state, values + shift, values + 1 - shift) == 0);
        for (int32_t at = 0; at < 40; at++) {
            CHECK(values[at + 1 - shift] == at + shift);
        }
    }
    return 0;
}
