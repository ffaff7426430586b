// SPDX-License-Identifier: BSD-3-Clause
// memset, for pages and buffers. The compiler's stores one word a turn.

	.section .text.memset, "ax"
	.balign	4
	.global	memset
memset:
	mov	x3, x0
	and	x1, x1, #0xff
	mov	x4, #0x0101010101010101
	mul	x1, x1, x4
	b	2f
1:	.rept	4
	stp	x1, x1, [x3], #16
	.endr
2:	subs	x2, x2, #64
	b.hs	1b
	adds	x2, x2, #(64 - 8)
	b.mi	4f
3:	str	x1, [x3], #8
	subs	x2, x2, #8
	b.hs	3b
4:	adds	x2, x2, #8
	b.eq	6f
5:	strb	w1, [x3], #1
	subs	x2, x2, #1
	b.ne	5b
6:	ret
