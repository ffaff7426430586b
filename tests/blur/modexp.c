// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: modexp WAY SEED ROUNDS
 * Square-and-multiply, with each step on a page of its own. It prints those pages, which anyone
 * with the program can work out, and the key, against which a guess is scored.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "cue.h"

#define BITS	2048
#define MODULUS	4294967291U
#define ON_ITS_OWN_PAGE	__attribute__((noipa, aligned(4096)))

static char key[BITS + 1];

static ON_ITS_OWN_PAGE uint64_t square(uint64_t value)
{
	return value * value % MODULUS;
}

static ON_ITS_OWN_PAGE uint64_t multiply(uint64_t value, uint64_t base)
{
	return value * base % MODULUS;
}

static ON_ITS_OWN_PAGE uint64_t power(uint64_t base)
{
	uint64_t value = 1;

	for (int bit = 0; bit < BITS; bit++) {
		value = square(value);
		if (key[bit] == '1')
			value = multiply(value, base);
	}
	return value;
}

int main(int count, char **words)
{
	uint64_t value = 3;

	if (count != 4)
		errx(2, "usage: modexp WAY SEED ROUNDS");
	int rounds = atoi(words[3]);

	srandom(atoi(words[2]));
	for (int bit = 0; bit < BITS; bit++)
		key[bit] = bit == 0 || random() % 2 ? '1' : '0';

	begin_watch(words[1]);
	while (rounds--)
		value = power(value);
	end_watch();
	printf("square %p\nmultiply %p\nkey %s\nresult %lu\n", square, multiply, key, value);
}
