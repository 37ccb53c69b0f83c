// The recorded threads, with what the collector must know of each to act in time.
#pragma once

#include <sys/queue.h>

#include "base/id_map.h"
#include "sources/perf/kept_stack.h"

struct member {
	int32_t pid, tid, cpu;
	bool exited; // Such an entry stays a while, as a dying thread still switches.
	bool is_unannounced;
	bool is_unheard;               // All that is known of it comes from /proc.
	uint64_t found_running_ns;     // Its schedstat, if /proc showed it on or waiting for a CPU.
	enum thread_state first_state; // At its start; lost until that is known.
	enum thread_state state;
	uint64_t since_ns;
	uint64_t state_ns[STATE_COUNT]; // Up to `since_ns`.

	TAILQ_ENTRY(member) link; // In `unread` or in `departed`.
	bool is_unread;
	bool wait_is_sampled;   // `kept` was taken on the way into this wait.
	uint64_t shown_from_ns; // That stack is wanted if the wait lasts until then.
	uint64_t read_ns;       // When its last reading ended.
	uint8_t failed_readings;

	uint64_t stack_top; // A walk has found the root frame below this.
	uint64_t exec_ns;
	bool awaits_code; // It has mapped nothing since that exec.
	struct kept_stack kept;
	struct id_map event_ids; // By stream and CPU: the one event whose records count.
	struct call_state *call; // Made by the calls module, and released with free().
};

TAILQ_HEAD(member_list, member);

struct roster {
	struct id_map members;     // By TID.
	struct id_map live_counts; // Of threads, by PID.
	struct member_list unread; // Those that may be in a wait that has no reading, the longest first.
	struct member_list departed;
};

void roster_init(struct roster *roster);
void roster_free(struct roster *roster);

// It may have exited.
static inline struct member *roster_find(const struct roster *roster, int32_t tid)
{
	return id_map_find(&roster->members, tid);
}

// NULL if it has exited.
struct member *roster_find_live(const struct roster *roster, int32_t tid);
// Replaces any thread with that ID.
struct member *roster_add(struct roster *roster, int32_t pid, int32_t tid, uint64_t time_ns,
			  enum thread_state state);
void roster_remove(struct roster *roster, struct member *member, uint64_t time_ns);

// A thread that becomes blocked or lost joins `unread`, and any other leaves it.
void roster_set_state(struct roster *roster, struct member *member, uint64_t time_ns,
		      enum thread_state state);
void roster_set_unread(struct roster *roster, struct member *member, bool unread);

// The thread's time in one state, from its start until `time_ns`.
uint64_t member_state_ns(const struct member *member, enum thread_state state, uint64_t time_ns);
