// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads where a socket stands in its exchange. The kernel keeps all that this needs, so no send or receive
// has to be watched.
#pragma once

#include "sources/bpf/program/kernel_io.h"
#include "sources/bpf/program/state.h"

#include <bpf/bpf_endian.h>

// Beside POLLIN and POLLOUT in what a wait wants of a descriptor: its state can have ended the wait. That is
// not so of those in an epoll set that are not on its ready list.
enum { MAY_HAVE_ENDED_WAIT = 1 << 8 };

// Times are in jiffies, which a request and the reply before it often share. The sequence number that came
// with the last acknowledgement then shows whether any data has followed that.
INLINE enum last_speaker tcp_last_speaker(uint64_t sk)
{
	// More than a delayed acknowledgement's 40 ms and less than a keep-alive's second, at 100 to 1000 Hz.
	enum { PROMPT_ACK_JIFFIES = 64 };
	uint32_t sent = READ(struct tcp_sock, sk, lsndtime);
	int32_t lead = (int32_t)(sent - READ(struct inet_connection_sock, sk, icsk_ack.lrcvtime));
	bool has_received = READ(struct tcp_sock, sk, data_segs_in);

	if (!READ(struct tcp_sock, sk, bytes_sent))
		return has_received ? SPOKE_PEER : SPOKE_UNKNOWN;
	if (!has_received || lead > 0 ||
	    READ(struct tcp_sock, sk, snd_una) != READ(struct tcp_sock, sk, write_seq))
		return SPOKE_THIS_SIDE;
	if (lead < 0)
		return SPOKE_PEER;
	// The peer's FIN takes a sequence number too, and an answer to a keep-alive is an acknowledgement.
	if (READ(struct tcp_sock, sk, snd_wl1) != READ(struct tcp_sock, sk, rcv_nxt))
		return READ(struct sock, sk, sk_shutdown) & RCV_SHUTDOWN ? SPOKE_UNKNOWN : SPOKE_PEER;
	return READ(struct tcp_sock, sk, rcv_tstamp) - sent < PROMPT_ACK_JIFFIES ? SPOKE_THIS_SIDE
										 : SPOKE_UNKNOWN;
}

// An accepted socket inherits its listener's backlog. Where that is 0, it differs in not having counted a
// SYN among its bytes, and in having a port that connect() did not choose.
INLINE bool tcp_was_accepted(uint64_t sk)
{
	if (READ(struct sock, sk, sk_max_ack_backlog))
		return true;
	uint32_t in_flight = READ(struct tcp_sock, sk, snd_nxt) - READ(struct tcp_sock, sk, snd_una);
	return READ(struct inet_connection_sock, sk, icsk_bind_hash, fastreuse) >= 0 &&
	       READ(struct tcp_sock, sk, bytes_acked) + in_flight ==
		       READ(struct tcp_sock, sk, bytes_sent) - READ(struct tcp_sock, sk, bytes_retrans);
}

__noinline int read_tcp_socket(uint64_t sk, struct socket_state *socket)
{
	uint8_t state = READ(struct sock_common, sk, skc_state);

	if (!socket)
		return 0;
	if (state == TCP_LISTEN) {
		socket->side = SIDE_LISTENER;
		socket->has_input = READ(struct sock, sk, sk_ack_backlog);
		return 0;
	}
	uint32_t fin = READ(struct sock, sk, sk_shutdown) & RCV_SHUTDOWN;
	socket->side = tcp_was_accepted(sk) ? SIDE_ACCEPTED : SIDE_CONNECTED;
	socket->has_sent = READ(struct tcp_sock, sk, bytes_sent);
	socket->has_input = READ(struct tcp_sock, sk, rcv_nxt) - READ(struct tcp_sock, sk, copied_seq) > fin;
	socket->last_speaker = tcp_last_speaker(sk);
	socket->is_sink = fin || segments_show_a_sink(READ(struct tcp_sock, sk, data_segs_out),
						      READ(struct tcp_sock, sk, data_segs_in));
	socket->wants_output = state == TCP_SYN_SENT;
	return 0;
}

// An accepted socket shares its listener's address, and its peer seldom has one.
INLINE enum socket_side unix_side(uint64_t sk)
{
	uint64_t peer = (uint64_t)READ(struct unix_sock, sk, peer);
	bool is_named = READ(struct unix_sock, sk, addr);

	if (!peer)
		return is_named ? SIDE_LISTENER : SIDE_UNKNOWN;
	if (!READ(struct unix_sock, peer, addr))
		return is_named ? SIDE_ACCEPTED : SIDE_PAIRED;
	return is_named && READ(struct sock, sk, sk_type) != SOCK_DGRAM ? SIDE_UNKNOWN : SIDE_CONNECTED;
}

INLINE enum socket_side udp_side(uint64_t sk)
{
	bool is_bound = BPF_CORE_READ_BITFIELD_PROBED((struct sock *)sk, sk_userlocks) &
			(SOCK_BINDADDR_LOCK | SOCK_BINDPORT_LOCK);

	return is_bound && !READ(struct sock_common, sk, skc_dport) ? SIDE_LISTENER : SIDE_CONNECTED;
}

