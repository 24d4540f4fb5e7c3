/* Arm's MPS2 boards, as QEMU emulates them. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(8); } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) . = ALIGN(8); } > FLASH
  .data : { data_start = .; *(.data*) . = ALIGN(8); data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; } > RAM
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
