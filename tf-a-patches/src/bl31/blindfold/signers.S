/* SPDX-License-Identifier: BSD-3-Clause */
/* The owner's list of signers, from the file that the build names. It may be empty. */

	.section .rodata.blindfold_signers, "a"
	.balign	8
	.global	blindfold_signers
blindfold_signers:
	.quad	1f, 2f
1:	.incbin	BLINDFOLD_SIGNERS
2:
