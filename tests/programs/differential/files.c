// SPDX-License-Identifier: BSD-3-Clause
/* Steps that open, copy, close, read and write descriptors. None of those ever blocks. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "steps.h"

#define FAMILY "files"

enum { FIRST_FILE = 3, FILE_LIMIT = 24 };

static enum kind kind_of[FILE_LIMIT];

void opened(long file, enum kind kind)
{
	if (file >= 0 && file < FILE_LIMIT)
		kind_of[file] = kind;
}

long some_file(enum kind kinds)
{
	if (one_in(50))
		return ONE_OF(-1, FILE_LIMIT);
	for (;;) {
		long file = FIRST_FILE + below(FILE_LIMIT - FIRST_FILE);

		if (kind_of[file] & kinds || one_in(200))
			return file;
	}
}

static void opened_pair(const int *ends, enum kind kind)
{
	opened(ends[0], kind);
	opened(ends[1], kind);
}

/* 3 is a file, 4 and 5 a pipe, 6 an eventfd, 7 an epoll set, 8 and 9 a stream, 10 and 11 for datagrams. */
void open_first_files(void)
{
	int ends[2];

	MUST(close_range(FIRST_FILE, ~0U, 0));
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FILE_LIMIT, FILE_LIMIT }));
	opened(MUST(memfd_create("first", 0)), REGULAR);
	MUST(pwrite(FIRST_FILE, (void *)SCRATCH, 3 * PAGE + 100, 0));
	MUST(pipe2(ends, O_NONBLOCK));
	opened_pair(ends, PIPE);
	opened(MUST(eventfd(1, EFD_NONBLOCK)), EVENT);
	opened(MUST(epoll_create1(0)), SET);
	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	opened_pair(ends, SOCKET);
	MUST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends));
	opened_pair(ends, SOCKET);
}

static long some_stream(void)
{
	return some_file(REGULAR | PIPE | EVENT | SOCKET);
}

static long some_offset(void)
{
	return one_in(20) ? -2 : below(4 * PAGE);
}

OPERATION(open)
{
	int ends[2] = { -1, -1 };

	switch (below(3)) {
	case 0:
		opened(CALL(memfd_create, pointer((char[]){ "later" }), MAYBE(2, MFD_CLOEXEC)), REGULAR);
		break;
	case 1:
		opened(CALL(eventfd2, below(2), EFD_NONBLOCK | MAYBE(3, EFD_SEMAPHORE)), EVENT);
		break;
	default:
		CALL(pipe2, pointer(ends), O_NONBLOCK | MAYBE(4, RARITY(O_DIRECT, 0)));
		trace(" %d %d", ends[0], ends[1]);
		opened_pair(ends, PIPE);
	}
}

OPERATION(close)
{
	CALL(close, some_file(ANY_KIND));
}

OPERATION(dup)
{
	long file = some_file(ANY_KIND);
	long copy = one_in(2) ? CALL(dup, file) : CALL(dup3, file, some_file(ANY_KIND), MAYBE(3, O_CLOEXEC));

	if (copy != -1)
		opened(copy, kind_of[file]);
}

OPERATION(read)
{
	long size = some_size();

	if (one_in(4))
		CALL(pread64, some_file(REGULAR), buffer(size), size, some_offset());
	else
		CALL(read, some_stream(), buffer(size), size);
}

OPERATION(write)
{
	long size = some_size();

	if (one_in(4))
		CALL(pwrite64, some_file(REGULAR), buffer(size), size, some_offset());
	else
		CALL(write, some_stream(), buffer(size), size);
}

OPERATION(readv)
{
	struct iovec pieces[MAX_PIECES];
	long count = some_pieces(pieces);

	CALL(readv, some_stream(), pointer(pieces), one_in(30) ? ONE_OF(-1, 1025) : count);
}

OPERATION(writev)
{
	struct iovec pieces[MAX_PIECES];
	long count = some_pieces(pieces);

	CALL(writev, some_stream(), pointer(pieces), one_in(30) ? ONE_OF(-1, 1025) : count);
}

OPERATION(resize)
{
	if (one_in(2))
		CALL(ftruncate, some_file(REGULAR), some_offset());
	else
		CALL(lseek, some_file(REGULAR), some_offset(), ONE_OF(SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_END, 9));
}

OPERATION(transfer)
{
	long offset = some_offset(), from = some_file(REGULAR);

	if (one_in(2))
		CALL(sendfile, some_file(PIPE | SOCKET), from, pointer(&offset), some_size());
	else
		CALL(splice, from, pointer(&offset), some_file(PIPE), 0, some_size(), SPLICE_F_NONBLOCK);
	trace(" offset %ld", offset);
}

OPERATION(query)
{
	long file = some_file(ANY_KIND);
	struct stat status = {};

	switch (below(3)) {
	case 0:
		CALL(fstat, file, pointer(&status));
		trace(" mode %o size %ld", status.st_mode, status.st_size);
		break;
	case 1:
		CALL(fcntl, file, ONE_OF(F_GETFD, F_GETFL, F_GETPIPE_SZ, F_GET_SEALS, 999));
		break;
	default:
		CALL(ioctl, file, ONE_OF(FIONREAD, FIONREAD, TCGETS), buffer(sizeof(int)));
	}
}

OPERATION(poll)
{
	struct pollfd files[3];

	for (size_t i = 0; i < COUNT(files); i++)
		files[i] = (struct pollfd){ some_file(ANY_KIND), POLLIN | MAYBE(2, POLLOUT), -1 };
	CALL(ppoll, pointer(files), below(COUNT(files) + 1), (long)&(struct timespec){}, 0, 8);
	for (size_t i = 0; i < COUNT(files); i++)
		trace(" %d:%hx", files[i].fd, files[i].revents);
}

OPERATION(select)
{
	uint64_t reading = 1UL << (some_file(ANY_KIND) & 31) | 1UL << (some_file(ANY_KIND) & 31), writing = reading;

	CALL(pselect6, FILE_LIMIT, pointer(&reading), pointer(&writing), 0, (long)&(struct timespec){}, 0);
	trace(" %lx %lx", reading, writing);
}
