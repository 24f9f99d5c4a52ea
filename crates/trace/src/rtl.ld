/* Both cores start at 0x80. The stack has the last 64 KiB of the memory, and the instance the
 * 128 KiB before it. Neither has wait states. */
SECTIONS {
    . = 0x80;
    .text : { *(.text.start) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .data : { *(.data .data.* .sdata .sdata.* .got) }
    .bss : { *(.bss .bss.* .sbss .sbss.*) }
    ASSERT(. <= 0x1d0000, "the program does not fit")
    .instance 0x1d0000 (NOLOAD) : { *(.instance) }
    ASSERT(. <= 0x1f0000, "the instance does not fit")
}
