#include <stddef.h>
#include <stdint.h>
#include <string.h>

static void sift_down(int32_t *heap, size_t start, size_t end) {
    size_t parent = start;
    while (2 * parent + 1 < end) {
        size_t child = 2 * parent + 1;
        if (child + 1 < end && heap[child] < heap[child + 1]) {
            child++;
        }
        int32_t above = heap[parent], below = heap[child];
        if (above >= below) {
            break;
        }
        heap[parent] = below;
        heap[child] = above;
        parent = child;
    }
}

void run(const int32_t *restrict input, int32_t *restrict sorted) {
    memcpy(sorted, input, 256 * sizeof *sorted);
    for (size_t done = 0; done < 128; done++) {
        sift_down(sorted, 127 - done, 256);
    }
    for (size_t last = 255; last > 0; last--) {
        int32_t greatest = sorted[0];
        sorted[0] = sorted[last];
        sorted[last] = greatest;
        sift_down(sorted, 0, last);
    }
}
