// Lists the descriptors that a thread in poll(), select() or epoll_wait() is watching.
#pragma once

#include <poll.h>

#include "sources/syscall.h"

// Returns how many of the first POLLED_DESCRIPTORS_MAX could be read. The call must be in progress.
size_t polled_descriptors_read(const struct syscall_invocation *call, struct pollfd *set);
