// SPDX-License-Identifier: BSD-3-Clause
// Prints the value of each plug-in that its arguments name, for each way to find its own folder.

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static int value_in(const char *folder, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		return 0;
	int value = ((int (*)(void))dlsym(library, "value"))();
	dlclose(library);
	return value;
}

int main(int, char **argv)
{
	Dl_info self;

	dladdr(main, &self);
	const char *by_link = dirname(realpath("/proc/self/exe", NULL));
	const char *by_address = dirname(strdup(self.dli_fname));
	const char *by_vector = dirname(strdup((char *)getauxval(AT_EXECFN)));
	while (*++argv)
		printf("%d %d %d %d\n", value_in(by_link, *argv), value_in(by_address, *argv),
		       value_in(by_vector, *argv), value_in("$ORIGIN", *argv));
}
