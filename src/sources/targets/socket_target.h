// Names a socket and gives its role, from its state.
#pragma once

#include "model/event.h"
#include "sources/targets/evidence.h"

enum { TARGET_NAME_BYTES = 1024 };

// Writes the target's name to `name`. `path` has the bytes of a Unix socket's address, which may hold NULs.
struct raw_target socket_target(const struct socket_state *socket, const char *path, size_t path_size,
				char name[TARGET_NAME_BYTES]);
