// Reads TCP, UDP and Unix sockets through NETLINK_SOCK_DIAG.
#include "sources/targets/socket_diag.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>

#include "base/id_map.h"
#include "base/number.h"
#include "base/text.h"
#include "base/thread.h"
#include "os/procfs.h"

enum { REPLY_BYTES = 32768 };
// The kernel's states of a socket. Its headers for programs lack them.
enum {
	ESTABLISHED = 1,
	SYN_SENT,
	SYN_RECV,
	FIN_WAIT1,
	FIN_WAIT2,
	TIME_WAIT,
	CLOSED,
	CLOSE_WAIT,
	LAST_ACK,
	LISTENING,
	CLOSING
};

// The sockets of one protocol and family, as they were last listed.
struct listing {
	VECTOR(struct inet_diag_msg) sockets;
	struct id_map by_inode; // To an index plus one.
};

struct socket_diag {
	int fd;
	uint64_t namespace_inode;
	struct listing listings[2][2]; // By whether TCP, then by whether IPv6.
	struct nlmsghdr reply[REPLY_BYTES / sizeof(struct nlmsghdr)];
};

struct socket_diag *socket_diag_new(void)
{
	struct socket_diag *diag = NEW(struct socket_diag);

	diag->fd = -1;
	return diag;
}

static void listing_free(struct listing *listing)
{
	vector_free(&listing->sockets);
	id_map_free(&listing->by_inode);
}

static void leave_namespace(struct socket_diag *diag)
{
	descriptor_cleanup(&(int){TAKE_FD(diag->fd)});
	for (size_t i = 0; i < 4; i++)
		listing_free(&diag->listings[i / 2][i % 2]);
}

void socket_diag_free(struct socket_diag *diag)
{
	if (diag)
		leave_namespace(diag);
	free(diag);
}

static int open_netlink(void)
{
	return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

// Runs in a thread of its own, so that no other leaves its namespace. Replaces the namespace's descriptor.
static void *open_netlink_inside(void *context)
{
	int *fd = context;

	*fd = setns(*fd, CLONE_NEWNET) == 0 ? open_netlink() : -1;
	return NULL;
}

bool socket_diag_enter(struct socket_diag *diag, int32_t pid, int32_t tid)
{
	AUTO_CLOSE int namespace = procfs_open(pid, tid, "ns/net");
	struct stat theirs, ours;
	int fd = namespace;
	pthread_t thread;

	if (namespace < 0 || fstat(namespace, &theirs) != 0)
		return false;
	if (theirs.st_ino == diag->namespace_inode)
		return diag->fd >= 0;
	leave_namespace(diag);
	diag->namespace_inode = theirs.st_ino;
	if (stat("/proc/self/ns/net", &ours) == 0 && ours.st_ino == theirs.st_ino)
		diag->fd = open_netlink();
	else if (thread_start(&thread, open_netlink_inside, &fd, NULL) && pthread_join(thread, NULL) == 0)
		diag->fd = fd;
	return diag->fd >= 0;
}

static bool send_request(const struct socket_diag *diag, const void *request, size_t size, uint16_t flags)
{
	struct nlmsghdr header = {.nlmsg_len = NLMSG_LENGTH(size),
				  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
				  .nlmsg_flags = NLM_F_REQUEST | flags};
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)request, size}};

	return sendmsg(diag->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)}, 0) > 0;
}

// The description of one socket, which has at least `reply_size` bytes, or NULL. The kernel has answered by
// the time that the request is sent.
static const void *ask(struct socket_diag *diag, const void *request, size_t size, size_t reply_size)
{
	ssize_t got = send_request(diag, request, size, 0)
			      ? recv(diag->fd, diag->reply, sizeof(diag->reply), 0)
			      : 0;

	if (!NLMSG_OK(diag->reply, got) || diag->reply->nlmsg_type != SOCK_DIAG_BY_FAMILY ||
	    diag->reply->nlmsg_len < NLMSG_LENGTH(reply_size))
		return NULL;
	return NLMSG_DATA(diag->reply);
}

