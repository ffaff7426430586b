// SPDX-License-Identifier: BSD-3-Clause
// Checks what a program is promised when it starts, and prints its AT_RANDOM.

#include <assert.h>
#include <elf.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

extern const Elf64_Ehdr __ehdr_start;
extern const char _start[];

static volatile int data = 42;
static volatile char zeros[3 * 4096];
static __thread volatile int local = 7;
static _Alignas(65536) volatile char aligned;
static void *frames[16];
static volatile int depth;

static void unwind(int)
{
	depth = backtrace(frames, 16);
}

// Whether a handler can unwind through the signal frame to this function's caller.
static __attribute__((noinline)) int unwinds(void)
{
	signal(SIGUSR1, unwind);
	raise(SIGUSR1);
	for (int i = 0; i < depth; i++)
		if (frames[i] == __builtin_return_address(0))
			return 1;
	return 0;
}

int main(int, char **argv)
{
	const unsigned long base = (unsigned long)&__ehdr_start;
	const unsigned long *random = (void *)getauxval(AT_RANDOM);
	const unsigned long needed = HWCAP_FP | HWCAP_ASIMD | HWCAP_AES | HWCAP_CRC32;
	volatile char *volatile address = &aligned;

	assert(data == 42 && local == 7 && (unsigned long)address % 65536 == 0);
	for (size_t i = 0; i < sizeof(zeros); i++)
		assert(zeros[i] == 0);
	assert(getauxval(AT_PHDR) == base + __ehdr_start.e_phoff);
	assert(getauxval(AT_PHNUM) == __ehdr_start.e_phnum);
	assert(getauxval(AT_ENTRY) == (unsigned long)_start);
	assert(getauxval(AT_PAGESZ) == 4096 && getauxval(AT_SECURE) == 0);
	assert(getauxval(AT_UID) == getuid() && getauxval(AT_EGID) == getegid());
	assert((getauxval(AT_HWCAP) & needed) == needed);
	assert(!strcmp((char *)getauxval(AT_PLATFORM), "aarch64"));
	assert(strstr((char *)getauxval(AT_EXECFN), argv[0]));
	assert(unwinds());
	printf("%016lx%016lx\n", random[0], random[1]);
}
