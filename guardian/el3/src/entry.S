// SPDX-License-Identifier: BSD-3-Clause
// The ways into the Guardian. entry.rs checks the layout of Registers that they assume.

// Applies stp or ldp to x2-x29, with sp at Registers::x.
.macro each_pair op
	.irp pair, "2,3", "4,5", "6,7", "8,9", "10,11", "12,13", "14,15", "16,17", "18,19", "20,21", "22,23", "24,25", "26,27", "28,29"
	one_pair \op, \pair
	.endr
.endm
.macro one_pair op, first, second
	\op	x\first, x\second, [sp, #8 * \first]
.endm

// Applies st1 or ld1 to q0-q31, and advances base past them.
.macro each_vector op, base
	.irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
	\op	{\four}, [\base], #64
	.endr
.endm

// Every synchronous exception from a lower level. SP_EL3 points at TF-A's context for this core,
// and the core's Guardian stack lies just below that.
.section .text.blindfold_vector, "ax"
.global blindfold_vector
blindfold_vector:
	stp	x0, x1, [sp, #-256]!
	each_pair stp
	mrs	x0, fpsr
	mrs	x1, fpcr
	bfi	x0, x1, #32, #32
	stp	x30, x0, [sp, #240]
	sub	x0, sp, #512
	mov	sp, x0
	mov	x1, x0
	each_vector st1, x1

	bl	guardian_enter

	cmp	w0, #0			// Nothing below changes the flags.
	each_vector ld1, sp
	ldp	w0, w1, [sp, #248]
	msr	fpsr, x0
	msr	fpcr, x1
	ldr	x30, [sp, #240]
	each_pair ldp
	ldp	x0, x1, [sp], #256
	b.ne	blindfold_declined
	dsb	ishst			// Table walks must see what was written.
	eret				// This also clears the exclusive monitor.
	dsb	nsh			// No speculation past it.
	isb

// void blindfold_start(const struct blindfold_boot *boot, void *stack_top)
// TF-A's C keeps nothing in SIMD registers, and would leave their contents to the kernel.
.section .text.blindfold_start, "ax"
.global blindfold_start
blindfold_start:
	mov	x2, sp
	mov	sp, x1
	stp	x2, x30, [sp, #-16]!
	bl	guardian_start
	ldp	x2, x30, [sp]
	mov	sp, x2
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	movi	v\n\().2d, #0
	.endr
	ret
