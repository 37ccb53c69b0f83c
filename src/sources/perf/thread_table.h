// The recorded threads, with what the collector must know of each to act in time.
#pragma once

#include <sys/queue.h>

#include "base/id_map.h"
#include "sources/perf/saved_stack.h"

struct tracked_thread {
	int32_t pid, tid, cpu;
	bool exited;                   // Such an entry stays a while, as a dying thread still switches.
	bool is_unannounced;           // Found at attach, and its EVENT_THREAD is still to be sent.
	bool is_unheard;               // All that is known of it comes from /proc.
	uint64_t found_running_ns;     // Its schedstat, if /proc showed it on or waiting for a CPU.
	enum thread_state first_state; // At its start; lost until that is known.
	enum thread_state state;
	uint64_t since_ns;
	uint64_t state_ns[STATE_COUNT]; // Up to `since_ns`.

	TAILQ_ENTRY(tracked_thread) link; // In `unread` or in `departed`.
	bool is_unread;
	bool wait_is_sampled;   // `saved` was taken on the way into this wait.
	uint64_t shown_from_ns; // That stack is wanted if the wait lasts until then.
	uint64_t read_ns;       // When its last procfs sample ended.
	uint8_t failed_procfs_samples;

	uint64_t stack_top; // A walk has found the root frame below this.
	uint64_t exec_ns;
	bool awaits_code; // It has mapped nothing since that exec.
	struct saved_stack saved;
	struct saved_stack running_frames; // Only its interpreter's: see running_frames.h.
	bool is_preempted;
	struct id_map event_ids;    // By event and CPU: the ID whose records count. See is_repeat().
	struct syscall_state *call; // Made by syscall_tracker.c, and released with free().
};

TAILQ_HEAD(tracked_thread_list, tracked_thread);

struct thread_table {
	struct id_map by_tid;
	struct id_map live_counts; // Of threads, by PID.
	// Those that may be in a wait that has no procfs sample, the longest first.
	struct tracked_thread_list unread;
	struct tracked_thread_list departed; // Those that have exited, the oldest first.
};

void thread_table_init(struct thread_table *threads);
void thread_table_free(struct thread_table *threads);

// It may have exited.
static inline struct tracked_thread *thread_table_find(const struct thread_table *threads, int32_t tid)
{
	return id_map_find(&threads->by_tid, tid);
}

// NULL if it has exited.
struct tracked_thread *thread_table_find_live(const struct thread_table *threads, int32_t tid);
// Replaces any thread with that ID.
struct tracked_thread *thread_table_add(struct thread_table *threads, int32_t pid, int32_t tid,
					uint64_t time_ns, enum thread_state state);
void thread_table_remove(struct thread_table *threads, struct tracked_thread *thread, uint64_t time_ns);

// A thread that becomes blocked or lost joins `unread`, and any other leaves it.
void thread_table_set_state(struct thread_table *threads, struct tracked_thread *thread, uint64_t time_ns,
			    enum thread_state state);
void thread_table_set_unread(struct thread_table *threads, struct tracked_thread *thread, bool unread);

// The thread's time in one state, from its start until `time_ns`.
uint64_t tracked_thread_state_ns(const struct tracked_thread *thread, enum thread_state state,
				 uint64_t time_ns);
