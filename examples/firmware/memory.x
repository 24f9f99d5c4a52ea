/* The board's first two memories, of which a small part uses this much. */
MEMORY
{
    FLASH : ORIGIN = 0x00000000, LENGTH = 128K
    RAM   : ORIGIN = 0x20000000, LENGTH = 16K
}
