/* The kernels of kernels.plim. With TRAPPING each macro makes the check that Plimsoll makes, and
   without it none. */

#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef int16_t i16;
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;

#ifdef TRAPPING
#define REQUIRE(condition) ((condition) ? (void)0 : __builtin_trap())
#define EXACT(type, name, symbol)                              \
    static inline type name##_##type(type x, type y) {         \
        type result;                                           \
        REQUIRE(!__builtin_##name##_overflow(x, y, &result));  \
        return result;                                         \
    }
#else
#define REQUIRE(condition) ((void)0)
#define EXACT(type, name, symbol) \
    static inline type name##_##type(type x, type y) { return (type)(x symbol y); }
#endif

EXACT(u8, add, +)
EXACT(i16, add, +)
EXACT(u32, add, +)
EXACT(i32, add, +)
EXACT(i32, sub, -)
EXACT(i32, mul, *)
EXACT(i64, add, +)

static inline size_t inside(ptrdiff_t index, ptrdiff_t length) {
    (void)length;
    REQUIRE((size_t)index < (size_t)length);
    return (size_t)index;
}
static inline i32 neg(i32 x) { return sub_i32(0, x); }
static inline i32 magnitude(i32 x) { return REQUIRE(x != INT32_MIN), x < 0 ? -x : x; }
static inline i32 quotient(i32 x, i32 y) { return REQUIRE(y != 0), REQUIRE(x != INT32_MIN || y != -1), x / y; }
static inline i16 to_i16(i32 x) { return REQUIRE(x >= INT16_MIN && x <= INT16_MAX), (i16)x; }
static inline i32 clamp(i32 x, i32 low, i32 high) { return x < low ? low : x > high ? high : x; }

#define A(index) a[inside(index, a_length)]
#define B(index) b[inside(index, b_length)]
#define OUT(index) out[inside(index, out_length)]
#define FOR(name, from, to) for (ptrdiff_t name = from; name < (to); name++)
#define MAYBE __attribute__((unused))
#define KERNEL(name, first, second, third)                                  \
    void name(const first *restrict a, MAYBE ptrdiff_t a_length,            \
              MAYBE const second *restrict b, MAYBE ptrdiff_t b_length,     \
              third *restrict out, MAYBE ptrdiff_t out_length)

KERNEL(sum_i64, i64, i64, i64) {
    i64 total = 0;
    FOR(i, 0, a_length) total = add_i64(total, a[i]);
    OUT(0) = total;
}

KERNEL(sum_i32, i32, i32, i32) {
    i32 total = 0;
    FOR(i, 0, a_length) total = add_i32(total, a[i]);
    OUT(0) = total;
}

KERNEL(dot, i32, i32, i32) {
    i32 total = 0;
    FOR(i, 0, a_length) total = add_i32(total, mul_i32(A(i), B(i)));
    OUT(0) = total;
}

KERNEL(add, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = add_i32(A(i), B(i)); }

KERNEL(multiply, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = mul_i32(A(i), B(i)); }

KERNEL(negate, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = neg(A(i)); }

KERNEL(shift, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = A(i) >> (i32)inside(B(i), 32); }

KERNEL(divide, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = quotient(A(i), B(i)); }

KERNEL(narrow, i32, i32, i16) { FOR(i, 0, a_length) OUT(i) = to_i16(A(i)); }

KERNEL(to_integer, float, float, i32) {
    FOR(i, 0, a_length) {
        REQUIRE(A(i) >= -2147483648.0f && A(i) < 2147483648.0f);
        OUT(i) = (i32)A(i);
    }
}

KERNEL(gather, i32, i32, i32) { FOR(i, 0, b_length) OUT(i) = A(B(i)); }

KERNEL(spans_from_memory, i32, i32, i32) {
    (void)a;
    FOR(i, 0, b_length) {
        REQUIRE(B(i) >= 1 && B(i) <= a_length);
        OUT(i) = B(i) - 1;
    }
}

KERNEL(spans_from_index, i32, i32, i32) {
    FOR(i, 0, b_length - 3) {
        REQUIRE(i + 4 <= a_length);
        OUT(i) = a[i] ^ a[i + 3];
    }
}

