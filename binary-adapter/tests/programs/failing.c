// SPDX-License-Identifier: BSD-3-Clause
// Usage: failing N COMMAND...
// Runs a command whose Nth call to map, unmap or protect memory fails. Exits as the command does,
// or with FEWER if it made fewer such calls.

#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FEWER = 100, BROKEN = 125 };

#define WATCH(call) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static volatile sig_atomic_t left;

static void finish(int)
{
	int status;

	wait(&status);
	_exit(left > 0 ? FEWER : WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int, char **argv)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		WATCH(SYS_mmap),
		WATCH(SYS_munmap),
		WATCH(SYS_mprotect),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	int calls = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);

	if (calls < 0)
		err(BROKEN, "seccomp");
	left = atoi(argv[1]);
	signal(SIGCHLD, finish);
	if (fork() == 0) {
		execvp(argv[2], argv + 2);
		err(BROKEN, "%s", argv[2]);
	}
	for (;;) {
		struct seccomp_notif call = {};
		struct seccomp_notif_resp answer = {};

		if (ioctl(calls, SECCOMP_IOCTL_NOTIF_RECV, &call))
			err(BROKEN, "receiving a call");
		answer.id = call.id;
		if (--left == 0)
			answer.error = -ENOMEM;
		else
			answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		ioctl(calls, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}
