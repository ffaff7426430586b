/* SPDX-License-Identifier: BSD-3-Clause */
/* For cases that run in the application image of tests/suites/runtime.sh. */
#include <dirent.h>
#include <spawn.h>

#include "cases.h"

/* Whether a file's first string is this text. */
static inline bool contains(const char *path, const char *text)
{
	int file = OK(open(path, O_RDONLY));
	char found[64] = "";

	OK(read(file, found, sizeof(found) - 1));
	close(file);
	return !strcmp(found, text);
}

static inline void put_text(const char *path, const char *text)
{
	int file = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));

	EQUAL(write(file, text, strlen(text)), strlen(text));
	close(file);
}

static inline int entries_in(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	EXPECT(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* Runs another case in a new program. */
static inline pid_t spawn(const char *name)
{
	pid_t child;

	EQUAL(posix_spawn(&child, self, NULL, NULL, (char *[]){ self, (char *)name, NULL }, environ), 0);
	return child;
}
