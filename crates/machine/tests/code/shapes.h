/* Functions that cover the loop and frame shapes that compilers emit. Each takes a count, which it
 * clamps for itself, and two buffers of WORDS words. */
#include <stdint.h>

#define WORDS 1024
#define SHAPE(name) uint32_t shape_##name(unsigned long n, uint32_t *restrict a, uint32_t *restrict b)

/* Each with the count that takes longest. */
#define SHAPES(X) \
    X(constant, 0) X(sum, 255) X(saxpy, 255) X(bytes, 255) X(count_down, 63) X(stride_twelve, 63) \
    X(signed_range, 63) X(window, 127) X(box, 31) X(matrix, 6) X(triangle, 40) X(tetrahedron, 12) \
    X(insertion_sort, 24) X(two_ended, 100) X(search, 100) X(halving, 0xffffffff) X(crc, 16) \
    X(blocks, 128) X(table, 4) X(table_unchecked, 4) X(interpreter, 4) X(per_call, 7) \
    X(stack_arguments, 31) X(tail_call, 2) X(shrink_wrapped, 3) X(realigned, 2) X(local_array, 49) \
    X(spills, 5) X(natives, 9) X(callbacks, 2)

#define DECLARE(name, worst) SHAPE(name);
SHAPES(DECLARE)

/* Defined by the driver. */
uint32_t outside(uint32_t value);
