/* SPDX-License-Identifier: GPL-2.0 */
/* Resumes a sensitive thread under this module's vector, and returns at its next exception. */
#include <linux/linkage.h>
#include <asm/assembler.h>

#define FROM_EL0	0x400
#define SLOT		0x80
#define FRAME		128

	.macro	pairs, op
	\op	x29, x30, [sp]
	\op	x19, x20, [sp, #16]
	\op	x21, x22, [sp, #32]
	\op	x23, x24, [sp, #48]
	\op	x25, x26, [sp, #64]
	\op	x27, x28, [sp, #80]
	.endm

/* The SIMD registers need no saving: what Linux holds of a sensitive thread's is zeros. */
SYM_FUNC_START(run_thread)
	sub	sp, sp, #FRAME
	pairs	stp
	mrs	x9, sp_el0
	stp	x3, x9, [sp, #96]
	mrs	x9, vbar_el1
	mrs	x10, daif
	stp	x9, x10, [sp, #112]
	msr	daifset, #0xf
	adr_l	x9, own_vector
	msr	vbar_el1, x9
	isb
	mov	x3, x2
	mov	x2, xzr
	smc	#0
	/* It was refused. */
	mov	x0, #-1

.Lback:
	ldp	x3, x9, [sp, #96]
	msr	sp_el0, x9
	mrs	x1, far_el1
	mrs	x2, elr_el1
	stp	x0, x1, [x3]
	str	x2, [x3, #16]
	ldp	x9, x10, [sp, #112]
	msr	vbar_el1, x9
	isb
	msr	daif, x10
	pairs	ldp
	add	sp, sp, #FRAME
	ret
SYM_FUNC_END(run_thread)

	.balign	2048
SYM_CODE_START_LOCAL(own_vector)
	.skip	FROM_EL0
	mrs	x0, esr_el1
	b	.Lback
	.rept	3
	.balign	SLOT
	mov	x0, xzr
	b	.Lback
	.endr
SYM_CODE_END(own_vector)
