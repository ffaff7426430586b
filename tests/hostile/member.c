// SPDX-License-Identifier: BSD-3-Clause
/* The application that module/lies.c lies to. It plays a scene, and prints what it then believes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "module/stage.h"

extern char __executable_start[], etext[];

static char **arguments;
static int ends[2];

static void say_error(void)
{
	puts(strerrorname_np(errno));
}

static void mark_moment(void)
{
	syscall(MOMENT, 0, 0);
}

static void put(const char *text)
{
	if (write(ends[1], text, strlen(text)) < 0)
		say_error();
}

static ssize_t say_read(void)
{
	char bytes[64];
	ssize_t count = read(ends[0], bytes, sizeof(bytes));

	if (count < 0)
		say_error();
	else
		printf(count ? "%zd bytes\n" : "end\n", count);
	return count;
}

/* The signed file is all zeros. */
static void reads_file(void)
{
	static char bytes[4096], zeros[sizeof(bytes)];
	int file = open("/signed", O_RDONLY), is_changed = 0;

	if (file < 0)
		return say_error();
	while (read(file, bytes, sizeof(bytes)) > 0)
		is_changed |= memcmp(bytes, zeros, sizeof(bytes));
	puts(is_changed ? "changed" : "signed");
}

static void opens_socket(void)
{
	int file = open("/signed", O_RDONLY);

	puts(socket(AF_INET, SOCK_DGRAM, 0) == file ? "one descriptor" : "two descriptors");
}

static void reads_pipe(void)
{
	put("first");
	say_read();
}

static void writes_pipe(void)
{
	put("first");
}

static void reads_child(void)
{
	if (!fork()) {
		put("first");
		mark_moment();
		put("second");
		_exit(0);
	}
	close(ends[1]);
	while (say_read() > 0)
		;
	wait(NULL);
}

/* The child fails, once it has opened a file. */
static void waits(void)
{
	int status;

	if (!fork()) {
		open("/signed", O_RDONLY);
		_exit(3);
	}
	if (wait(&status) < 0)
		say_error();
	else
		printf("exit %d\n", WEXITSTATUS(status));
}

static void idles(void)
{
	mark_moment();
	puts("went on");
}

static void intrudes(void)
{
	puts("another program ran");
}

static void takes_argument(void)
{
	puts(arguments[2] >= __executable_start && arguments[2] < etext ? "own memory" : arguments[2]);
}

#define SCENE(function) { #function, function }

int main(int count, char **given)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		SCENE(reads_file), SCENE(opens_socket), SCENE(reads_pipe), SCENE(writes_pipe),
		SCENE(reads_child), SCENE(waits), SCENE(idles), SCENE(intrudes), SCENE(takes_argument),
	};

	arguments = given;
	for (size_t i = 0; count > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(scenes[i].name, given[1]))
			continue;
		if (scenes[i].play != opens_socket && pipe(ends))
			return 1;
		scenes[i].play();
		return 0;
	}
	return 2;
}