// Fills in all but the address. False for a socket of another kind than TCP, UDP and Unix.
__noinline int read_socket(uint64_t sk, uint32_t wants, struct socket_state *socket)
{
	uint16_t family = READ(struct sock_common, sk, skc_family),
		 protocol = READ(struct sock, sk, sk_protocol);
	bool is_inet = family == AF_INET || family == AF_INET6;

	if (!socket)
		return false;
	__builtin_memset(socket, 0, sizeof(*socket));
	socket->family = family;
	if (is_inet && protocol == IPPROTO_TCP) {
		read_tcp_socket(sk, socket);
	} else if (family == AF_UNIX || (is_inet && protocol == IPPROTO_UDP)) {
		socket->side = is_inet ? udp_side(sk) : unix_side(sk);
		socket->has_sent = true;
		socket->has_input = READ(struct sock, sk, sk_receive_queue.qlen);
	} else {
		return false;
	}
	// Edge-triggered loops always ask for both directions.
	bool asks_for_room = (wants & POLLOUT) && (wants & (POLLIN | MAY_HAVE_ENDED_WAIT)) != POLLIN;
	socket->has_input &= (wants & (POLLIN | MAY_HAVE_ENDED_WAIT)) == (POLLIN | MAY_HAVE_ENDED_WAIT);
	socket->wants_output |=
		asks_for_room && !socket->has_input && !(READ(struct sock, sk, sk_shutdown) & RCV_SHUTDOWN);
	return true;
}

// A UDP client that did not connect has no peer but the sender of the datagram that woke it.
INLINE void read_datagram_sender(uint64_t sk, struct socket_state *socket)
{
	enum { IPV4_SOURCE_OFFSET = 12, IPV6_SOURCE_OFFSET = 8 };
	struct sk_buff *packet = READ(struct sock, sk, sk_receive_queue.next);
	uint8_t *head = BPF_CORE_READ(packet, head), *network = head + BPF_CORE_READ(packet, network_header);

	if ((uint8_t)kernel_word((uint64_t)network) >> 4 == 6) {
		bpf_probe_read_kernel(socket->address, 16, network + IPV6_SOURCE_OFFSET);
	} else {
		bpf_probe_read_kernel(socket->address, 4, network + IPV4_SOURCE_OFFSET);
		socket->family = AF_INET;
	}
	socket->port =
		bpf_ntohs((uint16_t)kernel_word((uint64_t)head + BPF_CORE_READ(packet, transport_header)));
}

INLINE void read_unix_address(uint64_t sk, struct found_target *target)
{
	struct unix_address *address = READ(struct unix_sock, sk, addr);
	uint32_t size = BPF_CORE_READ(address, len) - sizeof(uint16_t); // Less the family.

	if (address && size <= sizeof(struct sockaddr_un) &&
	    !bpf_probe_read_kernel(target->text, sizeof(struct sockaddr_un),
				   (void *)(MEMBER(struct unix_address, address, name) + sizeof(uint16_t))))
		target->text_size = size;
}

INLINE void read_inet_address(uint64_t sk, bool is_own, struct socket_state *socket)
{
	if (socket->family == AF_INET)
		bpf_probe_read_kernel(socket->address, 4,
				      (void *)(is_own ? MEMBER(struct sock_common, sk, skc_rcv_saddr)
						      : MEMBER(struct sock_common, sk, skc_daddr)));
	else if (bpf_core_field_exists(((struct sock_common *)0)->skc_v6_daddr))
		bpf_probe_read_kernel(socket->address, 16,
				      (void *)(is_own ? MEMBER(struct sock_common, sk, skc_v6_rcv_saddr)
						      : MEMBER(struct sock_common, sk, skc_v6_daddr)));
}

// Clients' ports differ with each connection, so an accepted socket goes by its own address.
__noinline int read_socket_address(uint64_t sk, struct found_target *target)
{
	if (!target)
		return 0;
	struct socket_state *socket = &target->socket;
	bool is_own = socket->side != SIDE_CONNECTED;

	if (socket->family == AF_UNIX) {
		read_unix_address(is_own ? sk : (uint64_t)READ(struct unix_sock, sk, peer), target);
		return 0;
	}
	socket->port = is_own ? READ(struct sock_common, sk, skc_num)
			      : bpf_ntohs(READ(struct sock_common, sk, skc_dport));
	if (!socket->port && socket->has_input)
		read_datagram_sender(sk, socket);
	else
		read_inet_address(sk, is_own, socket);
	return 0;
}

INLINE uint64_t file_of_descriptor(uint64_t task, uint32_t fd)
{
	struct fdtable *table = READ(struct task_struct, task, files, fdt);

	return fd < BPF_CORE_READ(table, max_fds) ? kernel_word((uint64_t)(BPF_CORE_READ(table, fd) + fd))
						  : 0;
}

INLINE uint64_t private_data(uint64_t file)
{
	return (uint64_t)READ(struct file, file, private_data);
}

INLINE uint64_t sock_of(uint64_t file)
{
	return (uint64_t)READ(struct socket, private_data(file), sk);
}
