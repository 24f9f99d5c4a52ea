/* A linker script that refuses a stack too small for the PID controller.
 * `pid_step_stack_bytes` is an absolute symbol in pid.o. */

MEMORY
{
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 256K
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 64K
}

/* `--defsym=stack_bytes=N`, before this script, sets another size. */
stack_bytes = DEFINED(stack_bytes) ? stack_bytes : 1024;

/* What the caller of pid_step and the interrupts above it may use. */
host_stack_bytes = 512;

SECTIONS
{
    .text : { *(.text .text.* .rodata .rodata.*) } > FLASH
    .data : { *(.data .data.*) } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss .bss.*) } > RAM
    .stack (NOLOAD) : ALIGN(8) { . += stack_bytes; stack_top = .; } > RAM

    /* Not loaded. It lets `plimsoll audit` check the linked firmware. */
    .plimsoll.certificate 0 (INFO) : { KEEP(*(.plimsoll.certificate)) }
}

ASSERT(host_stack_bytes + pid_step_stack_bytes <= stack_bytes, "the stack is too small for pid_step")
