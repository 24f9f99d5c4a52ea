// Calls main and exits, under QEMU or from reset on a simulated core.
    .section .text.start, "ax"
    .globl _start
    .type _start, %function
#if defined(__riscv)
_start:
#ifdef STACK_TOP
    li sp, STACK_TOP
#endif
    call main
    li a7, 93
    ecall
#elif defined(__aarch64__)
_start:
    bl main
    mov x8, #93
    svc #0
#else
    .thumb_func
_start:
    bl main
    movs r7, #1
    svc #0
#endif
