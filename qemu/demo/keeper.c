// SPDX-License-Identifier: BSD-3-Clause
/*
 * Makes a random secret, says "ready", and holds it in memory, in general
 * registers and in SIMD registers until a byte of input arrives. Then reveals
 * it, unless one of the three copies has changed.
 */
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SECRET_SIZE 32

/* Aligned, so that it lies in one page. */
static _Alignas(64) char secret[SECRET_SIZE + 1];

static void hold_until_input(char *from_general, char *from_simd)
{
	char byte;

	asm volatile("ldp x19, x20, [%[secret]]\n"
		     "ldp x21, x22, [%[secret], #16]\n"
		     "ldp q16, q17, [%[secret]]\n"
		     "mov x0, #0\n"
		     "mov x1, %[byte]\n"
		     "mov x2, #1\n"
		     "mov x8, %[read]\n"
		     "svc #0\n"
		     "stp x19, x20, [%[general]]\n"
		     "stp x21, x22, [%[general], #16]\n"
		     "stp q16, q17, [%[simd]]\n"
		     :
		     : [secret] "r"(secret), [general] "r"(from_general), [simd] "r"(from_simd),
		       [byte] "r"(&byte), [read] "i"(SYS_read)
		     : "x0", "x1", "x2", "x8", "x19", "x20", "x21", "x22", "v16", "v17", "memory");
}

int main(void)
{
	char general[SECRET_SIZE], simd[SECRET_SIZE];
	unsigned long number;

	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		return 1;
	/* The process id tells this secret from those that earlier runs left in RAM. */
	snprintf(secret, sizeof(secret), "secret-of-%05u:%016lx", getpid() % 100000U, number);
	puts("ready");
	fflush(stdout);

	hold_until_input(general, simd);
	if (memcmp(general, secret, SECRET_SIZE) || memcmp(simd, secret, SECRET_SIZE))
		return 1;
	puts(secret);
	return 0;
}
