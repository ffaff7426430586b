// SPDX-License-Identifier: BSD-3-Clause
// Prints its arguments and then its environment, with no C library, so that its image is small.

static long call(long number, long first, const void *second, long third)
{
	register long x8 asm("x8") = number, x0 asm("x0") = first, x2 asm("x2") = third;
	register const void *x1 asm("x1") = second;

	asm volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
	return x0;
}

enum { WRITE = 64, EXIT_GROUP = 94 };

static char **print(char **strings)
{
	for (; *strings; strings++) {
		for (char *at = *strings; *at; at++)
			call(WRITE, 1, at, 1);
		call(WRITE, 1, "\n", 1);
	}
	return strings + 1;
}

void run(char **stack)
{
	print(print(stack + 1));
	call(EXIT_GROUP, 0, 0, 0);
}

asm(".global _start; _start: mov x0, sp; b run");
