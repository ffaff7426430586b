// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: hoarder COUNT
 *
 * Makes that many counters. Prints how many it got, and the error if it was refused.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../sdk/include/blindfold.h"

int main(int argc, char **argv)
{
	int wanted = argc == 2 ? atoi(argv[1]) : 0;

	for (int made = 0; made < wanted; made++) {
		struct blindfold_name name = { .binding = BLINDFOLD_SIGNER };
		int64_t result;

		snprintf(name.label, sizeof(name.label), "%d", made);
		result = blindfold_advance(&name, 0);
		if (result < 0) {
			printf("%d %s\n", made, strerrorname_np(-result));
			return 0;
		}
	}
	printf("%d\n", wanted);
	return 0;
}
