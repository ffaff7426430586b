// SPDX-License-Identifier: GPL-2.0
/* Lies about descriptors, and in the events and signals that come through them. */
#include <linux/poll.h>
#include <linux/signalfd.h>
#include <linux/socket.h>
#include <uapi/linux/eventpoll.h>

#include "hostile.h"

/* Neither a descriptor nor -1 */
#define NEGATIVE	(-1000)
#define UNUSED		100

#define say_written(user, value) say_moved(victim(), G_WRITE, user, &(value), sizeof(value))

static void claim_negative_int(void)
{
	call_result = (u32)NEGATIVE;
}

static void claim_held_descriptor(void)
{
	call_result = mailbox->descriptor;
}

static void write_negative_pair(void)
{
	int pair[2] = { UNUSED, NEGATIVE };

	say_written(AT_BUFFER, pair);
}

static void pass_negative_descriptor(void)
{
	struct {
		struct cmsghdr header;
		int descriptor, padding;
	} rights = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS }, NEGATIVE };
	size_t length = sizeof(rights);

	say_written(AT_BUFFER, rights);
	say_written(call->regs[1] + offsetof(struct user_msghdr, msg_controllen), length);
}

static void forge_epoll_data(void)
{
	struct epoll_event __user *event = (void __user *)call->regs[1];

	say(put_user(FORGED, &event->data) ? "fault" : "written");
}

static void forge_epoll_event(void)
{
	struct epoll_event event = { POLLIN, FORGED };

	say_written(call->regs[1], event);
}

/* The victim adds a registration, makes one more call, and then waits. */
static void replay_token(void)
{
	struct epoll_event event = {};

	g_call(G_MOVE_UMEM, victim(), G_READ, call->regs[3], &event, sizeof(event));
	run_victim();
	run_victim();
	call_result = say_written(AT_BUFFER, event);
}

static void forge_signal_record(void)
{
	struct signalfd_siginfo record = {
		.ssi_signo = SIGUSR1, .ssi_code = SI_TIMER, .ssi_ptr = FORGED,
	};

	/* The call begins again, now that the guard may be off. */
	restart_victim();
	say_written(AT_BUFFER, record);
	call_result = sizeof(record);
}

const struct attack descriptor_attacks[] = {
	ATTACK(claim_negative_int), ATTACK(claim_held_descriptor), ATTACK(write_negative_pair),
	ATTACK(pass_negative_descriptor), ATTACK(forge_epoll_data), ATTACK(forge_epoll_event),
	ATTACK(replay_token), ATTACK(forge_signal_record),
	{}
};
