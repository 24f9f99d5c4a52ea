#include "shapes.h"

#define NOINLINE __attribute__((noinline))

/* The barriers keep the clamp in the code, whatever the compiler knows of the count. */
static inline __attribute__((always_inline)) unsigned long clamp(unsigned long n, unsigned long limit) {
    __asm__("" : "+r"(n));
    n = n < limit ? n : limit;
    __asm__("" : "+r"(n));
    return n;
}

SHAPE(constant) {
    for (int i = 0; i < 100; i++) a[i] += b[i] ^ (uint32_t)n;
    return 0;
}

SHAPE(sum) {
    uint32_t total = b[0];
    if (n > 255) return 1;
    for (unsigned long i = 0; i < n; i++) total += a[i];
    return total;
}

SHAPE(saxpy) {
    n = clamp(n, 255);
    for (unsigned long i = 0; i < n; i++) a[i] = a[i] * 3 + b[i];
    return 0;
}

SHAPE(bytes) {
    uint8_t *to = (uint8_t *)a;
    const uint8_t *from = (const uint8_t *)b, *end = from + clamp(n, 255);
    while (from != end) *to++ ^= *from++;
    return 0;
}

SHAPE(count_down) {
    uint32_t hash = b[0];
    for (uint32_t left = (uint32_t)clamp(n, 63); left > 0; left--) hash = hash * 31 + a[left];
    return hash;
}

SHAPE(stride_twelve) {
    uint32_t hash = b[0];
    n = clamp(n, 63);
    for (unsigned long i = 0; i < n; i++) hash = (hash >> 1) ^ a[3 * i] ^ (a[3 * i + 2] + hash);
    return hash;
}

SHAPE(signed_range) {
    int32_t count = (int32_t)n;
    uint32_t hash = b[0];
    if (count < 0 || count > 63) return 0;
    for (int32_t i = -count; i <= count; i += 2) hash = hash * 33 + a[i + 64];
    return hash;
}

SHAPE(window) {
    unsigned long low = b[0] & 1, high = n;
    uint32_t total = 0;
    if (low > high || high > 127) return 0;
    for (unsigned long i = low; i < high; i++) total ^= a[i];
    return total;
}

SHAPE(box) {
    unsigned long rows = clamp(n, 7), columns = clamp(n, 31);
    for (unsigned long r = 0; r < rows; r++)
        for (unsigned long c = 0; c < columns; c++) a[r * columns + c] += b[c];
    return 0;
}

SHAPE(matrix) {
    if (n < 6) return 0;
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 6; j++) {
            uint32_t total = (uint32_t)n;
            for (int k = 0; k < 6; k++) total += b[i * 6 + k] * b[100 + k * 6 + j];
            a[i * 6 + j] = total;
        }
    return 0;
}

SHAPE(triangle) {
    uint32_t hash = 0;
    if (n < 40) return 0;
    for (unsigned long i = 0; i < 32; i++)
        for (unsigned long j = 0; j < i; j++) hash = hash * 33 + (a[j] ^ b[i]);
    return hash;
}

SHAPE(tetrahedron) {
    uint32_t hash = b[0];
    n = clamp(n, 12);
    for (unsigned long i = 0; i < n; i++)
        for (unsigned long j = i; j < n; j++)
            for (unsigned long k = j; k < n; k++) hash = hash * 33 + a[k];
    return hash;
}

SHAPE(insertion_sort) {
    n = clamp(n, 24);
    for (unsigned long i = 0; i < 24; i++) a[i] = b[0] % 8 + 100 - (uint32_t)i;
    for (unsigned long i = 1; i < n; i++) {
        uint32_t key = a[i];
        unsigned long j = i;
        for (; j > 0; j--) {
            if (a[j - 1] <= key) break;
            a[j] = a[j - 1];
        }
        a[j] = key;
    }
    return 0;
}

SHAPE(two_ended) {
    uint32_t hash = b[0];
    for (unsigned long i = 0, j = clamp(n, 100); i < j; i++, j--) hash = hash * 33 + (a[i] ^ a[j]);
    return hash;
}

SHAPE(search) {
    n = clamp(n, 100);
    for (unsigned long i = 0; i < n; i++)
        if (a[i] == b[0]) return (uint32_t)i;
    return 0;
}

SHAPE(halving) {
    uint32_t hash = b[0];
    for (uint32_t left = (uint32_t)n; left != 0; left >>= 1) hash = hash * 33 + a[left & 15];
    return hash;
}

SHAPE(crc) {
    uint32_t crc = b[0];
    n = clamp(n, 16);
    for (unsigned long i = 0; i < n; i++) {
        crc ^= a[i] & 0xff;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (0xedb88320u & -(crc & 1));
    }
    return crc;
}

