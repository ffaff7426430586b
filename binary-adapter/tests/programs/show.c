// SPDX-License-Identifier: BSD-3-Clause
// Prints its arguments, then "--", then its environment.

#include <stdio.h>

int main(int argc, char **argv, char **envp)
{
	for (int i = 0; i < argc; i++)
		puts(argv[i]);
	puts("--");
	while (*envp)
		puts(*envp++);
}
