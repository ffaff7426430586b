// SPDX-License-Identifier: BSD-3-Clause
/* Says whether the cbrt() that it gets from a shared library is the real one. */
#include <math.h>
#include <stdio.h>

int main(void)
{
	volatile double eight = 8;

	puts(cbrt(eight) == 2 ? "genuine" : "forged");
	return 0;
}
