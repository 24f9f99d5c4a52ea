// Runs each instruction of cases.inc once, with registers and flags taken from pool.inc.
// A case that raises a signal is given up, and the next one starts.

#if defined(__aarch64__)
#define WORD .quad
    .macro case word
    bl setup
    .inst \word
    b next
    .endm

    .globl _start
_start:
    .irp signal, 4, 5, 7, 11
    mov x0, #\signal
    ldr x1, =action
    mov x2, #0
    mov x3, #8
    mov x8, #134
    svc #0
    .endr
next:
    ldr x0, =scratch
    mov sp, x0
    ldr x0, =done
    ldr x1, [x0]
    ldr x2, =cases
    mov x3, #12
    madd x2, x1, x3, x2
    add x1, x1, #1
    str x1, [x0]
    br x2
setup:
    ldr x29, =pool
    and x1, x1, #1023
    add x29, x29, x1, lsl #3
    lsl x1, x1, #28
    msr nzcv, x1
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29
    ldr x\number, [x29, #8 * \number]
    .endr
    ret
    .ltorg
#define EXIT mov x0, #0; mov x8, #93; svc #0

#elif defined(__thumb__)
#define WORD .long
    .syntax unified
    .macro case word
    bl setup
    .long \word
    b.w next
    .endm

    .globl _start
    .thumb_func
_start:
    .irp signal, 4, 5, 7, 11
    movs r0, #\signal
    ldr r1, =action
    movs r2, #0
    movs r3, #8
    movs r7, #174
    svc #0
    .endr
    .thumb_func
next:
    ldr r0, =scratch
    mov sp, r0
    ldr r0, =done
    ldr r1, [r0]
    ldr r2, =cases + 1
    movs r3, #12
    mla r2, r1, r3, r2
    adds r1, #1
    str r1, [r0]
    bx r2
    .thumb_func
setup:
    ldr r0, =pool
    bfc r1, #10, #22
    add r0, r0, r1, lsl #2
    lsls r1, #28
    msr apsr_nzcvq, r1
    ldm r0, {r0-r12}
    bx lr
    .ltorg
#define EXIT movs r0, #0; movs r7, #1; svc #0

#else
#define WORD .long
    .option norvc
    .macro case word
    jal setup
    .long \word
    j next
    .endm

    .globl _start
_start:
    .irp signal, 4, 5, 7, 11
    li a0, \signal
    la a1, action
    li a2, 0
    li a3, 8
    li a7, 134
    ecall
    .endr
next:
    la sp, scratch
    la a0, done
    lw a1, (a0)
    la a2, cases
    li a3, 12
    mul a3, a1, a3
    add a2, a2, a3
    addi a1, a1, 1
    sw a1, (a0)
    jr a2
setup:
    la x31, pool
    andi a1, a1, 1023
    slli a1, a1, 2
    add x31, x31, a1
    .irp number, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    lw x\number, 4 * \number(x31)
    .endr
    ret
#define EXIT li a0, 0; li a7, 93; ecall
#endif

    .balign 4
    .globl cases
cases:
#include "cases.inc"
    EXIT

    .section .rodata
    .balign 16
// The handler, then SA_NODEFER so that it need not return.
action:
    WORD next, 0x40000000, 0, 0, 0
    .balign 16
pool:
#include "pool.inc"

    .bss
    .balign 16
done:
    .space 0x20000
scratch:
    .space 0x20000