// Copies an attribute of the last answer, which begins with `fixed_size` bytes. Returns how much was copied.
static size_t copy_attribute(const struct socket_diag *diag, size_t fixed_size, uint16_t type, void *out,
			     size_t room)
{
	const struct rtattr *attribute = (const void *)((const char *)diag->reply + NLMSG_SPACE(fixed_size));

	for (int left = (int)diag->reply->nlmsg_len - (int)NLMSG_SPACE(fixed_size); RTA_OK(attribute, left);
	     attribute = RTA_NEXT(attribute, left)) {
		if (attribute->rta_type == type) {
			memcpy(out, RTA_DATA(attribute), MIN(room, RTA_PAYLOAD(attribute)));
			return MIN(room, RTA_PAYLOAD(attribute));
		}
	}
	return 0;
}

static void list_sockets(struct socket_diag *diag, struct inet_diag_req_v2 request, struct listing *listing)
{
	listing_free(listing);
	request.idiag_states = ~(1U << TIME_WAIT | 1U << SYN_RECV); // These belong to no process.
	if (!send_request(diag, &request, sizeof(request), NLM_F_DUMP))
		return;
	for (ssize_t left; (left = recv(diag->fd, diag->reply, sizeof(diag->reply), 0)) > 0;) {
		for (struct nlmsghdr *message = diag->reply; NLMSG_OK(message, left);
		     message = NLMSG_NEXT(message, left)) {
			const struct inet_diag_msg *socket = NLMSG_DATA(message);

			if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY ||
			    message->nlmsg_len < NLMSG_LENGTH(sizeof(*socket)))
				return;
			vector_push(&listing->sockets, *socket);
			id_map_set(&listing->by_inode, socket->idiag_inode, listing->sockets.count);
		}
	}
}

// The side that connected has counted its SYN among the bytes that it sent, and the other has not.
static enum socket_side tcp_side(const struct inet_diag_msg *socket, const struct tcp_info *info)
{
	uint8_t state = socket->idiag_state;
	bool has_sent_fin = state == FIN_WAIT1 || state == FIN_WAIT2 || state == LAST_ACK || state == CLOSING;
	uint64_t in_flight = info->tcpi_unacked ? socket->idiag_wqueue - info->tcpi_notsent_bytes : 0;
	uint64_t surplus = info->tcpi_bytes_acked + in_flight - has_sent_fin -
			   (info->tcpi_bytes_sent - info->tcpi_bytes_retrans);

	return state == SYN_SENT || surplus == 1 ? SIDE_CONNECTED
	       : surplus == 0                    ? SIDE_ACCEPTED
						 : SIDE_UNKNOWN;
}

// These times are how many milliseconds ago, to the nearest jiffy.
static enum last_speaker tcp_last_speaker(const struct tcp_info *info)
{
	enum { PROMPT_ACK_MS = 500 }; // The longest that RFC 1122 lets one be delayed.
	uint32_t sent_ms = info->tcpi_last_data_sent, received_ms = info->tcpi_last_data_recv;

	if (!info->tcpi_bytes_sent)
		return info->tcpi_data_segs_in ? SPOKE_PEER : SPOKE_UNKNOWN;
	if (!info->tcpi_data_segs_in || info->tcpi_unacked || sent_ms < received_ms)
		return SPOKE_THIS_SIDE;
	if (sent_ms > received_ms)
		return SPOKE_PEER;
	return info->tcpi_last_ack_recv < sent_ms && sent_ms - info->tcpi_last_ack_recv < PROMPT_ACK_MS
		       ? SPOKE_THIS_SIDE
		       : SPOKE_UNKNOWN;
}

static bool read_tcp_state(struct socket_diag *diag, struct inet_diag_req_v2 request,
			   struct socket_state *state)
{
	struct tcp_info info = {0};

	request.idiag_ext = 1 << (INET_DIAG_INFO - 1);
	const struct inet_diag_msg *socket = ask(diag, &request, sizeof(request), sizeof(*socket));
	if (!socket || !copy_attribute(diag, sizeof(*socket), INET_DIAG_INFO, &info, sizeof(info)))
		return false;
	state->side = tcp_side(socket, &info);
	state->last_speaker = tcp_last_speaker(&info);
	state->has_sent = info.tcpi_bytes_sent;
	state->wants_output = socket->idiag_state == SYN_SENT;
	state->is_sink = socket->idiag_state == CLOSE_WAIT ||
			 segments_show_a_sink(info.tcpi_data_segs_out, info.tcpi_data_segs_in);
	return state->side != SIDE_UNKNOWN;
}

