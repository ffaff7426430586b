// SPDX-License-Identifier: BSD-3-Clause
/* The kernel's own idea of libm, for borrower.c. */
double cbrt(double x)
{
	return x;
}
