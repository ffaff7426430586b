/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program that compares and the program that plays have in common. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum { MAX_STEPS = 4096, MAX_OPERATIONS = 128, MAX_TRACE = 4 << 20 };

struct operation {
	const char *family, *name;
	void (*run)(void);
};

extern struct operation operations[MAX_OPERATIONS];
extern size_t operation_count;

/* A step makes its choices from its own seed, so it does the same when others are dropped. */
struct step {
	size_t operation;
	uint64_t seed;
};

struct script {
	/* It keeps clear of what an application lacks, and of the order of errors for bad arguments. */
	bool is_tame;
	size_t length;
	struct step steps[MAX_STEPS];
};

/* Shared memory, so that a child carries on where its parent was, and a killed process loses no text. */
struct session {
	struct script script;
	size_t next_step, trace_length;
	char trace[MAX_TRACE];
};

/* Plays the session that is its standard input. */
_Noreturn void play(void);

/* The numbers that follow from a seed. */
void reseed(uint64_t seed);
uint64_t any(void);
