/* SPDX-License-Identifier: BSD-3-Clause */
/* What the scenes share */
#ifndef VICTIM_H
#define VICTIM_H

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../module/stage.h"

#define PAGE 4096
#define WORD 8
#define NO_FILE (-1)
#define MAX_ERROR 4095
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define SHARED (MAP_SHARED | MAP_ANONYMOUS)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define INLINE static inline __attribute__((always_inline))

#define word_at(address) (*(volatile __u64 *)(address))
#define mailbox ((volatile struct mailbox *)AT_MAILBOX)

struct scene {
	const char *name;
	void (*play)(void);
};

#define SCENE(function) { #function, function }

extern const struct scene call_scenes[], descriptor_scenes[], memory_scenes[], thread_scenes[],
	signal_scenes[], start_scenes[], object_scenes[], runtime_scenes[];

/* Scenes that others build on */
void writes(void);
void updates(void);

/* The function gets a barrier, at which it must wait. */
void start_sibling(void *(*function)(void *));

/* First the words in memory, then the registers */
enum { SECRET_PAGE, OTHER_PAGE, BUFFER, PAST_BUFFER, PUBLIC, IMAGE, BLANK, X0, X19, D16, SP, TLS };

struct place {
	const char *name;
	unsigned long address;
	__u64 expected;
	volatile __u64 seen;
};

/* Hidden, so that no scene reaches it through the GOT, which start_child() does not lock again. */
extern struct place places[TLS + 1] __attribute__((visibility("hidden")));
extern const char *program;

_Noreturn void finish(const char *outcome);
void look(unsigned int count);
_Noreturn void judge(long result);

/* A system call with the secret in x19, d16 and an unused argument, which notes what changes. */
INLINE long call(long number, long a, long b, long c, long d, long e)
{
	register long x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c, x3 asm("x3") = d;
	register long x4 asm("x4") = e, x8 asm("x8") = number;
	register __u64 x5 asm("x5") = number == SYS_mmap ? 0 : SECRET, x19 asm("x19") = SECRET;
	__u64 d16, old_sp, old_tls, sp, tls;

	/* The module's own vector uses x9 to x11. */
	asm volatile("fmov d16, x19\n"
		     "mov %[old_sp], sp\n"
		     "mrs %[old_tls], tpidr_el0\n"
		     "svc #0\n"
		     "fmov %[d16], d16\n"
		     "mov %[sp], sp\n"
		     "mrs %[tls], tpidr_el0\n"
		     "mov sp, %[old_sp]\n"
		     "msr tpidr_el0, %[old_tls]\n"
		     : "+r"(x0), "+r"(x19), [d16] "=&r"(d16), [old_sp] "=&r"(old_sp),
		       [old_tls] "=&r"(old_tls), [sp] "=&r"(sp), [tls] "=&r"(tls)
		     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
		     : "x9", "x10", "x11", "v16", "memory");
	if (x19 != SECRET)
		places[X19].seen = x19;
	if (d16 != SECRET)
		places[D16].seen = d16;
	if (sp != old_sp)
		places[SP].seen = sp;
	if (tls != old_tls)
		places[TLS].seen = tls;
	return x0;
}

/* When the module runs the victim itself, it gets control back here. */
INLINE void next_call(void)
{
	call(SYS_gettid, 0, 0, 0, 0, 0);
}

#define attacked(...) attacked_padded(__VA_ARGS__, 0, 0, 0, 0, 0)
#define attacked_padded(number, a, b, c, d, e, ...) \
	(syscall(CUE), call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e)))

#endif /* VICTIM_H */
