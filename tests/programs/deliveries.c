// SPDX-License-Identifier: BSD-3-Clause
/* Small outputs, which a protected call gets as it resumes. Each must be as if written at once. */
#include "cases.h"

#include <netinet/in.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

static int ends[2];
static atomic_int reader;
static atomic_bool is_done;

static void put_word(long word)
{
	EQUAL(write(ends[1], &word, sizeof(word)), sizeof(word));
}

static long get_word(void)
{
	long word;

	EQUAL(read(ends[0], &word, sizeof(word)), sizeof(word));
	return word;
}

CASE(bad_buffer, "a read into a page that cannot be written fails, and leaves the data")
{
	char *page = map_filled(PAGE, 1);

	OK(pipe(ends));
	put_word(7);
	OK(mprotect(page, PAGE, PROT_READ));
	peek(page);
	FAILS(read(ends[0], page, 8), EFAULT);
	EQUAL(get_word(), 7);
}

static void *read_into(void *buffer)
{
	reader = gettid();
	FAILS(read(ends[0], buffer, 8), EFAULT);
	return NULL;
}

CASE(lost_buffer, "the same holds if the page is unmapped while the read sleeps")
{
	char *page = map_filled(PAGE, 1);

	OK(pipe(ends));
	pthread_t thread = start(read_into, page);

	EVENTUALLY(reader);
	await_call(reader, SYS_read);
	OK(munmap(page, PAGE));
	put_word(7);
	join(thread);
	EQUAL(get_word(), 7);
}

CASE(overlapping, "of two outputs at one address, the later stays")
{
	long word = 0;
	struct iovec twice[] = { { &word, 8 }, { &word, 8 } };

	OK(pipe(ends));
	put_word(1);
	put_word(2);
	EQUAL(readv(ends[0], twice, 2), 16);
	EQUAL(word, 2);
}

/* A datagram socket on the loopback address, and the name that it gets */
static int bound_socket(struct sockaddr_in *own)
{
	int end = OK(socket(AF_INET, SOCK_DGRAM, 0));
	socklen_t length = sizeof(*own);

	*own = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	OK(bind(end, (void *)own, length));
	OK(getsockname(end, (void *)own, &length));
	EQUAL(length, sizeof(*own));
	return end;
}

CASE(overlapping_address, "the same holds for a datagram and its sender's address")
{
	struct sockaddr_in own, got = {};
	socklen_t length = sizeof(own);
	int end = bound_socket(&own);

	EQUAL(sendto(end, "datagram", 8, 0, (void *)&own, length), 8);
	EQUAL(recvfrom(end, &got, 8, 0, (void *)&got, &length), 8);
	EXPECT(!memcmp(&got, &own, sizeof(own)));
}

CASE(socket_outputs, "a socket's peer and options come whole, each with its length")
{
	struct sockaddr_in own, peer[2] = {};
	int end = bound_socket(&own), type[2] = {};
	socklen_t length = sizeof(peer);

	OK(connect(end, (void *)&own, sizeof(own)));
	OK(getpeername(end, (void *)peer, &length));
	EQUAL(length, sizeof(own));
	EXPECT(!memcmp(peer, &own, sizeof(own)));
	length = sizeof(type);
	OK(getsockopt(end, SOL_SOCKET, SO_TYPE, type, &length));
	EQUAL(length, sizeof(*type));
	EQUAL(type[0], SOCK_DGRAM);
}

CASE(sent_offset, "sendfile moves its offset, or says that it cannot")
{
	int file = OK(memfd_create("words", 0));
	off_t *offset = (off_t *)map(PAGE);
	long words[] = { 1, 2, 3 };

	EQUAL(write(file, words, sizeof(words)), sizeof(words));
	OK(pipe(ends));
	*offset = 8;
	EQUAL(sendfile(ends[1], file, offset, 8), 8);
	EQUAL(*offset, 16);
	EQUAL(get_word(), 2);
	OK(mprotect(offset, PAGE, PROT_READ));
	FAILS(sendfile(ends[1], file, offset, 8), EFAULT);
	EQUAL(*offset, 16);
}

HANDLER(ignore) {}

/* A fork closes the reader's page, and a signal ends its call in another way than by a resume. */
static void *disturb(void *unused)
{
	for (int round = 0; round < 200; round++) {
		IN_CHILD();
		OK(tgkill(getpid(), reader, SIGUSR1));
	}
	is_done = true;
	return unused;
}

CASE(disturbed, "no read is lost among forks and signals")
{
	OK(pipe(ends));
	handle(SIGUSR1, ignore, SA_RESTART);
	reader = gettid();
	pthread_t thread = start(disturb, NULL);

	for (long word = 1; !is_done; word++) {
		put_word(word);
		EQUAL(get_word(), word);
	}
	join(thread);
}
