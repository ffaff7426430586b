/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The device's X25519 secret, from the file that the build names. It is not
 * among the constants, so that their measurement is the same on every device.
 */

	.section .data.blindfold_device_secret, "aw"
	.global	blindfold_device_secret
blindfold_device_secret:
	.incbin	BLINDFOLD_SECRET, 0, 32
