// SPDX-License-Identifier: BSD-3-Clause
// Prints the value of the library that it is linked to.

#include <stdio.h>

int value(void);

int main(void)
{
	printf("%d\n", value());
}
