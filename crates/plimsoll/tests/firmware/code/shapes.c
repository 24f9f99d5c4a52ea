// The shapes of call and frame that stack analysers have got wrong.
//
// `main` drives each `exact_` entry down its deepest path. In each `sly_` entry a pointer is changed
// behind the back of the code that calls through it.
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#ifdef __clang__
#define APART __attribute__((noinline, used))
#else
#define APART __attribute__((noipa, used))
#endif

// Clang would keep only the bytes that are used.
#define KEEP_WHOLE(array) __asm__ volatile("" : : "r"(array))

// A function with a frame that it reserves and hardly writes.
#define LEAF(name, bytes)           \
    APART int name(int x) {         \
        volatile char frame[bytes]; \
        frame[0] = (char)x;         \
        KEEP_WHOLE(frame);          \
        return frame[0] + bytes;    \
    }

LEAF(shallow, 16)
LEAF(middle, 200)
LEAF(deep, 900)
LEAF(deepest, 3000)

typedef int (*Callback)(int);

static volatile int chosen = 2;

APART int exact_tail_call(int x) { return x ? deep(x) : shallow(x); }

APART int exact_switch(int x) {
    switch (x) {
    case 0: return shallow(x) + 1;
    case 1: return middle(x + 5) * 3;
    case 2: return deep(x) ^ 9;
    case 3: return shallow(x * 7) - 4;
    case 4: return middle(x) << 2;
    case 5: return shallow(1) | 64;
    case 6: return middle(2) & 77;
    default: return 0;
    }
}

// With no default, nothing limits the index, and a table of functions may follow the table of cases.
APART int symbolic_unchecked_switch(int x) {
    switch (x) {
    case 10: return shallow(x) + 1;
    case 11: return middle(x + 5) * 3;
    case 12: return deep(x) ^ 9;
    case 13: return shallow(x * 7) - 4;
    case 14: return middle(x) << 2;
    case 15: return shallow(1) | 64;
    default: __builtin_unreachable();
    }
}

APART int symbolic_computed_goto(int x) {
    static const void *const labels[] = {&&first, &&second, &&third};
    goto *labels[x];
first:
    return shallow(x) + 1;
second:
    return middle(x) * 3;
third:
    return deep(x) ^ 9;
}

static const Callback table[] = {shallow, middle, deep};

APART int exact_table(int x) { return (unsigned)x < 3 ? table[x](x) + 1 : 0; }

APART int symbolic_first_table(int x) { return table[x](x) + 1; }

// GCC reaches all of these from the address of the first, and may fold `x - 1` into the offset.
static const Callback second_table[] = {shallow, middle, deepest};
static const Callback third_table[] = {shallow, shallow, middle, shallow};
static const Callback fourth_table[] = {shallow, deepest, shallow};

APART int symbolic_second_table(int x) { return second_table[x](x) + 1; }

APART int symbolic_third_table(int x) { return third_table[x](x) + 1; }

APART int symbolic_folded_index(int x) { return fourth_table[x - 1](x) + 1; }

APART int symbolic_split_table(int x) { return (x < 4 ? 0 : fourth_table[x - 4](x)) + 1; }

APART int symbolic_falling_index(int x) { return fourth_table[3 - x](x) + 1; }

APART int apply(Callback callback, int x) { return callback(x) + 1; }

APART int hand_on(int x, Callback callback) { return callback ? apply(callback, x) : 0; }

APART int exact_small_callback(int x) { return hand_on(x, middle) + hand_on(x, NULL); }

APART int exact_large_callback(int x) { return hand_on(x, x ? deepest : shallow) + 1; }

APART int ninth(int a, int b, int c, int d, int e, int f, int g, int h, Callback callback) {
    return callback(a + b + c + d + e + f + g + h) + 1;
}

APART int exact_stack_argument(int x) { return ninth(x, x, x, x, x, x, x, x, deep) + 1; }

struct Driver {
    const char *name;
    Callback open, read;
};

static const struct Driver drivers[] = {{"a", deepest, shallow}, {"b", deepest, NULL}, {"c", deepest, middle}};

APART int read_from(const struct Driver *driver, int x) { return driver->read(x) + 1; }

