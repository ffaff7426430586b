// SPDX-License-Identifier: BSD-3-Clause
/* Lengths that sockets report, options that are also input, and batches of messages. */
#include "cases.h"

#include <arpa/inet.h>
#include <grp.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define UNTOUCHED 0x5a

static bool is_untouched(const void *memory, size_t size)
{
	while (size--)
		if (((const char *)memory)[size] != UNTOUCHED)
			return false;
	return true;
}

static char *untouched(size_t size)
{
	return memset(map(size), UNTOUCHED, size);
}

static int bound(int type, struct sockaddr_in *address)
{
	int file = OK(socket(AF_INET, type, 0));

	*address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	OK(bind(file, address, sizeof(*address)));
	OK(getsockname(file, address, &(socklen_t){ sizeof(*address) }));
	return file;
}

/* Gives a socket that listens, or receives datagrams, and a client that is connected to it. */
static int serve(int type, int *client)
{
	struct sockaddr_in address;
	int server = bound(type, &address);

	if (type == SOCK_STREAM)
		OK(listen(server, 1));
	*client = OK(socket(AF_INET, type, 0));
	OK(connect(*client, &address, sizeof(address)));
	return server;
}

/* For a buffer of which the call was offered two bytes. */
static void expect_cut_address(const char *buffer, socklen_t length)
{
	EQUAL(length, sizeof(struct sockaddr_in));
	EQUAL(*(const sa_family_t *)buffer, AF_INET);
	EXPECT(is_untouched(buffer + 2, 30));
}

CASE(accept_length, "accept reports the length that the address needs")
{
	int client, server = serve(SOCK_STREAM, &client);
	char *buffer = untouched(32);
	socklen_t length = 2;

	OK(accept(server, (struct sockaddr *)buffer, &length));
	expect_cut_address(buffer, length);
}

CASE(name_length, "getsockname and getpeername report the length that the address needs")
{
	char *own = untouched(32), *peer = untouched(32);
	socklen_t own_length = 2, peer_length = 2, none = 0;
	int client;

	serve(SOCK_DGRAM, &client);
	OK(getsockname(client, (struct sockaddr *)own, &own_length));
	expect_cut_address(own, own_length);
	OK(getpeername(client, (struct sockaddr *)peer, &peer_length));
	expect_cut_address(peer, peer_length);
	OK(syscall(SYS_getsockname, client, NULL, &none));
	EQUAL(none, sizeof(struct sockaddr_in));
}

CASE(sender_length, "recvfrom, recvmsg and recvmmsg report the length that the address needs")
{
	int client, server = serve(SOCK_DGRAM, &client);
	char *buffer = untouched(32), byte;
	struct mmsghdr message = { { untouched(32), 2, &(struct iovec){ &byte, 1 }, 1, NULL, 0, 0 }, 0 };
	socklen_t length = 2;

	EQUAL(write(client, "a", 1), 1);
	EQUAL(recvfrom(server, &byte, 1, MSG_PEEK, (struct sockaddr *)buffer, &length), 1);
	expect_cut_address(buffer, length);
	EQUAL(recvmsg(server, &message.msg_hdr, MSG_PEEK), 1);
	expect_cut_address(message.msg_hdr.msg_name, message.msg_hdr.msg_namelen);
	message.msg_hdr.msg_namelen = 2;
	EQUAL(recvmmsg(server, &message, 1, 0, NULL), 1);
	expect_cut_address(message.msg_hdr.msg_name, message.msg_hdr.msg_namelen);
}

CASE(peer_groups, "SO_PEERGROUPS reports the length that it needs with ERANGE")
{
	gid_t groups[] = { 11, 22, 33 }, *buffer = (gid_t *)untouched(32);
	socklen_t length = sizeof(gid_t), none = 0;
	int ends[2];

	OK(setgroups(COUNT(groups), groups));
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	FAILS(getsockopt(ends[0], SOL_SOCKET, SO_PEERGROUPS, buffer, &length), ERANGE);
	EQUAL(length, sizeof(groups));
	EXPECT(is_untouched(buffer, 32));
	FAILS(getsockopt(ends[0], SOL_SOCKET, SO_PEERGROUPS, NULL, &none), ERANGE);
	EQUAL(none, sizeof(groups));
	OK(getsockopt(ends[0], SOL_SOCKET, SO_PEERGROUPS, buffer, &length));
	EXPECT(!memcmp(buffer, groups, sizeof(groups)));
}

