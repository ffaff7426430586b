// SPDX-License-Identifier: BSD-3-Clause
// The public stub, which the adapter copies to the adapted file's entry point. It runs as an
// ordinary program, so it must touch neither the stack nor the image.

	.section .stub, "ax"
	.balign	8
	.global	blindfold_stub, blindfold_stub_end
blindfold_stub:
	movz	x0, #({PR_BLINDFOLD_START} >> 16), lsl #16
	movk	x0, #({PR_BLINDFOLD_START} & 0xffff)
	adr	x5, .Larguments
	ldp	x1, x2, [x5]
	ldr	x3, [x5, #16]
	add	x3, x3, x5
	mov	x4, sp
	mov	x8, #{PRCTL}
	svc	#0

	mov	x0, #2				// Standard error
	adr	x1, .Lmessage
	adr	x2, .Lmessage_end
	sub	x2, x2, x1
	mov	x8, #{WRITE}
	svc	#0
	mov	x0, #126			// What a shell gives for "cannot execute"
	mov	x8, #{EXIT_GROUP}
	svc	#0
	udf	#0

.Lmessage:
	.ascii	"blindfold: this program is protected, and this system has no Guardian to run it\n"
.Lmessage_end:
	.balign	8, 0
.Larguments:					// The adapter puts a StubArguments here.
blindfold_stub_end:
