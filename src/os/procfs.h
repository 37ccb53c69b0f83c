// Reads processes and threads from /proc. A function that fails leaves the reason in errno.
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "os/procfs_parse.h"

// Whether /proc is mounted, and numbers processes as dwell's own PID namespace does.
bool procfs_is_own(void);

// Whether the last failure was for a thread that is gone, and not for want of rights or descriptors.
bool procfs_found_nothing(void);

// Opens /proc/PID/task/TID/NAME, or returns -1.
int procfs_open(int32_t pid, int32_t tid, const char *name);
// Reads an open file afresh from its start, as a string of fewer than `size` bytes.
bool procfs_reread(int fd, char *text, size_t size);
bool procfs_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size);
// The target of a link such as "exe" or "fd/3".
bool procfs_read_link(int32_t pid, int32_t tid, const char *name, char *text, size_t size);

struct procfs_descriptor {
	char path[64];     // Of its link.
	struct statx file; // With the type, the inode and the number of links.
};

// From the kernel's cache alone: the thread may be waiting for a file server that does not answer.
bool procfs_stat_descriptor(int32_t pid, int32_t tid, int fd, struct procfs_descriptor *descriptor);

bool procfs_read_stat(int32_t pid, int32_t tid, struct procfs_stat *stat);
bool procfs_read_status(int32_t pid, int32_t tid, struct procfs_status *status);
bool procfs_read_schedstat(int32_t pid, int32_t tid, struct procfs_schedstat *schedstat);
bool procfs_read_syscall(int32_t pid, int32_t tid, struct procfs_syscall *syscall);
// Whether the thread is exiting or gone. The kernel refuses such a thread's files as it does those of another
// user.
bool procfs_is_exiting(int32_t pid, int32_t tid);
// Whether the process has a thread that has not exited.
bool procfs_is_alive(int32_t pid);
// New text for procfs_next_map(), through another thread if the leader has exited. NULL on failure.
char *procfs_read_maps(int32_t pid);
// Copies from a thread's memory without stopping it, and returns how many bytes could be read.
size_t procfs_read_memory(int32_t tid, uint64_t address, void *bytes, size_t size);

// Each of these appends to the list.
bool procfs_list_processes(pid_list *pids);
bool procfs_list_threads(int32_t pid, pid_list *tids); // The leader comes first.
bool procfs_list_children(int32_t pid, int32_t tid, pid_list *pids);

// `name` is a path under /proc/sys, as "kernel/yama/ptrace_scope".
bool procfs_read_sysctl(const char *name, int64_t *value);

// Whether this user may read the process's registers and memory. If not, says why and what would allow it.
bool procfs_check_access(int32_t pid, struct error *err);
