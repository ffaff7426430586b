/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Marks the part of a program that the profiler watches. A real attacker would go by the
 * program's own system calls.
 */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The profiler cannot grow a stack. */
static __attribute__((noinline)) void grow_stack(void)
{
	char room[64 << 10];

	explicit_bzero(room, sizeof(room));
}

/* The way is one of the profiler's, or "none". */
static inline void begin_watch(const char *way)
{
	grow_stack();
	if (strcmp(way, "none") && write(open("/proc/profiler", O_WRONLY), way, strlen(way)) < 0)
		err(1, "/proc/profiler");
}

static inline void end_watch(void)
{
	syscall(SYS_getppid);
}
