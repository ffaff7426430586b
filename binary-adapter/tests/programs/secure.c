// SPDX-License-Identifier: BSD-3-Clause
// Prints its AT_SECURE, and whether the C library trusts its environment.

#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

int main(void)
{
	printf("%lu %s\n", getauxval(AT_SECURE), secure_getenv("A") ?: "distrusted");
}
