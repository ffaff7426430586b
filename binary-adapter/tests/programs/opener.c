// SPDX-License-Identifier: BSD-3-Clause
// Opens each library that its arguments name, in several threads at once, and prints its value.

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 3 };

static void *value_of(void *name)
{
	void *library = dlopen(name, RTLD_NOW);
	if (!library)
		return NULL;
	int (*value)(void) = dlsym(library, "value");
	long result = value ? value() : -1;
	dlclose(library);
	return (void *)result;
}

int main(int, char **argv)
{
	while (*++argv) {
		pthread_t threads[THREADS];
		void *first = value_of(*argv), *other;

		if (!first) {
			puts(dlerror());
			return 1;
		}
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, value_of, *argv);
		for (int i = 0; i < THREADS; i++)
			if (pthread_join(threads[i], &other) || other != first)
				return 2;
		printf("%ld\n", (long)first);
	}
}
