/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways to halt.c. The Guardian's stack may be full, so each moves to this core's other one. */

#include <asm_macros.S>

	.global	blindfold_fault
	.global	blindfold_panic

/* An exception on SP_EL3, such as a write to a guard page */
func blindfold_fault
	mov	x0, xzr
	b	blindfold_panic
endfunc blindfold_fault

/* void blindfold_panic(const char *file, unsigned int line) */
func blindfold_panic
	mov	x19, x0
	mov	w20, w1
	bl	plat_set_my_stack
	mov	x0, x19
	mov	w1, w20
	b	blindfold_halt
endfunc blindfold_panic
