// Measures one thread's time from its switches and wake-ups, and says what a source of sums would say.
#pragma once

#include "model/catalog.h"
#include "model/event.h"

struct switch_output {
	// A stay off the CPU has ended at `time_ns`. `stack` is 0 where it has none. Short waits that nothing
	// has carried yet are only in the totals.
	void (*wait)(void *context, uint64_t time_ns, const struct wait_event *wait, stack_id stack);
	void *context;
};

// Short waits are summed by length, in classes that each span a factor of two. Stacks may be picked by
// count, and this way a frequent brief wait cannot carry the time of a rare longer one.
enum { SHORT_WAIT_CLASSES = 10 };

struct short_waits {
	uint64_t sum_ns;
	uint32_t count;
};

// Owns no memory. Read its members freely; change them only through the functions below.
struct switches {
	uint64_t threshold_ns;
	struct totals_event totals;

	// The stay off the CPU that the thread is in, or is about to enter.
	uint64_t left_cpu_ns;
	uint64_t blocked_ns; // Of its blocked part, once a wake-up has ended that.
	stack_id stack;      // 0 until one comes.
	struct wait_cause cause;

	struct short_waits short_blocked[SHORT_WAIT_CLASSES], short_runnable[SHORT_WAIT_CLASSES];
};

// Waits of at least `threshold_ns` are exact. In all of these, a time that runs backwards counts as no time.
void switches_start(struct switches *thread, uint64_t time_ns, enum thread_state state,
		    uint64_t threshold_ns);

// EVENT_SWITCH. Two switches off the CPU in a row make the time between them lost.
void switches_switch(struct switches *thread, uint64_t time_ns, enum thread_state state,
		     struct switch_output output);
// EVENT_WAKE of this thread. Returns true if it ended a block: then its waker is that of the next wait.
bool switches_wake(struct switches *thread, uint64_t time_ns);
// EVENT_WAIT_STACK. Returns false if it fits no wait.
bool switches_wait_stack(struct switches *thread, uint64_t time_ns,
			 const struct wait_stack_event *procfs_sample, stack_id stack,
			 struct switch_output output);
// A sample shows the thread on a CPU. If its switch-in is missing, this stands in for it.
void switches_seen_running(struct switches *thread, uint64_t time_ns, struct switch_output output);
// EVENT_LOSS. The thread's time is lost from `since_ns` to its next switch, or to where a sample or a procfs
// sample shows its state.
void switches_lose(struct switches *thread, uint64_t since_ns, struct switch_output output);

// No stack will carry the short waits so far. They stay in the totals.
void switches_drop_sums(struct switches *thread);

// The totals now are `thread->totals`: `state` has lasted from `since_ns`, and if that is a wait, `stack` and
// `cause` are its own. A stay that has been woken but has not resumed also has a finished blocked part, which
// the totals include; this reports it at once, for a checkpoint or the end.
void switches_flush(struct switches *thread, struct switch_output output);