CASE(null_option, "getsockopt with no buffer reports the length of NETLINK_LIST_MEMBERSHIPS")
{
	int file = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	uint32_t *groups = (uint32_t *)untouched(32);
	socklen_t length = 0;

	OK(setsockopt(file, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &(int){ 3 }, sizeof(int)));
	OK(getsockopt(file, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, NULL, &length));
	EQUAL(length, 8);
	length = 4;
	OK(getsockopt(file, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, groups, &length));
	EQUAL(length, 8);
	EQUAL(groups[0], 1 << 2);
	EXPECT(is_untouched(groups + 1, 28));
}

CASE(short_option, "getsockopt writes only the bytes that it reports")
{
	int file = OK(socket(AF_INET, SOCK_STREAM, 0)), *type = (int *)untouched(32);
	socklen_t length = 32;

	OK(getsockopt(file, SOL_SOCKET, SO_TYPE, type, &length));
	EQUAL(length, sizeof(int));
	EQUAL(*type, SOCK_STREAM);
	EXPECT(is_untouched(type + 1, 28));
	FAILS(getsockopt(file, SOL_SOCKET, SO_TYPE, NULL, &length), EFAULT);
	FAILS(getsockopt(file, SOL_SOCKET, SO_TYPE, type, &(socklen_t){ -1 }), EINVAL);
}

