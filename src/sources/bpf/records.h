// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the BPF programs and their reader share: the settings, and the records of the ring and the sweep.
#pragma once

#ifndef __bpf__
#include <stdbool.h>
#include <stdint.h>
#endif

#include "sources/bpf/arch/saved_registers.h"
#include "sources/targets/evidence.h"

enum {
	RECORD_PAGE_BYTES = 4096,
	RECORD_KERNEL_FRAMES = 127,
	RECORD_NAME_BYTES = 16,
	RECORD_STRING_BYTES = 256,
	RECORD_COMMAND_BYTES = 4096,
	RECORD_SYSCALLS = 1024,
	RECORD_COUNTERS = 64,
};

// As enum thread_state.
enum { RUNNING, RUNNABLE, BLOCKED, MEASURED_STATES };

enum follow { FOLLOW_COMMAND, FOLLOW_PROCESSES, FOLLOW_ALL, FOLLOW_CGROUP };

// Fixed before loading, so that the verifier drops the code that they switch off.
struct settings {
	uint64_t pid_namespace; // Its inode.
	uint64_t cgroup_id;
	uint32_t cgroup_hierarchy; // 0 for version 2.
	uint64_t ring_bytes;
	uint64_t syscall_threshold_ns;
	uint64_t tick_ns; // The period of the scheduler's timer.
	int32_t own_pid, command_pid;
	uint32_t follow; // enum follow
	bool user_stacks, kernel_stacks, defer, syscalls, syscalls_only;
	bool wakers;
	bool wake_hook; // Without it, the time of a wake-up is worked out from the scheduler's own counters.
};

enum sweep_kind { SWEEP_FIRST, SWEEP_ROUTINE, SWEEP_CUT, SWEEP_LAST, SWEEP_TOTALS };

// What the reader changes while the programs run.
struct controls {
	uint64_t wait_threshold_ns;
	bool stopped;
	uint32_t sweep;                // enum sweep_kind
	uint32_t eager_procfs_samples; // How many more young waits this sweep may read.
	uint64_t start_ns;
	uint64_t drained_ns; // When the reader last read from the ring.
};

struct tallies {
	uint64_t threads; // Followed now.
	uint64_t dropped_records;
	uint64_t missed_threads; // The kernel had no memory for their state.
	uint64_t thinnings;      // Grows while a filling ring makes the programs take fewer stacks.
};

struct syscall_rule {
	bool wanted, is_exec;
	int8_t strings[2], descriptor; // As struct syscall_shape.
};

enum record_type {
	RECORD_PAGE,
	RECORD_TASK_STACK,  // A page_record without bytes: the part in use of a suspended goroutine's stack.
	RECORD_INTERPRETED, // These two are in interpreter_records.h.
	RECORD_CODE,
	RECORD_BIRTH,
	RECORD_DEATH,
	RECORD_SAMPLE,
	RECORD_WAKE,
	RECORD_WAIT,
	RECORD_USER_STACK,
	RECORD_SYSCALL,
	RECORD_EXEC_BEGUN, // A struct syscall_record, taken while the old program is still there.
	RECORD_EXEC_DONE,
	RECORD_COMMAND,
	RECORD_TARGET,
	RECORD_SWEPT,
	RECORD_SWEPT_SLEEPER,
};

struct record_head {
	uint32_t type, cpu;
	int32_t pid, tid; // 0 for a thread that is not followed.
	uint64_t time_ns;
	uint64_t born_ns; // Tells apart the threads that had one ID.
};

// Part of a stack copy. Its pages come before the record that has the same TID and time.
struct page_record {
	uint32_t type;
	int32_t tid;
	uint64_t time_ns, address, size;
	uint8_t bytes[];
};

enum user_side { USER_ABSENT, USER_NONEXISTENT, USER_COPIED, USER_CUT, USER_DEFERRED };

// The kernel's frames follow the record that holds this.
struct capture {
	uint32_t user; // enum user_side
	uint32_t kernel_count;
	uint64_t cookie;
	struct saved_registers registers;
};

struct part {
	uint64_t start_ns, end_ns, weight_ns;
	uint32_t count, exact;
};

struct process_name {
	int32_t pid; // 0 for one that the reader's PID namespace does not show.
	char name[RECORD_NAME_BYTES];
};

enum found_kind {
	FOUND_NOTHING,
	FOUND_FILE,
	FOUND_SOCKET,
	FOUND_PIPE,
	FOUND_FILE_LOCK,
	FOUND_QUOTA,
	FOUND_BUSY_CPU,
	FOUND_IDLE_CPU
};

// What a thread waits for.
struct found_target {
	uint32_t kind; // enum found_kind
	uint32_t text_size;
	bool is_cut;               // The path has more folders than `text` has room for.
	struct process_name other; // At a pipe's other end, or holding a lock.
	struct socket_state socket;
	// A Unix socket's address, or the names in a file's or cgroup's path, leaf first and each with a NUL.
	// A name begins in the first half.
	char text[2 * RECORD_STRING_BYTES];
};

struct target_record {
	struct record_head head;
	struct found_target target;
};

// What kept a thread from its CPU, other than a quota.
struct cpu_holder {
	uint32_t kind; // enum found_kind
	struct process_name process;
};

struct stack_record {
	struct record_head head;
	struct capture capture;
	union {
		struct {
			uint64_t counter, period, running_ns;
		} sample;
		struct {
			int32_t woken_tid;
			char waker_name[RECORD_NAME_BYTES];
		} wake;
		struct {
			struct part blocked, runnable;
			struct cpu_holder ahead;
		} wait;
	};
};

// The system call that a thread is in.
struct syscall_entry {
	uint64_t time_ns;                 // 0 outside one.
	uint64_t runnable_ns, blocked_ns; // The thread's totals then.
	int32_t number;                   // -1 for a call that began before the recording.
};

struct syscall_record {
	struct stack_record stack;
	struct syscall_entry entry;
	uint64_t runnable_ns, blocked_ns;
	uint64_t descriptor_inode;
	char descriptor_name[RECORD_STRING_BYTES];
	char strings[2][RECORD_STRING_BYTES];
	bool has_string[2];
};

// An exec has succeeded.
struct exec_record {
	struct record_head head;
	uint64_t began_ns, runnable_ns, blocked_ns;
	// The kernel's own copy. After a fork, the program's may be on a page that is not mapped yet.
	char path[RECORD_STRING_BYTES];
};

// A process's arguments, as command_line_format() takes them.
struct command_record {
	struct record_head head;
	uint32_t size;
	bool is_cut;
	char bytes[RECORD_COMMAND_BYTES];
};

// The three totals add up to the time from `born_ns` to `since_ns`.
struct thread_record {
	struct record_head head;
	uint64_t since_ns, state_ns[MEASURED_STATES];
	uint64_t dropped_ns[MEASURED_STATES]; // The part of each whose records found no room.
	uint32_t state;
	int32_t parent_pid, parent_tid;
	bool forked;
	char name[RECORD_NAME_BYTES];
	struct syscall_entry call;
};

// A swept thread with its registers.
struct sleeper_record {
	struct thread_record thread;
	struct capture capture;
	bool is_starved; // It was read while it waited for a CPU.
	struct found_target target;
};
