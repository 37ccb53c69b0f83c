// Asks the kernel about other processes' sockets, as ss(8) does. This needs no rights, and does not touch
// them.
#pragma once

#include "base/cleanup.h"
#include "sources/targets/evidence.h"

enum { UNIX_PATH_BYTES = 108 };

struct socket_reading {
	struct socket_state state; // Without `wants_output`, unless it is connecting.
	char path[UNIX_PATH_BYTES];
	size_t path_size;
	uint64_t peer_inode; // Of a Unix socket.
};

struct socket_diag *socket_diag_new(void);
void socket_diag_free(struct socket_diag *diag);
DEFINE_AUTO(socket_diag)

// Turns to the thread's network namespace. False if that is not dwell's own, and dwell may not enter it.
bool socket_diag_enter(struct socket_diag *diag, int32_t pid, int32_t tid);
// `link` is the descriptor's in /proc. The kernel finds a TCP or UDP socket only by its addresses, so for a
// new one it must list them all. `*may_list` allows that, and is cleared once it has been done.
bool socket_diag_read(struct socket_diag *diag, const char *link, uint64_t inode, bool *may_list,
		      struct socket_reading *reading);
