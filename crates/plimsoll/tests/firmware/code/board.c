// Firmware for mps2-an386. At its deepest point it raises an interrupt, whose handler does the same
// at its own, three deep. With PROCESS it runs on the process stack, and with TASKS as two tasks.
#include <stdint.h>

#define APART __attribute__((noipa))
#define REGISTER(address) (*(volatile uint32_t *)(address))

extern uint32_t __StackTop[];

static inline __attribute__((always_inline)) void pend(uint32_t address, uint32_t bits) {
#ifdef __ARM_FP
    // Code that has used the floating-point unit gets the larger exception frame.
    __asm__ volatile("vmov.f32 s0, s0");
#endif
    REGISTER(address) = bits;
    __asm__ volatile("dsb; isb" ::: "memory");
}

// A function with a frame of some size, which raises some interrupts.
#define RAISING(name, bytes, interrupts) \
    APART void name(void) {              \
        volatile char frame[bytes];      \
        frame[0] = 1;                    \
        pend(0xe000e200, interrupts);    \
        frame[1] = frame[0];             \
    }

RAISING(work, 400, 1)
RAISING(slow_handler, 200, 2)
RAISING(timer_handler, 96, 4)
RAISING(urgent_handler, 40, 0)

static _Noreturn void leave(void) {
    for (;;) __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab" ::: "r0", "r1");
}

_Alignas(8) uint32_t stacks[2][256];

#ifdef TASKS
static uint32_t *volatile waiting;

APART uint32_t *exchange(uint32_t *running) {
    uint32_t *next = waiting;
    waiting = running;
    return next;
}

__attribute__((naked)) void switch_handler(void) {
    __asm__("mrs r0, psp; tst lr, #16; it eq; vstmdbeq r0!, {s16-s31}; stmdb r0!, {r4-r11, lr};"
            "bl exchange;"
            "ldmia r0!, {r4-r11, lr}; tst lr, #16; it eq; vldmiaeq r0!, {s16-s31}; msr psp, r0; bx lr");
}

APART void sensor_task(void) {
    volatile char frame[300];
    frame[0] = 1;
    for (;;) pend(0xe000ed04, (uint32_t)frame[0] << 28);
}

APART void run(void) {
    uint32_t *context = &stacks[1][256 - 17];
    context[8] = 0xfffffffd;
    context[15] = (uint32_t)sensor_task & ~1u;
    context[16] = 1 << 24;
    waiting = context;
    pend(0xe000ed04, 1 << 28);
    work();
    leave();
}
#else
#define switch_handler 0

APART void run(void) {
    work();
    leave();
}
#endif

APART void reset(void) {
    REGISTER(0xe000ed88) = 0xf << 20;
    REGISTER(0xe000e400) = 0x204060;
    REGISTER(0xe000e100) = 7;
#if defined(PROCESS) || defined(TASKS)
    __asm__ volatile("msr psp, %0; msr control, %1; isb" : : "r"(&stacks[0][256]), "r"(2));
#endif
    run();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[18])(void);
} vectors = {__StackTop, {reset, [13] = switch_handler, [15] = slow_handler, timer_handler, urgent_handler}};
