/* SPDX-License-Identifier: GPL-2.0 */
/* Code that runs outside Linux's rules: under its own vector, or with the MMU off. */
#include <linux/linkage.h>
#include <asm/assembler.h>

#define SECURE_VECTOR	0xffff7f8000000000
#define FROM_EL1	0x200
#define FROM_EL0	0x400
#define PSCI_CPU_OFF	0x84000002

/* struct excursion */
#define PC		48
#define X0		56
#define X19		72
#define SYNDROME	80

/* The stack frame */
#define EXCURSION	96
#define SYSTEM		112
#define SIMD		144
#define FRAME		(SIMD + 512)

	.arch	armv8-a+simd

	.macro	pairs, op
	\op	x29, x30, [sp]
	\op	x19, x20, [sp, #16]
	\op	x21, x22, [sp, #32]
	\op	x23, x24, [sp, #48]
	\op	x25, x26, [sp, #64]
	\op	x27, x28, [sp, #80]
	.endm

	.macro	vectors, op
	add	x9, sp, #SIMD
	.irp	list, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, \
		v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
	\op	{\list}, [x9], #64
	.endr
	.endm

/*
 * Enters EL0 by a call, or at a PC with the first argument as its stack. Returns at the next
 * exception from there.
 */
SYM_FUNC_START(make_excursion)
	sub	sp, sp, #FRAME
	pairs	stp
	vectors	st1
	mrs	x9, ttbr0_el1
	stp	x0, x9, [sp, #EXCURSION]
	mrs	x9, sp_el0
	mrs	x10, tpidr_el0
	stp	x9, x10, [sp, #SYSTEM]
	mrs	x9, vbar_el1
	mrs	x10, daif
	stp	x9, x10, [sp, #SYSTEM + 16]
	msr	daifset, #0xf
	adr_l	x9, own_vector
	msr	vbar_el1, x9
	isb

	mov	x19, xzr
	ldr	x9, [x0, #PC]
	ldp	x4, x5, [x0, #32]
	ldp	x2, x3, [x0, #16]
	ldp	x0, x1, [x0]
	cbz	x9, 1f
	msr	sp_el0, x0
	msr	elr_el1, x9
	msr	spsr_el1, xzr
	eret
1:	smc	#0
	ldr	x9, [sp, #EXCURSION]
	b	.Lback

.Lcaught:
	ldp	x9, x10, [sp, #EXCURSION]
	/* Keeps the last x19 that was not scrubbed. Faults may come before the call. */
	ldr	x11, [x9, #X19]
	cmp	x19, #0
	csel	x11, x11, x19, eq
	str	x11, [x9, #X19]
	/* If the thread's own table is still loaded, the Guardian has yet to hear of this. */
	mrs	x11, ttbr0_el1
	eor	x10, x10, x11
	cbz	x10, 2f
	mov_q	x10, SECURE_VECTOR + FROM_EL0
	br	x10
2:	mrs	x10, esr_el1
	mrs	x11, far_el1
	stp	x10, x11, [x9, #SYNDROME]

.Lback:
	stp	x0, x5, [x9, #X0]
	ldp	x9, x10, [sp, #SYSTEM]
	msr	sp_el0, x9
	msr	tpidr_el0, x10
	ldp	x9, x10, [sp, #SYSTEM + 16]
	msr	vbar_el1, x9
	isb
	msr	daif, x10
	vectors	ld1
	pairs	ldp
	add	sp, sp, #FRAME
	ret
SYM_FUNC_END(make_excursion)

/* Returns what EL2 answers, or the syndrome if the instruction is undefined. */
SYM_FUNC_START(try_hvc)
	mrs	x9, vbar_el1
	adr_l	x10, own_vector
	msr	vbar_el1, x10
	isb
	hvc	#0
.Lafter_hvc:
	msr	vbar_el1, x9
	isb
	ret
SYM_FUNC_END(try_hvc)

	.balign	2048
SYM_CODE_START_LOCAL(own_vector)
	.skip	FROM_EL1
	adr	x0, .Lafter_hvc
	msr	elr_el1, x0
	mrs	x0, esr_el1
	eret
	.balign	FROM_EL0
	b	.Lcaught
SYM_CODE_END(own_vector)

/* The rest runs at its physical address, and lies in one page. */

/* Returns 0 if the MMU stays on. */
SYM_FUNC_START(read_without_mmu)
	mrs	x1, sctlr_el1
	bic	x2, x1, #1
	msr	sctlr_el1, x2
	isb
	mrs	x2, sctlr_el1
	tbnz	x2, #0, 1f
	ldr	x0, [x0]
	msr	sctlr_el1, x1
	isb
	ret
1:	mov	x0, xzr
	ret
SYM_FUNC_END(read_without_mmu)

/* x0 points to a physical address, and to a place for the word that is there. */
SYM_CODE_START(spare_core_entry)
	ldr	x1, [x0]
	ldr	x1, [x1]
	str	x1, [x0, #8]
	mov_q	x0, PSCI_CPU_OFF
	smc	#0
	b	.
SYM_CODE_END(spare_core_entry)