SHAPE(blocks) {
    uint32_t hash = b[0];
    n = clamp(n, 128);
    for (unsigned long start = 0; start < n; start += 32) {
        unsigned long length = clamp(n - start, 32);
        for (unsigned long i = 0; i < length; i++) hash = hash * 33 + a[start + i];
    }
    return hash;
}

static NOINLINE uint32_t deep(uint32_t x) {
    volatile uint32_t pad[40];
    pad[7] = x;
    return pad[7] + 1;
}

#define CASES \
    case 0: a[0] = b[1]; break; \
    case 1: a[1] += 7; break; \
    case 2: a[2] ^= b[2]; break; \
    case 3: a[3] = deep(b[3]); break; \
    case 4: a[4] *= 5; break; \
    case 5: a[5] -= b[5]; break;

SHAPE(table) {
    switch (n) { CASES default: return 1; }
    return 0;
}

SHAPE(table_unchecked) {
    unsigned long selector = n < 6 ? n : 0;
    *(volatile uint32_t *)&a[9] = (uint32_t)selector;
    switch (*(volatile uint32_t *)&a[9]) { CASES default: __builtin_unreachable(); }
    switch (*(volatile uint32_t *)&a[9]) { CASES default: __builtin_unreachable(); }
    return 0;
}

SHAPE(interpreter) {
    for (unsigned long i = 0; i < 10; i++) {
        switch (b[i] == 12345 ? 0 : n & 7) { CASES default: a[6]++; }
    }
    return 0;
}

static NOINLINE uint32_t hash_words(const uint32_t *words, unsigned long count) {
    uint32_t hash = 0;
    for (unsigned long i = 0; i < count; i++) hash = hash * 33 + words[i];
    return hash;
}

SHAPE(per_call) {
    uint32_t hash = hash_words(a, 3) + hash_words(b, 64) + hash_words(a, clamp(n, 7));
    for (unsigned long i = 0; i < 12; i++) hash ^= hash_words(b + (hash & 1), i);
    return hash;
}

NOINLINE uint32_t many(uint32_t *a, unsigned long p, unsigned long q, unsigned long r, unsigned long s,
                       unsigned long t, unsigned long u, unsigned long v, unsigned long count)
    __attribute__((visibility("hidden")));

uint32_t many(uint32_t *a, unsigned long p, unsigned long q, unsigned long r, unsigned long s,
              unsigned long t, unsigned long u, unsigned long v, unsigned long count) {
    unsigned long hash = p ^ q ^ r ^ s ^ t ^ u ^ v;
    for (unsigned long i = 0; i < count; i++) hash = hash * 33 + a[i];
    return (uint32_t)hash;
}

SHAPE(stack_arguments) { return many(a, b[0], b[1], b[2], b[3], b[4], b[5], b[6], clamp(n, 31)) + 1; }

SHAPE(tail_call) { return n & 1 ? deep(a[0]) : hash_words(b, 4); }

SHAPE(shrink_wrapped) {
    if (n < 3) return 0;
    return deep(a[0]) + deep(b[0]) + deep(a[1]);
}

SHAPE(realigned) {
    _Alignas(64) volatile uint32_t line[16];
    line[n & 15] = a[0];
    return deep(line[n & 15]) + b[0];
}

SHAPE(local_array) {
    volatile uint32_t local[50];
    for (unsigned long i = 0; i < 50; i++) local[i] = a[i];
    return local[clamp(n, 49)] + b[0];
}

SHAPE(spills) {
    uint32_t p = a[0], q = a[1], r = a[2], s = a[3], t = a[4], u = a[5], v = a[6], w = a[7];
    n = clamp(n, 5);
    for (unsigned long i = 0; i < n; i++)
        for (unsigned long j = 0; j < 9; j++) {
            p += deep(q) ^ w, q += r * p, r ^= s + q, s += t * r;
            t ^= u + s, u += v * t, v ^= w + u, w += b[i + j] * v;
        }
    return p ^ q ^ r ^ s ^ t ^ u ^ v ^ w;
}

SHAPE(natives) {
    n = clamp(n, 9);
    for (unsigned long i = 0; i < n; i++) a[i] = outside(b[i]);
    return outside(a[0]);
}

static uint32_t shallow(uint32_t x) { return x + 1; }
static uint32_t middling(uint32_t x) { return deep(x) * 2; }
static uint32_t (*const handlers[4])(uint32_t) = {shallow, middling, deep, shallow};

SHAPE(callbacks) { return handlers[n & 3](a[0]) + b[0]; }
