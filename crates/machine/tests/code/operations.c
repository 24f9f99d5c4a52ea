/* Integer operations of every width on edge values, to make compilers emit many instructions. */
#include <stdint.h>

#define NOINLINE __attribute__((noinline))

static volatile uint64_t sink;

#if defined(__ARM_ARCH_6M__) || defined(__riscv)
/* These would call a library for some operations on 64 bits. */
#define NATIVE(type) (sizeof(type) < 8)
#else
#define NATIVE(type) 1
#endif

#define KEEP(type, value) (*(volatile type *)&sink = (type)(value), *(volatile type *)&sink)

#define OPERATIONS(name, U, S) \
    static NOINLINE uint32_t name(U a, U b, uint32_t count) { \
        const unsigned bits = 8 * sizeof(U); \
        S x = (S)a, y = (S)b, wrapped; \
        uint32_t all = (a < b) + 2 * (x < y) + 4 * (a >= 7) + 8 * (x > -3) + 16 * (a == b) + 32 * (x <= y); \
        all += (uint32_t)KEEP(U, a + b) + (uint32_t)KEEP(S, a - b) + (uint32_t)KEEP(U, -a); \
        all ^= (uint32_t)KEEP(U, a & ~b) + (uint32_t)KEEP(U, (a | 0x70) ^ b) + (uint32_t)KEEP(U, a & 0x7c); \
        all += (uint32_t)KEEP(U, a << 3) + (uint32_t)KEEP(U, a >> 5) + (uint32_t)KEEP(S, x >> 2); \
        all ^= (uint32_t)KEEP(U, a >> 3 | a << (bits - 3)) + (uint32_t)KEEP(U, (a >> 2 & 15) | (b & ~15u)); \
        all += (uint32_t)KEEP(U, a < b ? a : b) + (uint32_t)KEEP(S, x < y ? y : x); \
        all += (uint32_t)KEEP(U, x < 0 ? -a : a) + (uint32_t)KEEP(U, a > b && x != 5 ? a + 1 : ~b); \
        all += __builtin_add_overflow(x, y, &wrapped) + 2 * __builtin_sub_overflow(x, y, &wrapped); \
        if (__builtin_add_overflow(x, 100, &wrapped)) sink = 1; \
        if ((U)(a + b) < a) sink = 2; \
        if (x - 1ll * (x > 0) > y && a != 0) sink = 3; \
        if ((S)(a & b) < 0) sink = 4; \
        if (NATIVE(U)) { \
            count &= bits - 1; \
            all += (uint32_t)KEEP(U, a << count) + (uint32_t)KEEP(U, a >> count) + (uint32_t)KEEP(S, x >> count); \
            all += (uint32_t)KEEP(U, 1u * a * b + count) + (uint32_t)KEEP(U, a * 10u); \
        } \
        return all; \
    }

OPERATIONS(bytes, uint8_t, int8_t)
OPERATIONS(halves, uint16_t, int16_t)
OPERATIONS(words, uint32_t, int32_t)
OPERATIONS(doubles, uint64_t, int64_t)

static const uint64_t edges[] = {0, 1, UINT64_MAX, 0x7fffffff7fff7f7f, 0x8000000080008080, 0x123456789abcdef5};

int main(void) {
    uint32_t count = 0;
    for (volatile unsigned i = 0; i < 6; i++)
        for (volatile unsigned j = 0; j < 6; j++) {
            uint64_t a = edges[i], b = edges[j];
            count += bytes((uint8_t)a, (uint8_t)b, count) + halves((uint16_t)a, (uint16_t)b, count);
            count += words((uint32_t)a, (uint32_t)b, count) + doubles(a, b, count);
        }
    return 0;
}
