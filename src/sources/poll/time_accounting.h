// Divides one thread's time by state, from its scheduler counters as seen now and then. Does no I/O.
//
// The counters give running and runnable time, exactly whenever the thread is seen off the CPU. The time that
// they leave over was blocked. A wait's edges lie between two polls, and are placed by how much is left over
// there and how many waits share it. An error in one edge is made up for later, so totals do not drift.
#pragma once

#include "model/event.h"
#include "os/procfs_parse.h"
#include "sources/poll/ptrace_stops.h"

struct thread_poll {
	uint64_t time_ns;
	struct procfs_schedstat counters;
	uint64_t waits; // procfs_status.waits. Needed wherever a wait begins or ends.
};

struct account {
	struct event_sink sink;
	int32_t pid, tid;
	uint64_t wait_threshold_ns;
	bool is_sampled; // Stops will show where it was preempted.

	struct totals_event totals;
	struct procfs_schedstat counted; // How much of the counters the totals hold.
	struct thread_poll last;
	uint64_t counted_waits;
	uint64_t ran_ns;   // The last poll that found it to have run, or to be in a wait.
	uint64_t stamp_ns; // Of the last event, which no later one may precede.

	// In the totals, or soon to be, but not yet given to a stack.
	uint64_t unseen_ns, unseen_count, unseen_runnable_ns; // Of waits that no poll saw, and after them.
	uint64_t first_interval_ns; // The part of `unseen_ns` from just before the open wait was seen.
	bool seen_again;            // The open wait has lasted from one poll to the next.
	uint64_t given_runnable_ns; // A value of the counter.

	uint64_t start_doubt_ns; // How much earlier than the truth the open wait's start may be.
	uint64_t end_doubt_ns;   // And the last wait's end.
};

struct measured_wait {
	uint64_t start_ns, blocked_ns, runnable_ns;
	uint64_t certain_ns; // It lasted at least this long.
};

// Opens the account at `first.time_ns`, with those counters. `sink`, the IDs and the threshold must be set.
void account_start(struct account *account, const struct thread_poll *first);
// Stamps an event with the thread's IDs and emits it, no earlier than the one before.
void account_emit(struct account *account, struct event *event);

static inline bool account_is_waiting(const struct account *account)
{
	return account->totals.state == STATE_BLOCKED;
}

// Whether the thread has stayed in its wait since the last poll. If so, that is all there is to do.
bool account_still_waiting(struct account *account, const struct thread_poll *poll);
// It has not: emits the wait.
struct measured_wait account_end_wait(struct account *account, const struct thread_poll *poll);
// The wait that the thread is still in.
struct measured_wait account_open_wait(const struct account *account);

// The thread is not in a known wait, and was found blocked, awake, or stopped by dwell.
void account_begin_wait(struct account *account, const struct thread_poll *poll);
void account_awake(struct account *account, const struct thread_poll *poll);
// After account_awake(): it was running, with this stack.
void account_sample(struct account *account, const struct thread_poll *poll, const struct raw_stack *stack);
// Returns how long the stop took.
uint64_t account_stop(struct account *account, const struct thread_poll *poll, const struct stop *stop,
		      const struct raw_stack *stack);

// Emits the last totals of a thread that is not waiting, up to `poll->time_ns`.
void account_close(struct account *account, const struct thread_poll *poll);
// When, since the last poll, a thread that has now exited is most likely to have done so.
uint64_t account_exit_time(const struct account *account, const struct thread_poll *poll);

// For a long gap between two polls. The counters tell how long the thread was blocked in it, but not in which
// wait, unless there was only one.
bool account_can_bridge_gap(const struct account *account, const struct thread_poll *poll);
// Declares lost what they leave open. The thread must not be in a known wait.
void account_lose_gap(struct account *account, const struct thread_poll *poll);
