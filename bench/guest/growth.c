// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: growth mremap MIB | readv PIECES | recvmmsg PIECES | fork MAPPINGS | fork-pages MIB | exit MIB
 *
 * The cost of one call that has much to do. The call is made twice, and the second is reported.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "window.h"

enum { PAGE = 4096, MIB = 1 << 20, MESSAGES = 64 };

#define MUST(call) ({ \
	__auto_type result_ = (call); \
	if ((long)result_ == -1) \
		err(1, "%s", #call); \
	result_; \
})

static char *map(long size, int protection)
{
	return MUST(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* Each page starts with a word of its own. */
static char *map_written(long size)
{
	char *pages = map(size, PROT_READ | PROT_WRITE);

	for (long at = 0; at < size; at += PAGE)
		*(long *)(pages + at) = at + 1;
	return pages;
}

/* The target lies a page off the source's alignment, so that every entry moves, and no whole table. */
static void move(const char *label, long mib)
{
	long size = mib * MIB;
	char *from = map_written(size), *room = map(size + 2 * MIB, PROT_NONE);
	char *to = room + (((unsigned long)from + PAGE - (unsigned long)room) & (2 * MIB - 1));

	struct sample start = open_window();

	MUST(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to));
	close_window(label, 1, &start);
	for (long at = 0; at < size; at += PAGE)
		if (*(long *)(to + at) != at + 1)
			errx(1, "page %ld moved wrongly", at / PAGE);
	MUST(munmap(room, size + 2 * MIB));
}

/* A word each, with a gap after it so that no two can be merged. */
static struct iovec *scatter(long count)
{
	struct iovec *pieces = (struct iovec *)map(count * sizeof(*pieces), PROT_READ | PROT_WRITE);
	long *words = (long *)map(2 * count * sizeof(long), PROT_READ | PROT_WRITE);

	for (long i = 0; i < count; i++) {
		words[2 * i] = -1;
		pieces[i] = (struct iovec){ &words[2 * i], sizeof(long) };
	}
	return pieces;
}

/* Writes the numbers from `first` on, as one message. */
static void send_numbers(int file, long first, long count)
{
	long numbers[count];

	for (long i = 0; i < count; i++)
		numbers[i] = first + i;
	if (MUST(write(file, numbers, sizeof(numbers))) != (long)sizeof(numbers))
		errx(1, "a write was cut short");
}

static void expect_numbers(const struct iovec *pieces, long count)
{
	for (long i = 0; i < count; i++)
		if (*(long *)pieces[i].iov_base != i)
			errx(1, "piece %ld has the wrong contents", i);
}

static void read_pieces(const char *label, long count)
{
	struct iovec *pieces = scatter(count);
	int ends[2];

	MUST(pipe(ends));
	send_numbers(ends[1], 0, count);

	struct sample start = open_window();

	MUST(readv(ends[0], pieces, count));
	close_window(label, 1, &start);
	expect_numbers(pieces, count);
}

static void receive_pieces(const char *label, long count)
{
	struct iovec *pieces = scatter(MESSAGES * count);
	struct mmsghdr messages[MESSAGES] = {};
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends));
	MUST(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUFFORCE, &(int){ MIB }, sizeof(int)));
	for (long i = 0; i < MESSAGES; i++) {
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = pieces + i * count, .msg_iovlen = count };
		send_numbers(ends[1], i * count, count);
	}

	struct sample start = open_window();

	MUST(recvmmsg(ends[0], messages, MESSAGES, 0, NULL));
	close_window(label, 1, &start);
	expect_numbers(pieces, MESSAGES * count);
}

static void reap(int expected)
{
	int status;

	MUST(wait(&status));
	if (!WIFEXITED(status) || WEXITSTATUS(status) != expected)
		errx(1, "the child ended with status %#x", status);
}

/* From the fork until the child, which reads a byte, has been reaped. */
static void fork_and_reap(const char *label, const char *byte)
{
	struct sample start = open_window();

	if (!MUST(fork()))
		_exit(*byte);
	reap(*byte);
	close_window(label, 1, &start);
}

/* Neighbours differ in their rights, so Linux keeps them apart. */
static void fork_mappings(const char *label, long count)
{
	char *pages = map(count * PAGE, PROT_READ | PROT_WRITE);

	for (long page = 0; page < count; page += 2)
		MUST(mprotect(pages + page * PAGE, PAGE, PROT_READ));
	pages[PAGE] = 7;
	fork_and_reap(label, &pages[PAGE]);
	MUST(munmap(pages, count * PAGE));
}

static void fork_pages(const char *label, long mib)
{
	char *pages = map_written(mib * MIB);

	fork_and_reap(label, &pages[PAGE]);
	MUST(munmap(pages, mib * MIB));
}

/* The child alone has the pages, so its exit frees them. */
static void exit_with_pages(const char *label, long mib)
{
	pid_t child = MUST(fork());

	if (!child) {
		char *pages = map_written(mib * MIB);

		raise(SIGSTOP);
		_exit(pages[PAGE] + 6);
	}
	MUST(waitpid(child, NULL, WUNTRACED));

	struct sample start = open_window();

	MUST(kill(child, SIGCONT));
	reap(7);
	close_window(label, 1, &start);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*measure)(const char *label, long size);
	} calls[] = {
		{ "mremap", move }, { "readv", read_pieces }, { "recvmmsg", receive_pieces }, { "fork", fork_mappings },
		{ "fork-pages", fork_pages }, { "exit", exit_with_pages },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(calls) / sizeof(*calls); i++)
		if (!strcmp(argv[1], calls[i].name)) {
			calls[i].measure("warm", positive(argv[2]));
			calls[i].measure("steady", positive(argv[2]));
			return 0;
		}
	errx(2, "usage: growth mremap MIB | readv PIECES | recvmmsg PIECES | fork MAPPINGS | fork-pages MIB | exit MIB");
}
