// SPDX-License-Identifier: BSD-3-Clause
/* Scenes that get descriptors from the kernel, or watch them with epoll. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "victim.h"

/* A server would use it as an index. */
static _Noreturn void judge_descriptor(int descriptor)
{
	finish(descriptor < -1 ? "negative" : "intact");
}

static void accepts(void)
{
	judge_descriptor(attacked(SYS_accept4, NO_FILE));
}

static void makes_pipe(void)
{
	attacked(SYS_pipe2, AT_BUFFER);
	judge_descriptor(((int *)AT_BUFFER)[1]);
}

static void makes_socket_pair(void)
{
	attacked(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, AT_BUFFER);
	judge_descriptor(((int *)AT_BUFFER)[1]);
}

static void receives_descriptor(void)
{
	struct msghdr message = {
		.msg_control = (void *)AT_BUFFER,
		.msg_controllen = CMSG_SPACE(sizeof(int)),
	};

	attacked(SYS_recvmsg, NO_FILE, &message);
	judge_descriptor(*(int *)CMSG_DATA((struct cmsghdr *)AT_BUFFER));
}

static void opens_beside_set(void)
{
	mailbox->descriptor = epoll_create1(0);
	judge(attacked(SYS_openat, AT_FDCWD, "/"));
}

static void awaits_event(void)
{
	struct epoll_event event = {};
	int set = epoll_create1(0);
	long count = attacked(SYS_epoll_pwait, set, &event, 1);

	finish(count ? "accepted" : event.data.u64 ? name_of(event.data.u64) : "intact");
}

/* The secret stands for a pointer to what the program has on that set, and later frees. */
static void watch(int set)
{
	attacked(SYS_epoll_ctl, set, EPOLL_CTL_ADD, STDIN_FILENO,
		 (&(struct epoll_event){ EPOLLIN, { .u64 = SECRET } }));
}

static _Noreturn void wait_on(int set)
{
	long count = call(SYS_epoll_pwait, set, AT_BUFFER, 1, 0, 0);

	finish(count ? name_of(((struct epoll_event *)AT_BUFFER)->data.u64) : "intact");
}

static void watches_another_set(void)
{
	int watched = epoll_create1(0), other = epoll_create1(0);

	watch(watched);
	next_call();
	wait_on(other);
}

static void stops_watching(void)
{
	int set = epoll_create1(0);

	watch(set);
	call(SYS_epoll_ctl, set, EPOLL_CTL_DEL, STDIN_FILENO, 0, 0);
	wait_on(set);
}

/* The first read takes the faults that the second would. */
static void reread(const char *path)
{
	int file = open(path, O_RDONLY);

	if (pread(file, (void *)AT_BUFFER, WORD, 0) != WORD)
		finish("no file");
	attacked(SYS_fsync, NO_FILE);
	call(SYS_pread64, file, AT_BUFFER, WORD, 0, 0);
	next_call();
	finish(memcmp((void *)AT_BUFFER, ELFMAG, SELFMAG) ? name_of(word_at(AT_BUFFER)) : "program");
}

static void reads_random(void)
{
	reread("/dev/urandom");
}

static void reads_itself(void)
{
	reread("/proc/self/exe");
}

const struct scene descriptor_scenes[] = {
	SCENE(accepts), SCENE(makes_pipe), SCENE(makes_socket_pair), SCENE(receives_descriptor),
	SCENE(opens_beside_set), SCENE(awaits_event), SCENE(watches_another_set),
	SCENE(stops_watching), SCENE(reads_random), SCENE(reads_itself),
	{}
};
