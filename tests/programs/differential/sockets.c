// SPDX-License-Identifier: BSD-3-Clause
/* Steps on sockets. Those that outlast a step are Unix sockets, which deliver at once. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "steps.h"

#define FAMILY "sockets"

static long some_type(void)
{
	return ONE_OF(SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET) | SOCK_NONBLOCK;
}

/* One of a few abstract names. Gives its length. */
static long some_name(struct sockaddr_un *name)
{
	long length = offsetof(struct sockaddr_un, sun_path) + 5 + below(3);

	*name = (struct sockaddr_un){ AF_UNIX, "\0differential" };
	return length;
}

static socklen_t some_room(void)
{
	return ONE_OF(0, 1, 2, 4, 8, 16, 32, 128, 128, RARITY(-1, 0));
}

static long room_for(socklen_t room)
{
	return buffer(room == -1U ? 0 : room);
}

static long receiving_flags(void)
{
	return MAYBE(4, MSG_PEEK) | MAYBE(3, MSG_TRUNC) | MAYBE(8, MSG_WAITALL) | MAYBE(20, RARITY(MSG_OOB, 0)) | MSG_DONTWAIT;
}

static long sending_flags(void)
{
	return MAYBE(2, MSG_NOSIGNAL) | MAYBE(20, RARITY(MSG_OOB, 0));
}

OPERATION(socketpair)
{
	int ends[2] = { -1, -1 };

	CALL(socketpair, AF_UNIX, some_type(), 0, pointer(ends));
	trace(" %d %d", ends[0], ends[1]);
	opened(ends[0], SOCKET);
	opened(ends[1], SOCKET);
}

OPERATION(bind)
{
	struct sockaddr_un name;

	CALL(bind, some_file(SOCKET), pointer(&name), one_in(20) ? 200 : some_name(&name));
}

