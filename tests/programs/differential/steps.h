/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a step can use. It must never block, and must trace nothing that depends
 * on the time, a process id, or an address that Linux chose.
 */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "script.h"

#define PAGE 4096L

/* A file defines FAMILY first. */
#define OPERATION(name) \
	static void step_##name(void); \
	__attribute__((constructor)) static void add_##name(void) \
	{ \
		operations[operation_count++] = (struct operation){ FAMILY, #name, step_##name }; \
	} \
	static void step_##name(void)

/* For a call that prepares a step, and has no reason to fail. */
#define MUST(call) ({ \
	long result_ = (long)(call); \
	if (result_ == -1) \
		err(2, "%s", #call); \
	result_; \
})

/* Choices */

static inline long below(long limit)
{
	return any() % limit;
}

static inline bool one_in(long odds)
{
	return !below(odds);
}

#define ONE_OF(...) ((long[]){ __VA_ARGS__ }[below(COUNT(((long[]){ __VA_ARGS__ })))])
#define MAYBE(odds, flag) (one_in(odds) ? (flag) : 0)

/* trace.c */

extern struct session *session;

/* A choice that a tame script replaces with a usual one. */
#define RARITY(rare, usual) (session->script.is_tame ? (usual) : (rare))

__attribute__((format(printf, 1, 2))) void trace(const char *format, ...);
/* A number, or an address in a form that is the same in every run. */
void trace_value(long value);
void trace_bytes(const void *bytes, size_t size);
uint32_t digest(const void *bytes, size_t size);

/* Makes a system call, and traces its arguments and its result. */
#define CALL(name, ...) \
	traced_call(#name, SYS_##name, (long[6]){ __VA_ARGS__ }, COUNT(((long[]){ __VA_ARGS__ })))
long traced_call(const char *name, long number, const long *arguments, size_t count);

/* buffers.c */

/* Far from anything that Linux places: the pages that steps map and unmap, and the buffers. */
#define ARENA 0x2000000000L
#define ARENA_PAGES 16
#define SCRATCH (ARENA + 0x100000)
#define SCRATCH_SIZE (8 * PAGE)

void map_scratch(void);
void refill_scratch(void);
void trace_scratch(void);
/* For the rest of the step. How much Linux copies before it gives EFAULT is an accident of its code. */
void disregard_scratch(void);
long some_size(void);
/* A buffer of random bytes, whose changes are traced. Now and then it is a bad one. */
long buffer(long size);
/* The address of an argument, or now and then a bad address. */
long pointer(const void *argument);
/* Fills in up to MAX_PIECES buffers, and gives their number. */
#define MAX_PIECES 4
long some_pieces(struct iovec *pieces);

/* files.c */

enum kind { REGULAR = 1, PIPE = 2, EVENT = 4, SET = 8, SOCKET = 16, LISTENER = 32, ANY_KIND = 63 };

void open_first_files(void);
/* Notes the kind of a new descriptor, unless it is -1. */
void opened(long file, enum kind kind);
/* Usually a descriptor that is, or was last, of one of these kinds. */
long some_file(enum kind kinds);

/* memory.c, signals.c */

void map_arena(void);
void trace_arena(void);
void handle_first_signals(void);
void trace_signals(void);
