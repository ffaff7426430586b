// SPDX-License-Identifier: BSD-3-Clause
// Checks that /proc and libc describe it as it was loaded, and prints each check that fails.

#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#define AGREE(condition) ((condition) ? 0 : (faults++, puts(#condition)))

// The fields of /proc/PID/stat.
enum { START_CODE = 26, END_CODE, START_STACK, START_DATA = 45, END_DATA, START_BRK };

extern char _start[], _edata[];

static char text[1 << 16];
static int data = 1, faults;
static unsigned long early_entry;

static __attribute__((constructor)) void construct(void)
{
	early_entry = getauxval(AT_ENTRY);
}

static size_t slurp(const char *path)
{
	FILE *file = fopen(path, "r");
	size_t length = fread(text, 1, sizeof(text) - 1, file);

	fclose(file);
	text[length] = 0;
	return length;
}

static char *field(int number)
{
	slurp("/proc/self/stat");
	char *at = strrchr(text, ')');
	for (int i = 2; i < number; i++)
		at = strchr(at + 1, ' ');
	return (char *)strtoul(at, NULL, 10);
}

static bool holds(const char *path, char **strings)
{
	size_t length = slurp(path), at = 0;

	for (; *strings; at += strlen(*strings++) + 1)
		if (at >= length || strcmp(text + at, *strings))
			return false;
	return at == length;
}

static bool holds_auxv(char **envp)
{
	while (*envp++) {
	}
	size_t length = slurp("/proc/self/auxv");
	return length > 16 && !memcmp(text, envp, length);
}

// The name of the mapping that holds an address. On the way it reads every mapping that it may.
static const char *mapping_of(const void *address)
{
	const char *found = "";

	slurp("/proc/self/maps");
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		char *start, *end, access;
		int name;

		sscanf(line, "%p-%p %c%*s %*s %*s %*s %n", &start, &end, &access, &name);
		if (access == 'r')
			*(volatile char *)start;
		if (start <= (char *)address && (char *)address < end)
			found = line + name;
	}
	return found;
}

static bool is_on_its_stack(void *address)
{
	pthread_attr_t attributes;
	struct rlimit limit;
	void *low;
	size_t size;

	getrlimit(RLIMIT_STACK, &limit);
	return !pthread_getattr_np(pthread_self(), &attributes) &&
	       !pthread_attr_getstack(&attributes, &low, &size) && low <= address &&
	       address < low + size && size <= limit.rlim_cur && size > limit.rlim_cur - 65536;
}

static int first_headers(struct dl_phdr_info *object, size_t, void *)
{
	return (unsigned long)object->dlpi_phdr == getauxval(AT_PHDR) ? 1 : -1;
}

int main(int argc, char **argv, char **envp)
{
	char *path = realpath("/proc/self/exe", NULL), *heap = sbrk(4096);

	setbuf(stdout, NULL);
	AGREE(early_entry == (unsigned long)_start);
	AGREE(dl_iterate_phdr(first_headers, NULL) == 1);
	AGREE(!strcmp(path, realpath((char *)getauxval(AT_EXECFN), NULL)));
	AGREE(slurp("/proc/self/comm") && !strncmp(strtok(text, "\n"), basename(path), 15));
	AGREE(holds("/proc/self/cmdline", argv));
	AGREE(holds("/proc/self/environ", envp));
	AGREE(holds_auxv(envp));
	AGREE(field(START_CODE) <= _start && _start < field(END_CODE));
	AGREE(field(START_DATA) <= (char *)&data && field(END_DATA) == _edata);
	AGREE(field(START_STACK) == (char *)(argv - 1));
	AGREE(field(START_BRK) <= heap && heap < field(START_BRK) + (1 << 20));
	AGREE(is_on_its_stack(&argc));
	AGREE(!strcmp(mapping_of(&argc), "[stack]"));
	AGREE(!strcmp(mapping_of(heap), "[heap]"));
	AGREE(!strcmp(mapping_of(_start), path));
	return faults ? 1 : puts("agreed") < 0;
}