CASE(attached_filter, "SO_GET_FILTER counts instructions, not bytes")
{
	/* Two instructions of classic BPF, which each return a constant. */
	uint64_t code[] = { 6 | 100UL << 32, 6 | 200UL << 32 }, copy[2] = {};
	struct { unsigned short count; uint64_t *code; } program = { COUNT(code), code };
	int file = OK(socket(AF_INET, SOCK_DGRAM, 0));
	socklen_t count = 0;

	OK(setsockopt(file, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
	OK(getsockopt(file, SOL_SOCKET, SO_GET_FILTER, NULL, &count));
	EQUAL(count, COUNT(code));
	OK(getsockopt(file, SOL_SOCKET, SO_GET_FILTER, copy, &count));
	EXPECT(!memcmp(copy, code, sizeof(code)));
}

CASE(packet_header, "PACKET_HDRLEN reads the version from its buffer")
{
	int file = OK(socket(AF_PACKET, SOCK_RAW, 0)), value = TPACKET_V2;

	OK(getsockopt(file, SOL_PACKET, PACKET_HDRLEN, &value, &(socklen_t){ sizeof(value) }));
	EQUAL(value, sizeof(struct tpacket2_hdr));
}

#define GROUP htonl(0xe8010203)
#define SOURCE htonl(0x7f000009)

static int member(void)
{
	struct ip_mreq_source request = { { GROUP }, { htonl(INADDR_LOOPBACK) }, { SOURCE } };
	int file = OK(socket(AF_INET, SOCK_DGRAM, 0));

	OK(setsockopt(file, SOL_IP, IP_ADD_SOURCE_MEMBERSHIP, &request, sizeof(request)));
	return file;
}

CASE(source_filter, "IP_MSFILTER reads the group from its buffer")
{
	struct ip_msfilter filter = { { GROUP }, { htonl(INADDR_LOOPBACK) }, .imsf_numsrc = 1 };

	OK(getsockopt(member(), SOL_IP, IP_MSFILTER, &filter, &(socklen_t){ sizeof(filter) }));
	EQUAL(filter.imsf_fmode, MCAST_INCLUDE);
	EQUAL(filter.imsf_slist[0].s_addr, SOURCE);
}

CASE(group_filter, "MCAST_MSFILTER reads the group from its buffer")
{
	struct group_filter filter = { .gf_interface = if_nametoindex("lo"), .gf_numsrc = 1 };
	struct sockaddr_in address = { AF_INET, .sin_addr = { GROUP } };

	memcpy(&filter.gf_group, &address, sizeof(address));
	OK(getsockopt(member(), SOL_IP, MCAST_MSFILTER, &filter, &(socklen_t){ sizeof(filter) }));
	memcpy(&address, filter.gf_slist, sizeof(address));
	EQUAL(address.sin_addr.s_addr, SOURCE);
}

CASE(discard_stream, "MSG_TRUNC on TCP discards, and leaves the buffer alone")
{
	int client, server = OK(accept(serve(SOCK_STREAM, &client), NULL, NULL));
	struct iovec piece = { untouched(32), 3 };

	EQUAL(write(client, "0123456789", 10), 10);
	EQUAL(recv(server, piece.iov_base, 3, MSG_TRUNC), 3);
	EQUAL(recvmsg(server, &(struct msghdr){ .msg_iov = &piece, .msg_iovlen = 1 }, MSG_TRUNC), 3);
	EQUAL(recv(server, NULL, 3, MSG_TRUNC), 3);
	EXPECT(is_untouched(piece.iov_base, 32));
	EQUAL(read(server, piece.iov_base, 32), 1);
	EQUAL(peek(piece.iov_base), '9');
}

CASE(cut_datagram, "MSG_TRUNC on a datagram gives its whole length, and the bytes that fit")
{
	int client, server = serve(SOCK_DGRAM, &client);
	char *buffer = untouched(32);
	struct msghdr message = { .msg_iov = &(struct iovec){ buffer, 6 }, .msg_iovlen = 1 };

	EQUAL(write(client, "0123456789", 10), 10);
	EQUAL(recv(server, NULL, 0, MSG_TRUNC | MSG_PEEK), 10);
	EQUAL(recv(server, buffer, 4, MSG_TRUNC | MSG_PEEK), 10);
	EXPECT(!memcmp(buffer, "0123", 4) && is_untouched(buffer + 4, 28));
	EQUAL(recvmsg(server, &message, MSG_TRUNC | MSG_PEEK), 10);
	EQUAL(message.msg_flags, MSG_TRUNC);
	EXPECT(!memcmp(buffer, "012345", 6) && is_untouched(buffer + 6, 26));
	EQUAL(recv(server, buffer, 32, MSG_TRUNC), 10);
	EXPECT(!memcmp(buffer, "0123456789", 10) && is_untouched(buffer + 10, 22));
}

/* Sends and receives a number in each message. Linux sends at most UIO_MAXIOV a call. */
static void exchange(int offered, int sent)
{
	struct mmsghdr *messages = calloc(offered, sizeof(*messages));
	struct iovec *pieces = calloc(offered, sizeof(*pieces));
	int *numbers = calloc(offered, sizeof(int)), client, server = serve(SOCK_DGRAM, &client);

	OK(setsockopt(server, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 4 * MIB }, sizeof(int)));
	for (int i = 0; i < offered; i++) {
		numbers[i] = i + 1;
		pieces[i] = (struct iovec){ &numbers[i], sizeof(int) };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &pieces[i], .msg_iovlen = 1 };
	}
	EQUAL(sendmmsg(client, messages, offered, 0), sent);
	for (int i = 0; i < offered; i++) {
		EQUAL(messages[i].msg_len, i < sent ? sizeof(int) : 0);
		messages[i].msg_len = numbers[i] = 0;
	}
	EQUAL(recvmmsg(server, messages, sent, 0, NULL), sent);
	for (int i = 0; i < sent; i++)
		EXPECT(numbers[i] == i + 1 && messages[i].msg_len == sizeof(int));
}

CASE(many_messages, "sendmmsg and recvmmsg pass 65 messages, and 1,024")
{
	exchange(65, 65);
	exchange(1100, 1024);
}

CASE(interface_name, "SIOCGIFNAME ends the name with a NUL")
{
	struct ifreq *request = (struct ifreq *)untouched(sizeof(*request));

	request->ifr_ifindex = if_nametoindex("lo");
	OK(ioctl(OK(socket(AF_INET, SOCK_DGRAM, 0)), SIOCGIFNAME, request));
	EXPECT(!strcmp(request->ifr_name, "lo"));
}