// Nothing shows whether a program chose its port, except that the kernel chooses from a range.
static enum socket_side udp_side(const struct inet_diag_msg *socket)
{
	int64_t first_ephemeral_port;

	if (socket->id.idiag_dport)
		return SIDE_CONNECTED;
	return procfs_read_sysctl("net/ipv4/ip_local_port_range", &first_ephemeral_port) &&
			       ntohs(socket->id.idiag_sport) < first_ephemeral_port
		       ? SIDE_LISTENER
		       : SIDE_UNKNOWN;
}

static bool read_inet(struct socket_diag *diag, bool is_tcp, bool is_v6, uint64_t inode, bool *may_list,
		      struct socket_state *state)
{
	struct inet_diag_req_v2 request = {.sdiag_family = is_v6 ? AF_INET6 : AF_INET,
					   .sdiag_protocol = is_tcp ? IPPROTO_TCP : IPPROTO_UDP};
	struct listing *listing = &diag->listings[is_tcp][is_v6];

	if (!id_map_get(&listing->by_inode, inode) && TAKE_AS(*may_list, false))
		list_sockets(diag, request, listing);
	uint64_t number = id_map_get(&listing->by_inode, inode);
	if (!number)
		return false;

	const struct inet_diag_msg *socket = &listing->sockets.items[number - 1];
	request.id = socket->id;
	*state = (struct socket_state){.side = is_tcp ? SIDE_LISTENER : udp_side(socket),
				       .has_sent = true,
				       .family = request.sdiag_family};
	if (is_tcp && socket->idiag_state != LISTENING && !read_tcp_state(diag, request, state))
		return false;
	bool is_own = state->side != SIDE_CONNECTED;
	state->port = ntohs(is_own ? socket->id.idiag_sport : socket->id.idiag_dport);
	memcpy(state->address, is_own ? socket->id.idiag_src : socket->id.idiag_dst, sizeof(state->address));
	return state->side != SIDE_UNKNOWN;
}

// Fills in the path and the peer, and returns the socket's type, or 0.
static int ask_unix(struct socket_diag *diag, uint64_t inode, struct socket_reading *reading)
{
	struct unix_diag_req request = {.sdiag_family = AF_UNIX,
					.udiag_ino = (uint32_t)inode,
					.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
					.udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
	const struct unix_diag_msg *socket = ask(diag, &request, sizeof(request), sizeof(*socket));
	uint32_t peer = 0;

	if (!socket)
		return 0;
	reading->path_size =
		copy_attribute(diag, sizeof(*socket), UNIX_DIAG_NAME, reading->path, sizeof(reading->path));
	// A peer that has yet to be accepted has no inode.
	bool has_peer = copy_attribute(diag, sizeof(*socket), UNIX_DIAG_PEER, &peer, sizeof(peer));
	reading->state.side = !has_peer && reading->path_size ? SIDE_LISTENER : SIDE_UNKNOWN;
	reading->peer_inode = peer;
	return socket->udiag_type;
}

// An accepted socket shares its listener's address, and its peer seldom has one.
static bool read_unix(struct socket_diag *diag, uint64_t inode, struct socket_reading *reading)
{
	struct socket_reading peer = {0};
	int type = ask_unix(diag, inode, reading);

	reading->state.family = AF_UNIX;
	reading->state.has_sent = true;
	if (!reading->peer_inode || !ask_unix(diag, reading->peer_inode, &peer))
		return type;
	if (!peer.path_size) {
		reading->state.side = reading->path_size ? SIDE_ACCEPTED : SIDE_PAIRED;
	} else if (!reading->path_size || type == SOCK_DGRAM) {
		reading->state.side = SIDE_CONNECTED;
		reading->path_size = peer.path_size;
		memcpy(reading->path, peer.path, sizeof(peer.path));
	}
	return true;
}

bool socket_diag_read(struct socket_diag *diag, const char *link, uint64_t inode, bool *may_list,
		      struct socket_reading *reading)
{
	char protocol[32] = ""; // As "TCPv6" or "UNIX-STREAM".

	*reading = (struct socket_reading){0};
	if (getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
		return false;
	if (starts_with(protocol, "UNIX"))
		return read_unix(diag, inode, reading);
	return (starts_with(protocol, "TCP") || starts_with(protocol, "UDP")) &&
	       read_inet(diag, protocol[0] == 'T', strstr(protocol, "v6"), inode, may_list, &reading->state);
}
