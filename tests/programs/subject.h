/* SPDX-License-Identifier: BSD-3-Clause */
/* What `facilities subject` and the observer agree on. */

/* Computed, so that no file holds it. */
static inline uint64_t secret(void)
{
	static volatile uint64_t seed = 0x5ec2e7;

	return pattern(seed, 0);
}

/* The subject's first output. Each page starts with the secret. */
struct subject_pages {
	uint64_t *private, *shared;
};

/* Its exit status if its private page or a register was changed. */
#define CHANGED 3
