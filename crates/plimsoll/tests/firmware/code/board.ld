/* QEMU's mps2-an386, which loads each section where it runs. */
ENTRY(reset)
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .data 0x20000000 : { *(.data*) *(.bss*) }
    __StackLimit = 0x20008000;
    __StackTop = 0x20009000;
}
