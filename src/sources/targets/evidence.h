// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The evidence about a wait's target that the BPF programs and the procfs reader both gather, and the rule by
// which both choose one descriptor from a poll's set.
#pragma once

#ifndef __bpf__
#include <stdbool.h>
#include <stdint.h>
#endif

// What a system call can wait for.
enum call_wait {
	CALL_WAITS_FOR_NO_DESCRIPTOR,
	CALL_WAITS_TO_READ, // On its first argument. Also fsync, ioctl and any other call on one descriptor.
	CALL_WAITS_TO_WRITE,
	CALL_WAITS_IN_FLOCK,
	CALL_WAITS_IN_FCNTL,
	CALL_WAITS_IN_SENDFILE, // To write to its first argument, or to read from its second.
	CALL_WAITS_IN_POLL,
	CALL_WAITS_IN_SELECT,
	CALL_WAITS_IN_EPOLL,
};

// F_SETLKW, F_SETLKW64 of 32-bit programs, and F_OFD_SETLKW.
static inline bool is_waiting_lock_command(uint32_t command)
{
	return command == 7 || command == 14 || command == 38;
}

enum socket_side {
	SIDE_UNKNOWN,
	SIDE_LISTENER, // Or a datagram socket that is bound and not connected.
	SIDE_ACCEPTED,
	SIDE_CONNECTED,
	SIDE_PAIRED, // By socketpair(). It has no address, and is treated as a pipe.
};

enum last_speaker { SPOKE_UNKNOWN, SPOKE_THIS_SIDE, SPOKE_PEER };

struct socket_state {
	uint8_t side;         // enum socket_side
	uint8_t last_speaker; // enum last_speaker, apart from any input that has just come.
	bool has_sent;        // Or might have: only TCP keeps count.
	bool has_input;       // Data or a connection has come, and has not been taken.
	bool wants_output;    // The wait is for room to write, or for the connection to be made.
	bool is_sink;         // Its peer hardly ever answers, as a log collector does not.
	uint16_t family;
	// A listener's and an accepted socket's own address, and any other's peer's.
	uint16_t port;
	uint8_t address[16];
};

// A request is answered by at least one segment, and seldom takes more than a few itself. A larger one is
// still seen as a dependency when its reply ends the wait.
static inline bool segments_show_a_sink(uint32_t sent, uint32_t received)
{
	return sent / 4 > received;
}

// Of all the descriptors that an event loop watches, the highest says what the loop was waiting for.
enum poll_rank {
	RANK_NONE,
	RANK_QUIET_CLIENT,
	RANK_QUIET_LISTENER,
	RANK_UNCERTAIN, // A request may be outstanding. The wait gets no target, as it may not be for work.
	RANK_ENDED_THE_WAIT,
	RANK_SLOW_CLIENT,
	RANK_OUTSTANDING, // A request that this side made has had no reply yet.
	RANK_REPLIED,
};

static inline enum poll_rank socket_rank(const struct socket_state *socket)
{
	if (socket->side == SIDE_CONNECTED && socket->has_input && socket->has_sent)
		return RANK_REPLIED;
	if (socket->side == SIDE_CONNECTED &&
	    (socket->wants_output || (socket->last_speaker == SPOKE_THIS_SIDE && !socket->is_sink)))
		return RANK_OUTSTANDING;
	if (socket->side == SIDE_ACCEPTED && socket->wants_output && socket->has_sent)
		return RANK_SLOW_CLIENT;
	if (socket->has_input)
		return RANK_ENDED_THE_WAIT;
	if (socket->side == SIDE_CONNECTED && socket->has_sent && socket->last_speaker == SPOKE_UNKNOWN)
		return RANK_UNCERTAIN;
	if (socket->side == SIDE_LISTENER)
		return RANK_QUIET_LISTENER;
	return socket->side == SIDE_ACCEPTED ? RANK_QUIET_CLIENT : RANK_NONE;
}

// How many of a poll's descriptors are looked at. Each takes about 0.3 us in BPF, and 15 us through procfs.
enum { POLLED_DESCRIPTORS_MAX = 128 };