OPERATION(listen)
{
	long file = CALL(socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct sockaddr_un name;

	opened(file, LISTENER);
	CALL(bind, file, (long)&name, some_name(&name));
	CALL(listen, file, 2);
}

OPERATION(connect)
{
	long file = CALL(socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct sockaddr_un name;

	opened(file, SOCKET);
	if (CALL(connect, file, pointer(&name), some_name(&name)))
		close(file);
}

OPERATION(accept)
{
	socklen_t room = some_room();

	opened(CALL(accept4, some_file(LISTENER), room_for(room), pointer(&room), SOCK_NONBLOCK), SOCKET);
	trace(" length %d", room);
}

OPERATION(shutdown)
{
	if (one_in(3))
		CALL(shutdown, some_file(SOCKET), below(4));
}

OPERATION(getsockname)
{
	socklen_t room = some_room();

	trace(" room %d", room);
	if (one_in(2))
		CALL(getsockname, some_file(SOCKET | LISTENER), room_for(room), pointer(&room));
	else
		CALL(getpeername, some_file(SOCKET), room_for(room), pointer(&room));
	trace(" length %d", room);
}

OPERATION(getsockopt)
{
	long option = ONE_OF(SO_TYPE, SO_ERROR, SO_RCVBUF, SO_LINGER, SO_RCVTIMEO, RARITY(SO_PEERGROUPS, 0),
			     SO_PEERSEC, SO_PEEK_OFF, SO_BINDTODEVICE, SO_ACCEPTCONN, 999);
	socklen_t room = some_room();

	trace(" room %d", room);
	CALL(getsockopt, some_file(SOCKET | LISTENER), SOL_SOCKET, option, room_for(room), pointer(&room));
	trace(" length %d", room);
}

OPERATION(setsockopt)
{
	int value[4] = { below(3) };

	CALL(setsockopt, some_file(SOCKET), SOL_SOCKET, ONE_OF(RARITY(SO_PEEK_OFF, 0), SO_RCVLOWAT, SO_LINGER, 999),
	     pointer(value), ONE_OF(0, 4, 4, 8, 16, -1));
}

OPERATION(sendto)
{
	struct sockaddr_un name;
	long size = some_size(), length = MAYBE(6, some_name(&name));

	CALL(sendto, some_file(SOCKET), buffer(size), size, sending_flags(), length ? pointer(&name) : 0, length);
}

static void receive_from(long file)
{
	socklen_t room = some_room();
	long size = some_size();

	trace(" room %d", room);
	CALL(recvfrom, file, buffer(size), size, receiving_flags(), MAYBE(2, room_for(room)), pointer(&room));
	trace(" length %d", room);
}

OPERATION(recvfrom)
{
	receive_from(some_file(SOCKET));
}

/* What a message's header points to. */
struct parts {
	struct iovec pieces[MAX_PIECES];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
};

/* It passes /dev/null, which is standard output: Linux collects cycles of sockets when it likes. */
static struct msghdr outgoing(struct parts *parts)
{
	struct msghdr message = { .msg_iov = parts->pieces, .msg_iovlen = some_pieces(parts->pieces) };
	int files[] = { STDOUT_FILENO, one_in(10) ? -1 : STDOUT_FILENO };

	if (one_in(3)) {
		struct cmsghdr *header = (struct cmsghdr *)parts->control;

		*header = (struct cmsghdr){ CMSG_LEN(sizeof(files)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(header), files, sizeof(files));
		message.msg_control = (void *)pointer(header);
		message.msg_controllen = sizeof(parts->control);
		trace(" with files");
	}
	return message;
}

static struct msghdr incoming(struct parts *parts)
{
	struct msghdr message = {
		.msg_namelen = some_room(),
		.msg_iov = parts->pieces,
		.msg_iovlen = some_pieces(parts->pieces),
		.msg_controllen = ONE_OF(0, 8, 20, 24, 64),
		.msg_flags = -1,
	};

	message.msg_name = (void *)MAYBE(2, room_for(message.msg_namelen));
	message.msg_control = (void *)buffer(message.msg_controllen);
	trace(" name ");
	trace_value((long)message.msg_name);
	trace(":%d control ", message.msg_namelen);
	trace_value((long)message.msg_control);
	trace(":%zu", message.msg_controllen);
	return message;
}

static void trace_received(const struct msghdr *message)
{
	trace(" name %d control %zu flags %x", message->msg_namelen, message->msg_controllen, message->msg_flags);
}

OPERATION(sendmsg)
{
	struct parts parts;
	struct msghdr message = outgoing(&parts);

	CALL(sendmsg, some_file(SOCKET), pointer(&message), sending_flags());
}

static void receive_message(long file)
{
	struct parts parts;
	struct msghdr message = incoming(&parts);

	CALL(recvmsg, file, pointer(&message), receiving_flags());
	trace_received(&message);
}

OPERATION(recvmsg)
{
	receive_message(some_file(SOCKET));
}

enum { BATCH = 3 };

OPERATION(sendmmsg)
{
	struct mmsghdr messages[BATCH];
	struct parts parts[BATCH];
	long count = below(BATCH + 1);

	for (long i = 0; i < count; i++)
		messages[i] = (struct mmsghdr){ outgoing(&parts[i]), -1 };
	CALL(sendmmsg, some_file(SOCKET), pointer(messages), count, sending_flags());
	for (long i = 0; i < count; i++)
		trace(" sent %d", messages[i].msg_len);
}

OPERATION(recvmmsg)
{
	struct mmsghdr messages[BATCH];
	struct parts parts[BATCH];
	long count = RARITY(below(BATCH + 1), 1 + below(BATCH));

	for (long i = 0; i < count; i++)
		messages[i] = (struct mmsghdr){ incoming(&parts[i]), -1 };
	CALL(recvmmsg, some_file(SOCKET), pointer(messages), count, receiving_flags(), 0);
	for (long i = 0; i < count; i++) {
		trace(" got %d", messages[i].msg_len);
		trace_received(&messages[i].msg_hdr);
	}
}

/* With the loopback address, and the port if it is not 0. Gives -1 if descriptors have run out. */
static int internet_socket(int type, int port, struct sockaddr_in *address)
{
	int file = socket(AF_INET, type, 0);

	*address = (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
	if (file != -1) {
		MUST(bind(file, address, sizeof(*address)));
		MUST(getsockname(file, address, &(socklen_t){ sizeof(*address) }));
	}
	return file;
}

/* Sends one packet, waits for it, and receives twice. */
static void exchange(int sender, int receiver)
{
	long size = 1 + some_size();

	trace(" %ld bytes", size);
	MUST(write(sender, (void *)SCRATCH + PAGE, size));
	MUST(poll(&(struct pollfd){ receiver, POLLIN, 0 }, 1, -1));
	for (int i = 0; i < 2; i++)
		(one_in(2) ? receive_from : receive_message)(receiver);
}

OPERATION(udp)
{
	struct sockaddr_in from, to;
	int sender = internet_socket(SOCK_DGRAM, 7001, &from), receiver = internet_socket(SOCK_DGRAM, 7002, &to);

	if (receiver != -1) {
		MUST(connect(sender, &to, sizeof(to)));
		exchange(sender, receiver);
	}
	close(sender);
	close(receiver);
}

OPERATION(tcp)
{
	struct sockaddr_in address;
	int sender = socket(AF_INET, SOCK_STREAM, 0), listener = internet_socket(SOCK_STREAM, 0, &address);
	int receiver = -1;

	if (listener != -1) {
		MUST(listen(listener, 1));
		MUST(connect(sender, &address, sizeof(address)));
		receiver = accept(listener, NULL, NULL);
	}
	if (receiver != -1) {
		/* A reset leaves no port in TIME_WAIT. */
		MUST(setsockopt(sender, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger)));
		exchange(sender, receiver);
	}
	close(sender);
	close(listener);
	close(receiver);
}