APART int exact_constant_object(int x) { return read_from(&drivers[2], x) + 1; }

APART int dispatch(const Callback *callbacks, int x) { return callbacks[x](x) + 1; }

APART int symbolic_passed_table(int x) { return dispatch(table, x) + 1; }

APART void fill(struct Driver *driver) { driver->read = deep; }

APART int exact_filled_object(int x) {
    struct Driver driver;
    driver.read = shallow;
    fill(&driver);
    return read_from(&driver, x) + 1;
}

APART Callback choose(int x) { return x ? deep : shallow; }

APART int exact_returned_pointer(int x) { return choose(x)(x) + 1; }

APART int sum(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    int total = 0;
    while (count--) total += middle(va_arg(arguments, int));
    va_end(arguments);
    return total;
}

APART int exact_variadic(int x) { return sum(9, x, 2, 3, 4, 5, 6, 7, 8, 9) + 1; }

APART _Noreturn void halt(void) {
    for (;;) chosen = 0;
}

APART int exact_before_halt(int x) {
    if (x > 5) halt();
    return deep(x) + 0x12345678;
}

static struct Driver *volatile registered;

APART void enrol(struct Driver *driver) { registered = driver; }

APART int upgrade_and_read(struct Driver *driver, int x) {
    registered->read = deepest;
    return driver->read(x) + 1;
}

APART int sly_alias(int x) {
    struct Driver driver;
    enrol(&driver);
    driver.read = shallow;
    return upgrade_and_read(&driver, x) + 1;
}

static struct Driver replacement = {"d", deepest, deepest};

APART int sly_copy(int x) {
    struct Driver driver;
    driver.read = shallow;
    memcpy(&driver, &replacement, sizeof driver * (size_t)(x / 2));
    return read_from(&driver, x) + 1;
}

APART void copy_down(char *to_end, const char *from_end, size_t bytes) {
    while (bytes--) *(volatile char *)--to_end = *--from_end;
}

APART int sly_copy_downwards(int x) {
    struct Driver driver;
    driver.read = shallow;
    copy_down((char *)(&driver + 1), (const char *)(&replacement + 1), sizeof driver);
    return read_from(&driver, x) + 1;
}

APART void install(Callback *callbacks, int index) { callbacks[index] = deepest; }

APART int sly_index(int x) {
    Callback callbacks[3];
    callbacks[0] = callbacks[1] = callbacks[2] = shallow;
    install(callbacks, x);
    return apply(callbacks[2], x) + 1;
}

APART void install_before(Callback *next) { next[-1] = deepest; }

APART int sly_container(int x) {
    Callback callbacks[2];
    callbacks[0] = callbacks[1] = shallow;
    install_before(&callbacks[1]);
    return dispatch(callbacks, x - 2) + apply(callbacks[0], x);
}

APART void install_last(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    while (--count) (void)va_arg(arguments, int);
    *va_arg(arguments, Callback *) = deepest;
    va_end(arguments);
}

APART int sly_variadic(int x) {
    Callback callback = shallow;
    install_last(9, 1, 2, 3, 4, 5, 6, 7, 8, &callback);
    return apply(callback, x) + 1;
}

Callback hook = shallow;

APART void set_hook(void) { hook = deepest; }

APART int sly_variable(int x) {
    set_hook();
    return hook(x) + 1;
}

APART int main(void) {
    int x = chosen;
    int exact = exact_tail_call(x) + exact_switch(x) + exact_table(x) + exact_small_callback(x) +
                exact_large_callback(x) + exact_stack_argument(x) + exact_constant_object(x) +
                symbolic_passed_table(x) + exact_filled_object(x) + exact_returned_pointer(x) + exact_variadic(x) +
                exact_before_halt(x);
    int tables = symbolic_first_table(x) + symbolic_second_table(x) + symbolic_third_table(x) +
                 symbolic_folded_index(x) + symbolic_split_table(x + 3) + symbolic_falling_index(x) +
                 symbolic_unchecked_switch(x + 10) + symbolic_computed_goto(x);
    int sly = sly_alias(x) + sly_copy(x) + sly_copy_downwards(x) + sly_index(x) + sly_container(x) +
              sly_variadic(x) + sly_variable(x);
    return !exact || !tables || !sly;
}
