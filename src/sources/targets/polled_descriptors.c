// Reads a poll's set from the thread's memory, and an epoll's from its fdinfo.
#include "sources/targets/polled_descriptors.h"

#include <stdio.h>
#include <sys/select.h>

#include "base/number.h"
#include "os/procfs.h"

static size_t read_poll_set(const struct syscall_invocation *call, struct pollfd *set)
{
	size_t count = MIN((uint32_t)call->arguments[1], POLLED_DESCRIPTORS_MAX);

	// A restarted call may have been a sleep, with other arguments.
	if (!strcmp(syscall_name(call->number, call->architecture), "restart_syscall"))
		return 0;
	return procfs_read_memory(call->tid, call->arguments[0], set, count * sizeof(*set)) / sizeof(*set);
}

static size_t read_select_sets(const struct syscall_invocation *call, struct pollfd *set)
{
	uint8_t readers[FD_SETSIZE / 8] = {0}, writers[FD_SETSIZE / 8] = {0};
	int limit = (int)MIN((uint32_t)call->arguments[0], FD_SETSIZE);
	size_t count = 0;

	procfs_read_memory(call->tid, call->arguments[1], readers, howmany(limit, 8));
	procfs_read_memory(call->tid, call->arguments[2], writers, howmany(limit, 8));
	for (int fd = 0; fd < limit && count < POLLED_DESCRIPTORS_MAX; fd++)
		if (isset(readers, fd) || isset(writers, fd))
			set[count++] = (struct pollfd){.fd = fd,
						       .events = (isset(readers, fd) ? POLLIN : 0) |
								 (isset(writers, fd) ? POLLOUT : 0)};
	return count;
}

// However little of an epoll's fdinfo is read, the kernel prints the whole set while it holds the lock that
// epoll_wait() needs to return. That stalled a loop of 19,000 descriptors for 8 to 21 ms each time.
static bool may_have_large_epoll_set(const struct syscall_invocation *call)
{
	enum { DESCRIPTOR_SLOTS_MAX = 1024 }; // So many take under half a millisecond.
	struct procfs_status status;

	return !procfs_read_status(call->pid, call->tid, &status) ||
	       status.descriptor_slots > DESCRIPTOR_SLOTS_MAX;
}

// A line is as "tfd:        5 events:       19 data: ...".
static size_t read_epoll_set(const struct syscall_invocation *call, struct pollfd *set)
{
	enum { LINE_BYTES = 96 };
	char name[32], text[POLLED_DESCRIPTORS_MAX * LINE_BYTES];
	size_t count = 0;

	snprintf(name, sizeof(name), "fdinfo/%d", (int)call->arguments[0]);
	if (may_have_large_epoll_set(call) || !procfs_read(call->pid, call->tid, name, text, sizeof(text)))
		return 0;
	for (char *line = text, *events; count < POLLED_DESCRIPTORS_MAX && (line = strstr(line, "\ntfd:")) &&
					 (events = strstr(line, "events:"));
	     line = events) {
		short wants = (short)(strtoul(events + strlen("events:"), NULL, 16) & (POLLIN | POLLOUT));

		// With EPOLLONESHOT an item stays in the set after its event, and wants nothing.
		if (wants)
			set[count++] = (struct pollfd){.fd = (int)strtol(line + strlen("\ntfd:"), NULL, 10),
						       .events = wants};
	}
	return count;
}

size_t polled_descriptors_read(const struct syscall_invocation *call, struct pollfd *set)
{
	switch (syscall_waits_for(call->number, call->architecture)) {
	case CALL_WAITS_IN_POLL:
		return read_poll_set(call, set);
	case CALL_WAITS_IN_SELECT:
		return read_select_sets(call, set);
	case CALL_WAITS_IN_EPOLL:
		return read_epoll_set(call, set);
	default:
		return 0;
	}
}
