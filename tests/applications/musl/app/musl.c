// SPDX-License-Identifier: BSD-3-Clause
/*
 * A program for musl's interpreter. Its secret goes from a thread to a file, and as an argument to a
 * copy of itself, which sends it back through a pipe. If it is told to, it prints the secret.
 */
#include <err.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char secret[] = "@MARKER@";

static void *store(void *path)
{
	FILE *file = fopen(path, "w");

	if (!file || fputs(secret, file) < 0 || fclose(file))
		err(1, "%s", (char *)path);
	return NULL;
}

/* Returns a pipe that holds the helper's output. */
static FILE *run_helper(void)
{
	posix_spawn_file_actions_t actions;
	int ends[2], status;
	pid_t helper;

	if (pipe(ends) || posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ||
	    posix_spawn(&helper, "/app/musl", &actions, NULL, (char *[]){ "helper", secret, NULL }, (char *[]){ NULL }) ||
	    waitpid(helper, &status, 0) != helper || close(ends[1]))
		errx(1, "cannot run the helper");
	printf("the helper ended with %d\n", WEXITSTATUS(status));
	return fdopen(ends[0], "r");
}

static void expect_secret(const char *place, FILE *file)
{
	char copy[2 * sizeof(secret)] = "";

	if (!file || !fgets(copy, sizeof(copy), file) || !feof(file) || strcmp(copy, secret))
		errx(1, "the %s does not hold the secret", place);
	printf("the %s holds the secret\n", place);
}

int main(int argc, char **argv)
{
	char order[16] = "";
	pthread_t thread;

	if (argc == 2)
		return fputs(argv[1], stdout) < 0 ? 1 : 7;
	if (pthread_create(&thread, NULL, store, "/tmp/secret") || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");

	FILE *answer = run_helper();

	puts("paused");
	fflush(stdout);
	if (fgets(order, sizeof(order), stdin) && !strcmp(order, "reveal\n"))
		puts(secret);
	expect_secret("pipe", answer);
	expect_secret("file", fopen("/tmp/secret", "r"));
}
