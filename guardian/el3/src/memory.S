// SPDX-License-Identifier: BSD-3-Clause
// memcpy, memmove and memset with SIMD. A length of 4 or 8 moves in one access.
// The guardian_ names are for RAM that others can reach: the compiler assumes nothing about them.

// Stores registers at x3, after loading them from x1 if it copies. With a bit, it does so only if
// that is set in the length.
.macro piece copies, load, store, size, bit, registers:vararg
	.ifnb \bit
	tbz	x2, #\bit, 9f
	.endif
	.if \copies
	\load	\registers, [x1], #\size
	.endif
	\store	\registers, [x3], #\size
9:
.endm

// The same for a copy that goes down.
.macro piece_down load, store, size, bit, registers:vararg
	.ifnb \bit
	tbz	x2, #\bit, 9f
	.endif
	\load	\registers, [x1, #-\size]!
	\store	\registers, [x3, #-\size]!
9:
.endm

.macro each_piece copies
	mov	x3, x0
	b	2f
1:	piece	\copies, ld1, st1, 64, , {v0.16b-v3.16b}
	piece	\copies, ld1, st1, 64, , {v0.16b-v3.16b}
2:	subs	x2, x2, #128
	b.hs	1b
	piece	\copies, ld1, st1, 64, 6, {v0.16b-v3.16b}
	piece	\copies, ldp, stp, 32, 5, q0, q1
	piece	\copies, ldr, str, 16, 4, q0
	piece	\copies, ldr, str, 8, 3, d0
	piece	\copies, ldr, str, 4, 2, s0
	piece	\copies, ldr, str, 2, 1, h0
	piece	\copies, ldr, str, 1, 0, b0
	ret
.endm

.section .text.guardian_move, "ax"
.global guardian_move, memcpy, memmove, guardian_fill, memset
memmove:
	sub	x3, x0, x1
	cmp	x3, x2
	b.hs	memcpy			// Going up, it reads each byte before it writes there.
	add	x1, x1, x2
	add	x3, x0, x2
	b	2f
1:	piece_down ldp, stp, 32, , q0, q1
2:	subs	x2, x2, #32
	b.hs	1b
	piece_down ldr, str, 16, 4, q0
	piece_down ldr, str, 8, 3, d0
	piece_down ldr, str, 4, 2, s0
	piece_down ldr, str, 2, 1, h0
	piece_down ldr, str, 1, 0, b0
	ret

guardian_move:
memcpy:
	each_piece 1

guardian_fill:
memset:
	.irp vector, v0, v1, v2, v3
	dup	\vector\().16b, w1
	.endr
	each_piece 0
