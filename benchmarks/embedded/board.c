#include "board.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)

/* The timer runs at 25 MHz, and the emulator lets an instruction take a nanosecond. */
#define INSTRUCTIONS_PER_TICK 40u
#define UNTOUCHED 0xA5C3F00Du
#define STACK_WORDS 65536

enum { OPEN = 0x01, WRITE = 0x05, READ = 0x06, EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, SUCCESS = 0x20026, FAILURE = 0x20023 };

extern uint32_t data_start[], data_end[], data_image[], bss_end[], stack_top[];
int main(void);
void reset(void);

static int semihost(int operation, uintptr_t argument) {
  register int r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static int request(int operation, uintptr_t first, uintptr_t second, uintptr_t third) {
  const uintptr_t block[] = {first, second, third};
  return semihost(operation, (uintptr_t)block);
}

int board_open(const char *name, size_t length, int for_writing) {
  return request(OPEN, (uintptr_t)name, for_writing ? WRITE_BINARY : READ_BINARY, length);
}

int board_read(int file, void *bytes, size_t count) {
  return request(READ, (uintptr_t)file, (uintptr_t)bytes, count) == 0;
}

void board_write(int file, const void *bytes, size_t count) {
  request(WRITE, (uintptr_t)file, (uintptr_t)bytes, count);
}

uint32_t board_instructions(void) { return ~TIMER_VALUE * INSTRUCTIONS_PER_TICK; }

static volatile uint32_t *stack_bottom(void) {
  return (volatile uint32_t *)((uintptr_t)stack_top - 4 * STACK_WORDS);
}

uint32_t board_stack_used(void) {
  uint32_t spare = 0;
  while (stack_bottom()[spare] == UNTOUCHED) ++spare;
  return 4 * (STACK_WORDS - spare);
}

static void fault(void) { semihost(EXIT, FAILURE); }

void reset(void) {
  uintptr_t stack;
  __asm__ volatile("mov %0, sp" : "=r"(stack));
  COPROCESSOR_ACCESS |= 0xFu << 20; /* the floating-point unit */
  __asm__ volatile("dsb\n isb" ::: "memory");
  memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
  memset(data_end, 0, (uintptr_t)bss_end - (uintptr_t)data_end);
  for (volatile uint32_t *word = stack_bottom(); (uintptr_t)word < stack; ++word) *word = UNTOUCHED;
  TIMER_RELOAD = TIMER_VALUE = UINT32_MAX;
  TIMER_CONTROL = 1;
  semihost(EXIT, main() == 0 ? SUCCESS : FAILURE);
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*handlers[6])(void);
} vectors = {stack_top, {reset, fault, fault, fault, fault, fault}};
