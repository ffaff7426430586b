/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's X25519 secret, from the file that the build names. */

	.section .rodata.blindfold_device_secret, "a"
	.global	blindfold_device_secret
blindfold_device_secret:
	.incbin	BLINDFOLD_SECRET, 0, 32