KERNEL(exclusive_or, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = A(i) ^ B(i); }

KERNEL(conditional_sum, i32, i32, i32) {
    i32 total = 0;
    FOR(i, 0, a_length) {
        i32 x = A(i);
        if (B(i) > 0) total = add_i32(total, x);
    }
    OUT(0) = total;
}

KERNEL(distance, i32, i32, i32) {
    i32 total = 0;
    FOR(i, 0, a_length) total = add_i32(total, magnitude(sub_i32(A(i), B(i))));
    OUT(0) = total;
}

KERNEL(moments, i32, i32, i64) {
    i64 sum = 0, squares = 0;
    FOR(i, 0, a_length) {
        sum = add_i64(sum, a[i]);
        squares = add_i64(squares, (i64)a[i] * a[i]);
    }
    OUT(0) = sum;
    OUT(1) = squares;
}

KERNEL(stencil, i32, i32, i32) {
    FOR(i, 1, a_length - 1) OUT(i) = add_i32(add_i32(A(i - 1), mul_i32(2, A(i))), A(i + 1)) >> 2;
}

KERNEL(scale, i32, i32, i16) {
    i32 gain = B(0);
    FOR(i, 0, a_length) OUT(i) = to_i16(add_i32(mul_i32(A(i), gain), 128) >> 8);
}

KERNEL(polynomial, i32, i32, i32) {
    FOR(i, 0, a_length) OUT(i) = add_i32(mul_i32(add_i32(mul_i32(3, A(i)), 5), A(i)), 7);
}

static i32 between(i32 from, i32 to, i32 sixteenths) {
    return add_i32(from, mul_i32(sub_i32(to, from), sixteenths) >> 4);
}

KERNEL(crossfade, i32, i32, i32) { FOR(i, 0, a_length) OUT(i) = between(A(i), B(i), 5); }

KERNEL(brighten, u8, u8, u8) { FOR(i, 0, a_length) OUT(i) = add_u8(A(i), B(i)); }

KERNEL(mix_i16, i16, i16, i16) { FOR(i, 0, a_length) OUT(i) = add_i16(A(i), (i16)(B(i) / 2)); }

KERNEL(quantise, float, float, i16) {
    FOR(i, 0, a_length) {
        float level = A(i) * 0.5f + B(i) * 0.25f;
        REQUIRE(level > -32769.0f && level < 32768.0f);
        OUT(i) = (i16)level;
    }
}

KERNEL(prefix_sums, i32, i32, i32) {
    i32 total = 0;
    FOR(i, 0, a_length) {
        total = add_i32(total, A(i));
        OUT(i) = total;
    }
}

KERNEL(rows, i32, i32, i32) {
    FOR(row, 0, a_length / 128) {
        i32 total = 0;
        FOR(column, 0, 128) total = add_i32(total, mul_i32(A(row * 128 + column), B(column)));
        OUT(row) = total;
    }
}

KERNEL(fir, i32, i32, i32) {
    FOR(i, 0, a_length - 7) {
        i32 total = 0;
        FOR(tap, 0, 8) total = add_i32(total, mul_i32(A(i + tap), B(tap)));
        OUT(i) = total >> 8;
    }
}

KERNEL(convolution, u8, i16, i16) {
    FOR(y, 0, a_length / 130 - 2) FOR(x, 0, 128) {
        i32 total = 0;
        FOR(down, 0, 3) FOR(across, 0, 3) {
            total = add_i32(total, A((y + down) * 130 + x + across) * B(down * 3 + across));
        }
        OUT(y * 128 + x) = to_i16(total >> 4);
    }
}

KERNEL(fft, i32, i32, i32) {
    FOR(i, 0, 2048) OUT(i) = A(i);
    FOR(stage, 0, 10) {
        ptrdiff_t half = (ptrdiff_t)1 << stage;
        FOR(group, 0, 512 >> stage) FOR(k, 0, half) {
            ptrdiff_t top = 2 * half * group + k, bottom = top + half, twiddle = k << (9 - stage);
            i32 c = B(twiddle), s = B(1024 + twiddle);
            i32 re = sub_i32(mul_i32(OUT(bottom), c), mul_i32(OUT(1024 + bottom), s)) >> 10;
            i32 im = add_i32(mul_i32(OUT(bottom), s), mul_i32(OUT(1024 + bottom), c)) >> 10;
            i32 x = OUT(top), y = OUT(1024 + top);
            OUT(top) = add_i32(x, re) >> 1;
            OUT(1024 + top) = add_i32(y, im) >> 1;
            OUT(bottom) = sub_i32(x, re) >> 1;
            OUT(1024 + bottom) = sub_i32(y, im) >> 1;
        }
    }
}

KERNEL(kalman, double, double, i32) {
    double position = 0, speed = 0, pp = 1, ps = 0, ss = 1;
    FOR(i, 0, a_length) {
        position += speed;
        pp += 2 * ps + ss + 0.25;
        ps += ss;
        ss += 0.125;
        double error = A(i) - position, spread = pp + 4, near = pp / spread, far = ps / spread;
        position += near * error;
        speed += far * error;
        ss -= far * ps;
        ps -= near * ps;
        pp -= near * pp;
        REQUIRE(position > -2147483649.0 && position < 2147483648.0);
        OUT(i) = (i32)position;
    }
}

KERNEL(adpcm, i16, i32, u8) {
    i32 predicted = 0, level = 0;
    FOR(i, 0, a_length) {
        i32 step = B(level), error = sub_i32(A(i), predicted);
        i32 code = clamp(quotient(mul_i32(magnitude(error), 4), step), INT32_MIN, 7);
        i32 change = mul_i32(step, add_i32(mul_i32(2, code), 1)) >> 3;
        predicted = clamp(error < 0 ? sub_i32(predicted, change) : add_i32(predicted, change), -32768, 32767);
        level = clamp(level + (code < 4 ? -1 : 2 * code - 6), 0, 88);
        OUT(i) = (u8)inside(error < 0 ? code + 8 : code, 256);
    }
}

static u32 turn(u32 x, u32 by) { return x >> by | x << (32 - by); }

KERNEL(sha256, u32, u32, u32) {
    u32 hash[8] = {1, 2, 3, 4, 5, 6, 7, 8}, w[64], v[8];
    FOR(block, 0, a_length / 16) {
        FOR(t, 0, 16) w[t] = A(block * 16 + t);
        FOR(t, 16, 64) {
            u32 x = w[t - 15], y = w[t - 2];
            u32 low = turn(x, 7) ^ turn(x, 18) ^ x >> 3, high = turn(y, 17) ^ turn(y, 19) ^ y >> 10;
            w[t] = w[t - 16] + low + w[t - 7] + high;
        }
        FOR(k, 0, 8) v[k] = hash[k];
        FOR(t, 0, 64) {
            u32 choice = v[6] ^ (v[4] & (v[5] ^ v[6])), majority = (v[0] & v[1]) | (v[2] & (v[0] | v[1]));
            u32 first = v[7] + (turn(v[4], 6) ^ turn(v[4], 11) ^ turn(v[4], 25)) + choice + B(t) + w[t];
            u32 second = majority + (turn(v[0], 2) ^ turn(v[0], 13) ^ turn(v[0], 22));
            v[7] = v[6], v[6] = v[5], v[5] = v[4], v[4] = v[3] + first;
            v[3] = v[2], v[2] = v[1], v[1] = v[0], v[0] = first + second;
        }
        FOR(k, 0, 8) hash[k] += v[k];
    }
    FOR(k, 0, 8) OUT(k) = hash[k];
}

KERNEL(packets, u8, u8, u32) {
    FOR(kind, 0, 4) OUT(kind) = 0;
    for (ptrdiff_t at = 0; at + 2 <= a_length;) {
        ptrdiff_t end = at + 2 + (A(at + 1) & 31);
        if (end > a_length) break;
        u32 total = 0;
        FOR(i, at + 2, end) total = add_u32(total, a[i]);
        OUT(A(at) & 3) = add_u32(OUT(A(at) & 3), total);
        at = end;
    }
}
