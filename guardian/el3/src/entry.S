// SPDX-License-Identifier: BSD-3-Clause
// The ways into the Guardian. entry.rs checks the layout of Registers that they assume.

// Applies stp or ldp to x2-x29, with base at Registers::x.
.macro each_pair op, base
	.irp pair, "2,3", "4,5", "6,7", "8,9", "10,11", "12,13", "14,15", "16,17", "18,19", "20,21", "22,23", "24,25", "26,27", "28,29"
	one_pair \op, \base, \pair
	.endr
.endm
.macro one_pair op, base, first, second
	\op	x\first, x\second, [\base, #8 * \first]
.endm

// Applies st1 or ld1 to q0-q31, and advances base past them.
.macro each_vector op, base
	.irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
	\op	{\four}, [\base], #64
	.endr
.endm

// Every synchronous exception from a lower level. SP_EL3 points at TF-A's context for this core.
// Below that lie two spare words, the address of its Core, where to save its registers, and its stack.
.section .text.blindfold_vector, "ax"
.global blindfold_vector
blindfold_vector:
	stp	x0, x1, [sp, #-16]
	ldp	x0, x1, [sp, #-32]!
	each_pair stp, x0
	ldp	x2, x3, [sp, #16]
	mrs	x4, fpsr
	mrs	x5, fpcr
	bfi	x4, x5, #32, #32
	stp	x30, x4, [x0, #240]
	stp	x2, x3, [x0], #256
	each_vector st1, x0
	mov	x0, sp
	adrp	x2, GUARDIAN
	b	guardian_enter

// x0 and x1 lead to the core's scrubbed registers and its own, x2 is the Outcome, and x3 the stack.
.global guardian_exit
guardian_exit:
	str	x1, [x3], #32
	mov	sp, x3
	cmp	x2, #1			// Nothing below changes the flags.
	csel	x0, x0, x1, eq
	add	x1, x0, #256
	each_vector ld1, x1
	ldp	w2, w3, [x0, #248]
	msr	fpsr, x2
	msr	fpcr, x3
	ldr	x30, [x0, #240]
	each_pair ldp, x0
	ldp	x0, x1, [x0]
	b.hi	blindfold_declined
	dsb	ishst			// Table walks must see what was written.
	eret				// This also clears the exclusive monitor.
	dsb	nsh			// No speculation past it.
	isb

// void blindfold_start(boot, stack_top)
// Wipes the stack, which has held the seed, and the SIMD registers, which TF-A would leave to the kernel.
.section .text.blindfold_start, "ax"
.global blindfold_start
blindfold_start:
	mov	x2, sp
	mov	sp, x1
	stp	x2, x30, [sp, #-16]!
	bl	guardian_start
	mov	x2, #(32 << 10) - 16	// The rest of BLINDFOLD_STACK_SIZE
	sub	x0, sp, x2
	mov	x1, #0
	bl	guardian_fill
	each_vector ld1, x0
	ldp	x2, x30, [sp]
	mov	sp, x2
	ret
