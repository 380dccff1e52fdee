/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* C++ gives each template and inline function a section of its own. Fold them back together. */
SECTIONS {
	.text 0 : { *(.text .text._Z*) }
	.rodata 0 : { *(.rodata .rodata._Z*) }
	.data 0 : { *(.data .data._Z*) }
	.bss 0 : { *(.bss .bss._Z*) }
}
