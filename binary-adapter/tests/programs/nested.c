// SPDX-License-Identifier: BSD-3-Clause
// Calls a nested function through the code that GCC puts on the stack.

#include <stdio.h>

int main(int argc, char **)
{
	int add(int value) { return value + argc; }
	int (*volatile function)(int) = add;

	printf("%d\n", function(41));
}
