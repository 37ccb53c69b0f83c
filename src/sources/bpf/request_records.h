// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the programs that time requests share with their reader.
#pragma once

#include "sources/bpf/records.h"

enum { UNIX_PATH_BYTES = 112 }; // The 108 of a sockaddr_un, in whole words.

// A listener's or a peer's address. Records refer to it by a hash, which is never 0.
struct endpoint {
	struct socket_state socket;
	uint32_t path_size;
	uint64_t path[UNIX_PATH_BYTES / sizeof(uint64_t)];
};

// An exchange on a socket that this side connected.
struct upstream_call {
	uint64_t endpoint; // 0 for none.
	uint64_t sent_ns, read_ns;
	uint64_t unread_jiffies; // How long the reply had been there when it was read.
};

struct request_record {
	uint64_t start_ns, end_ns;
	uint64_t runnable_ns, blocked_ns; // Of the first thread, if it is the last too.
	uint64_t endpoint;                // 0 for a call of the function.
	struct upstream_call call;
	int32_t pid, tid, last_tid;
	uint32_t flags; // enum request_flag
};

struct request_tallies {
	uint64_t dropped;   // The ring or a table was full.
	uint64_t abandoned; // Calls of the function that were left without returning.
	uint64_t unseen;    // Calls that returned to a place without a probe.
};

enum {
	CALL_SITES_MAX = 64,
	AFTER_CALL_BYTES_MAX = 64, // From a return address to its probe.
};
enum call_site_standing { CALL_SITE_NEW, CALL_SITE_PROBED, CALL_SITE_UNFIT };

// Within one binary, this is the same in every process, wherever the binary was loaded.
struct call_site {
	uint64_t entry_in_page, distance; // Of the entry's probe, and from there to the return address.
};

struct call_site_state {
	uint64_t return_address;
	int32_t pid;       // The first that called from there, whose address that is.
	uint32_t standing; // enum call_site_standing
};

// See caller_probes.h.
struct caller_controls {
	uint32_t callers_seen; // Grows with each new call site.
	uint32_t returns_are_unprobed;
};

// When a sweep takes a reply to be complete.
struct request_sweep {
	uint64_t quiet_ns;
	uint64_t is_last; // Requests without any reply are reported too.
};

// A function probe's attach cookie: this bit, and how far SP is below its value at the function's entry.
// Its upper half is probe_site.link_slot_bytes.
enum { PROBE_IN_GOROUTINE = 1 << 30, PROBE_LINK_SLOT_SHIFT = 32 };
