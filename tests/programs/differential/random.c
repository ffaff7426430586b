// SPDX-License-Identifier: BSD-3-Clause
/* libc's generator of 48 bits, with a state that nothing else uses. */
#include <stdlib.h>
#include <string.h>

#include "script.h"

static unsigned short state[3];

void reseed(uint64_t seed)
{
	/* The product's high bits, so that neighbouring seeds start far apart. */
	seed = seed * 0x9e3779b97f4a7c15 >> 16;
	memcpy(state, &seed, sizeof(state));
}

uint64_t any(void)
{
	uint64_t low = (uint32_t)jrand48(state);

	/* The low bits of such a generator repeat soonest, and remainders use those most. */
	return (uint64_t)jrand48(state) << 32 | (low >> 16 | (low & 0xffff) << 16);
}
