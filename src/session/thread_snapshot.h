// What every thread of some processes is doing now, and which of them wait for each other.
#pragma once

#include "model/profile.h"
#include "session/recording.h"
#include "sources/lock_owner.h"

struct snapshot_thread {
	int32_t pid, tid, inner_tid;
	string_id name, command;
	char state;     // The kernel's letter.
	stack_id stack; // 0 for a running thread that was not sampled.
	uint64_t arrivals;

	struct wait_cause cause;
	string_id arguments;
	target_id target;
	frame_id lock; // Named, if it is a global.
	struct lock_owner owner;
	uint32_t holder;   // An index into the threads; NO_THREAD if it is none of them.
	uint32_t deadlock; // The cycle that the thread is part of, counted from 1; or 0.
};

// A suspended task, such as a parked goroutine.
struct snapshot_task {
	int32_t pid;
	string_id name;
	stack_id stack;
};

struct snapshot {
	struct catalog *catalog;
	struct profile_info info; // Only the notes.
	VECTOR(struct snapshot_thread) threads;
	VECTOR(struct snapshot_task) tasks;
	uint32_t deadlock_count;
};

// A back end is used only for the threads that are running. A process that cannot be read is an error.
struct snapshot *snapshot_take(const struct recording_options *options, struct error *err);
void snapshot_free(struct snapshot *snapshot);
DEFINE_AUTO(snapshot)
