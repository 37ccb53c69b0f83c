// Parses the text of procfs files. Nothing here does I/O, and any text is safe to pass.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

enum {
	PROCFS_NAME_BYTES = 64, // Kernel threads have longer names than the usual 15 bytes.
	PROCFS_HIDDEN_ADDRESS = 1,
	SYSCALL_ARGUMENTS = 6,
};

typedef VECTOR(int32_t) pid_list;

struct procfs_map {
	uint64_t start, end, file_offset;
	uint64_t device, inode; // `device` is as makedev() gives it.
	bool writable, executable;
	const char *path; // Points into the text. "" for anonymous memory; may end in " (deleted)".
};

struct procfs_stat {
	char name[PROCFS_NAME_BYTES];
	char state; // R, S, D, T, t, Z, I and so on.
	bool kernel_thread;
	bool kernel_worker; // One that io_uring or vhost has added to a process. It runs no user code.
	bool is_exiting;    // From the start of its exit, which can take long.
	int32_t parent_pid;
	bool awaits_exec; // It was forked, and still runs its parent's program.
	uint64_t faults, mapped_bytes;
	// Both change at an exec. `code_start` is 0 in mid-exec or without memory, and hidden if it may not
	// be read.
	uint64_t code_start, stack_start;
	uint64_t start_ticks; // Since boot. With the ID, it identifies a thread.
};

static inline bool procfs_has_exited(const struct procfs_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

struct procfs_status {
	int32_t pid;       // Of the thread's process.
	int32_t inner_tid; // The thread's ID as its own PID namespace sees it.
	uint32_t real_uid, effective_uid;
	uint64_t capabilities;     // The effective ones.
	uint64_t waits;            // How often it has left a CPU by blocking.
	uint64_t descriptor_slots; // The size of its table of descriptors, which never shrinks.
};

// `running_ns` lags by up to a scheduler tick while the thread is on a CPU, and `runnable_ns` grows only
// as it gets one. So both are exact while it is blocked.
struct procfs_schedstat {
	uint64_t running_ns, runnable_ns;
	uint64_t arrivals; // How often it was put on a CPU.
};

struct procfs_syscall {
	bool running;   // Or runnable. Nothing else is known then.
	int64_t number; // Negative outside a call, as in a page fault.
	uint64_t arguments[SYSCALL_ARGUMENTS];
	uint64_t sp, ip; // 0 for a thread without a user side.
};

// Reads the next mapping and advances `*text`, which it alters. False at the end.
bool procfs_next_map(char **text, struct procfs_map *map);
bool procfs_parse_stat(const char *text, struct procfs_stat *stat);
bool procfs_parse_status(const char *text, struct procfs_status *status);
bool procfs_parse_schedstat(const char *text, struct procfs_schedstat *schedstat);
bool procfs_parse_syscall(const char *text, struct procfs_syscall *syscall);
// Cuts a `stack` or `wchan` file into function names, leaf first, and returns how many.
size_t procfs_parse_kernel_stack(char *text, const char **names, size_t capacity);
// Appends the IDs of a `children` or `cgroup.procs` file.
void procfs_parse_ids(const char *text, pid_list *ids);
