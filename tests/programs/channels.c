// SPDX-License-Identifier: BSD-3-Clause
/* Pipes, Unix sockets and System V objects between the members of an application. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "rooted.h"

static bool receives(int file, const char *text)
{
	char found[64] = "";

	OK(read(file, found, sizeof(found) - 1));
	return !strcmp(found, text);
}

static void sends(int file, const char *text)
{
	EQUAL(write(file, text, strlen(text)), strlen(text));
}

static void carries_much(int ends[2])
{
	char *sent = map_filled(2 * MIB, 3), *got = map(2 * MIB);
	pid_t writer = FORK(EQUAL(write(ends[1], sent, 2 * MIB), 2 * MIB));
	size_t total = 0;

	close(ends[1]);
	for (ssize_t size; (size = OK(read(ends[0], got + total, 1 + random() % 50000)));)
		total += size;
	EQUAL(total, 2 * MIB);
	EXPECT(holds(got, 2 * MIB, 3));
	EQUAL(status_of(writer), 0);
}

CASE(streams, "a pipe and a socket pair carry megabytes in order, and then end")
{
	int ends[2];

	OK(pipe(ends));
	carries_much(ends);
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	carries_much(ends);
}

CASE(atomic_writes, "writes of up to PIPE_BUF from several members never mix")
{
	char block[PAGE], expected[PAGE];
	int ends[2], blocks = 0;

	OK(pipe(ends));
	for (int writer = 1; writer <= 4; writer++)
		FORK(memset(block, writer, PAGE);
		     for (int i = 0; i < 100; i++)
			EQUAL(write(ends[1], block, PAGE), PAGE));
	close(ends[1]);
	for (; OK(read(ends[0], block, PAGE)); blocks++)
		EXPECT(!memcmp(block, memset(expected, block[0], PAGE), PAGE));
	EQUAL(blocks, 400);
}

CASE(readiness, "a pipe is ready, full and hung up when Linux's would be")
{
	struct epoll_event event = { .events = EPOLLIN };
	int ends[2], set = OK(epoll_create1(0)), waiting;
	char *block = map(MIB);

	OK(pipe2(ends, O_NONBLOCK));
	OK(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event));
	EQUAL(epoll_wait(set, &event, 1, 0), 0);
	FAILS(read(ends[0], block, 1), EAGAIN);
	EQUAL(write(ends[1], block, MIB), 64 << 10);
	FAILS(write(ends[1], block, 1), EAGAIN);
	OK(ioctl(ends[0], FIONREAD, &waiting));
	EQUAL(waiting, 64 << 10);
	close(ends[1]);
	EQUAL(epoll_wait(set, &event, 1, 0), 1);
	EQUAL(event.events, EPOLLIN | EPOLLHUP);
	EQUAL(read(ends[0], block, MIB), 64 << 10);
	EQUAL(read(ends[0], block, MIB), 0);
}

CASE(splicing, "vmsplice and splice put in a pipe what fits, and do not wait for more room")
{
	struct iovec much = { map_filled(MIB, 2), MIB };
	int ends[2], program = OK(open(self, O_RDONLY));
	char *got = map(MIB);

	OK(pipe(ends));
	EQUAL(vmsplice(ends[1], &much, 1, 0), 64 << 10);
	FAILS(vmsplice(ends[1], &much, 1, SPLICE_F_NONBLOCK), EAGAIN);
	EQUAL(read(ends[0], got, MIB), 64 << 10);
	EXPECT(holds(got, 64 << 10, 2));
	EQUAL(splice(program, NULL, ends[1], NULL, MIB, 0), 64 << 10);
}

HANDLER(nothing)
{
}

CASE(interruptions, "a signal interrupts or restarts a blocked read as its handler asks")
{
	pid_t reader = getpid();
	int ends[2];
	char byte;

	OK(pipe(ends));
	handle(SIGUSR1, nothing, 0);
	FORK(await_call(reader, SYS_read); kill(reader, SIGUSR1));
	FAILS(read(ends[0], &byte, 1), EINTR);
	handle(SIGUSR1, nothing, SA_RESTART);
	FORK(await_call(reader, SYS_read); kill(reader, SIGUSR1); usleep(100000); sends(ends[1], "late"));
	EXPECT(receives(ends[0], "late"));
}

CASE(chosen_deaths, "a pipe ends as usual when its writer is killed by a member, or by a broken pipe")
{
	int ends[2], broken[2];
	pid_t writer;

	OK(pipe(ends));
	OK(pipe(broken));
	close(broken[0]);
	DIES_OF(SIGPIPE, sends(broken[1], "x"));
	DIES_OF(SIGABRT, abort());
	writer = FORK(sends(ends[1], "last"); pause());
	close(ends[1]);
	EXPECT(receives(ends[0], "last"));
	OK(kill(writer, SIGTERM));
	EXPECT(receives(ends[0], ""));
	EQUAL(status_of(writer), 128 + SIGTERM);
}

CASE(other_deaths, "a pipe gives EIO after its bytes if no member chose its writer's death")
{
	int ends[2];
	char byte;

	OK(pipe(ends));
	DIES_OF(SIGALRM, sends(ends[1], "part"); ualarm(1000, 0); pause());
	close(ends[1]);
	EXPECT(receives(ends[0], "part"));
	if (guarded())
		FAILS(read(ends[0], &byte, 1), EIO);
}

CASE(fifos, "a FIFO joins two programs, whichever opens it first")
{
	OK(mkfifo("/tmp/fifo", 0600));
	FAILS(open("/tmp/fifo", O_WRONLY | O_NONBLOCK), ENXIO);
	for (int round = 0; round < 2; round++) {
		pid_t writer = spawn("write_fifo");
		int file;

		if (round)
			EVENTUALLY(state_of(writer) == 'S');
		file = OK(open("/tmp/fifo", O_RDONLY));
		EXPECT(receives(file, "through"));
		EXPECT(receives(file, ""));
		close(file);
		EQUAL(status_of(writer), 0);
	}
}

CASE(write_fifo, NULL)
{
	sends(OK(open("/tmp/fifo", O_WRONLY)), "through");
}

static const struct sockaddr_un server = { AF_UNIX, "/run/server" };

CASE(connections, "a listener at a private path learns who has connected")
{
	int listener = OK(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)), connection;
	struct sockaddr_un name = {};
	socklen_t size = sizeof(name);
	struct ucred peer;
	pid_t client;

	umask(0);
	OK(bind(listener, (void *)&server, sizeof(server)));
	FAILS(bind(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&server, sizeof(server)), EADDRINUSE);
	FAILS(connect(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&server, sizeof(server)), ECONNREFUSED);
	OK(listen(listener, 1));
	client = spawn("connect_to_server");
	connection = OK(accept(listener, NULL, NULL));
	OK(getsockname(connection, (void *)&name, &size));
	EXPECT(!strcmp(name.sun_path, server.sun_path));
	OK(getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }));
	EXPECT(peer.pid == client && peer.uid == 9);
	EXPECT(receives(connection, "question"));
	EXPECT(receives(connection, ""));
	sends(connection, "answer");
	EQUAL(status_of(client), 0);
}

CASE(connect_to_server, NULL)
{
	int connection = OK(socket(AF_UNIX, SOCK_STREAM, 0));

	OK(setuid(9));
	OK(connect(connection, (void *)&server, sizeof(server)));
	sends(connection, "question");
	OK(shutdown(connection, SHUT_WR));
	EXPECT(receives(connection, "answer"));
}

CASE(datagrams, "datagrams keep their bounds and their sender's name")
{
	struct sockaddr_un own = { AF_UNIX, "\0abstract" }, from = {};
	int one = OK(socket(AF_UNIX, SOCK_DGRAM, 0)), other = OK(socket(AF_UNIX, SOCK_DGRAM, 0));
	socklen_t size = sizeof(from);
	char text[8] = "";

	OK(bind(one, (void *)&server, sizeof(server)));
	OK(bind(other, (void *)&own, 11));
	EQUAL(sendto(other, "too long for it", 15, 0, (void *)&server, sizeof(server)), 15);
	EQUAL(sendto(other, "", 0, 0, (void *)&server, sizeof(server)), 0);
	EQUAL(sendto(other, "last", 4, 0, (void *)&server, sizeof(server)), 4);
	EQUAL(recv(one, text, 3, MSG_PEEK), 3);
	EQUAL(recvfrom(one, text, 7, MSG_TRUNC, (void *)&from, &size), 15);
	EXPECT(!strcmp(text, "too lon") && size == 11 && !memcmp(&from, &own, size));
	EXPECT(receives(one, ""));
	EXPECT(receives(one, "last"));
}

static int pass_file(int socket, int file)
{
	char control[CMSG_SPACE(sizeof(int))] = "", byte = 0;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 }, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &file, sizeof(file));
	if (file >= 0)
		return sendmsg(socket, &message, 0);
	EQUAL(recvmsg(socket, &message, 0), 1);
	memcpy(&file, CMSG_DATA(rights), sizeof(file));
	return file;
}

CASE(passed_files, "a passed descriptor is the same open file, and keeps a pipe open on its way")
{
	int ends[2], line[2], file;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	IN_CHILD(file = OK(open("/data/note", O_RDONLY));
		 OK(lseek(file, 4, SEEK_SET));
		 OK(pass_file(ends[1], file)));
	EXPECT(receives(pass_file(ends[0], -1), "ed\n"));
	OK(pipe(line));
	OK(pass_file(ends[1], line[1]));
	close(line[1]);
	EQUAL(poll(&(struct pollfd){ .fd = line[0], .events = POLLIN }, 1, 0), 0);
	file = pass_file(ends[0], -1);
	sends(file, "kept");
	close(file);
	EXPECT(receives(line[0], "kept"));
	EXPECT(receives(line[0], ""));
}

CASE(public_sockets, "a socket at a public path is the kernel's, and takes no private descriptor")
{
	struct sockaddr_un name = { AF_UNIX, "/mnt/share/../../sockets/public" };
	int listener = OK(socket(AF_UNIX, SOCK_STREAM, 0)), client = OK(socket(AF_UNIX, SOCK_STREAM, 0));

	OK(bind(listener, (void *)&name, sizeof(name)));
	OK(listen(listener, 1));
	OK(connect(client, (void *)&name, sizeof(name)));
	sends(client, "open");
	EXPECT(receives(OK(accept(listener, NULL, NULL)), "open"));
	if (guarded())
		FAILS(pass_file(client, OK(open("/data/note", O_RDONLY))), EPERM);
	OK(unlink(name.sun_path));
}

enum { KEY = 0xb1f };

CASE(segments, "programs share a System V segment, which counts its attachments")
{
	int id = OK(shmget(KEY, MIB, IPC_CREAT | IPC_EXCL | 0600));
	char *memory = OK(shmat(id, NULL, 0));
	struct shmid_ds status;

	EQUAL(status_of(spawn("fill_segment")), 0);
	EXPECT(holds(memory, MIB, 5));
	IN_CHILD(OK(shmctl(id, IPC_STAT, &status)); EQUAL(status.shm_nattch, 2));
	OK(shmctl(id, IPC_RMID, NULL));
	FAILS(shmget(KEY, 0, 0), ENOENT);
	OK(shmctl(id, IPC_STAT, &status));
	EQUAL(status.shm_nattch, 1);
	OK(shmdt(memory));
	FAILS(shmctl(id, IPC_STAT, &status), EINVAL);
}

CASE(fill_segment, NULL)
{
	fill(OK(shmat(OK(shmget(KEY, 0, 0)), NULL, 0)), MIB, 5);
}

CASE(semaphores, "a System V semaphore blocks, times out, and is given back by a killed holder")
{
	struct sembuf take = { .sem_op = -1, .sem_flg = SEM_UNDO };
	int id = OK(semget(IPC_PRIVATE, 1, 0600));
	pid_t holder;

	OK(semctl(id, 0, SETVAL, 1));
	holder = FORK(OK(semop(id, &take, 1)); pause());
	EVENTUALLY(semctl(id, 0, GETVAL) == 0);
	FAILS(semtimedop(id, &take, 1, &(struct timespec){ .tv_nsec = 1000000 }), EAGAIN);
	FORK(EVENTUALLY(semctl(id, 0, GETNCNT) == 1); kill(holder, SIGKILL));
	OK(semop(id, &take, 1));
	OK(semctl(id, 0, IPC_RMID));
}
