/* The little that a program needs of an emulated MPS2 board. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

/* Files of the emulator's working folder. Reading gives 1 if all the bytes were there. */
int board_open(const char *name, size_t length, int for_writing);
int board_read(int file, void *bytes, size_t count);
void board_write(int file, const void *bytes, size_t count);

/* Since the start, modulo 2^32 and in steps of 40. It needs `-icount shift=0`. */
uint32_t board_instructions(void);

/* The most bytes of stack that have been in use. */
uint32_t board_stack_used(void);

#endif
