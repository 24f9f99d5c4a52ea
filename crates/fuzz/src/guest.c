/* A freestanding host that calls entries, and passes on calls to natives, over its standard
 * streams. Each message is a header, the arguments, the instance and the host's buffer.
 * `calls.h` is written for the program, and defines its natives and `call_entry`. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

long system_call(long a, void *b, size_t c, long number);

#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, EXIT = 60 };
__asm__(".text\nsystem_call: mov %rcx, %rax\n syscall\n ret");
#elif defined(__aarch64__)
enum { READ = 63, WRITE = 64, EXIT = 93 };
__asm__("system_call: mov x8, x3\n svc 0\n ret");
#elif defined(__riscv)
enum { READ = 63, WRITE = 64, EXIT = 93 };
__asm__("system_call: mv a7, a3\n ecall\n ret");
#else
enum { READ = 3, WRITE = 4, EXIT = 1 };
__asm__(".thumb_func\nsystem_call: push {r7, lr}\n mov r7, r3\n svc 0\n pop {r7, pc}");
#endif

/* A simulated core has little memory, and a mailbox in place of an operating system. */
#ifdef STACK_TOP
enum { BUFFER_WORDS = 5 << 15 };

static long transfer(long direction, void *start, size_t bytes) {
    volatile long *mailbox = (volatile long *)16;
    mailbox[1] = direction == WRITE;
    mailbox[2] = (long)start;
    mailbox[3] = (long)bytes;
    for (mailbox[0] = 1; mailbox[0];) {
    }
    return mailbox[3];
}
#else
enum { BUFFER_WORDS = 1 << 19 };

static long transfer(long direction, void *start, size_t bytes) {
    return system_call(direction == WRITE, start, bytes, direction);
}
#endif

enum { RETURNED = -1 };

static struct {
    int32_t callee;
    uint32_t status;
    uint32_t argument_count;
    uint32_t buffer_bytes;
} header;

static union {
    uint64_t u64;
    int64_t i64;
    uint32_t u32;
    int32_t i32;
    uint16_t u16;
    int16_t i16;
    uint8_t u8;
    int8_t i8;
    float f32;
    double f64;
    size_t size;
    void *ptr;
} arguments[256];

__attribute__((section(".instance"))) uint64_t instance[INSTANCE_BYTES / 8 + 1];
uint64_t buffer[BUFFER_WORDS];

static void move_bytes(long direction, void *start, size_t bytes) {
    for (char *at = start; bytes > 0;) {
        long moved = transfer(direction, at, bytes);
        if (moved <= 0) {
            system_call(0, NULL, 0, EXIT);
        }
        at += moved;
        bytes -= (size_t)moved;
    }
}

static void move_message(long direction) {
    move_bytes(direction, &header, sizeof header);
    move_bytes(direction, arguments, header.argument_count * sizeof *arguments);
    move_bytes(direction, instance, INSTANCE_BYTES);
    move_bytes(direction, buffer, header.buffer_bytes);
}

/* Sends a message and waits for the next. */
static int32_t exchange(int32_t callee, uint32_t argument_count) {
    header.callee = callee;
    header.argument_count = argument_count;
    move_message(WRITE);
    move_message(READ);
    return (int32_t)header.status;
}

#include "calls.h"

int main(void) {
    for (move_message(READ);; exchange(RETURNED, 0)) {
        header.status = call_entry(header.callee);
    }
}
