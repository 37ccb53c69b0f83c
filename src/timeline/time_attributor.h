// Distributes one thread's measured time over its stacks. Whatever the inputs, once it is closed its
// intervals add up to exactly the thread's life.
#pragma once

#include "model/event.h"
#include "timeline/deferred_stacks.h"

struct attributor_rules {
	uint64_t period_ns, wait_threshold_ns;
	uint64_t longest_sample_ns; // 0 for no limit.
	const char *gap_label;      // For running time that no sample stands for.
	// As where kernel mode may not be sampled. A sample then weighs at most a period, whatever came
	// before it.
	bool samples_are_missing;
};

// Where some time was spent.
struct attribution {
	stack_id stack; // 0 where there is none, unless there is a cookie.
	uint64_t cookie;
	int16_t cpu;
	enum wait_kind wait_kind;
	string_id syscall;
	frame_id lock;
};

struct waker {
	uint64_t time_ns;
	enum waker_kind kind;
	uint32_t thread;
	string_id name;
	stack_id stack;
};

// What the thread was last seen to wait for, and when.
struct seen_target {
	uint64_t time_ns;
	target_id id;
};

// A wait that has been read from outside while it lasts. It is written in pieces, so that a killed
// recorder leaves it behind.
struct open_wait {
	uint64_t start_ns, written_ns;
	struct attribution attribution;
	bool known;
	bool growing; // Nothing has been seen to end it.
};

// From leaving the CPU for an exact wait until running again.
struct absence {
	uint64_t start_ns, end_ns;
};

struct attributor {
	const struct attributor_rules *rules;
	struct deferred_stacks *out;
	string_id name;
	uint64_t start_ns;
	bool began_earlier;

	struct totals_event totals;
	uint64_t last_wait_end_ns, last_exact_end_ns;
	struct absence absence, earlier_absence; // The last two.
	uint64_t assigned_ns[STATE_COUNT], last_end_ns[STATE_COUNT];
	struct interval merging[STATE_COUNT]; // Weight 0 where there is none.
	struct attribution last_sample;
	struct open_wait open;
	struct waker waker;
	struct seen_target targets[STATE_COUNT]; // While runnable, and while blocked.
};

void attributor_start(struct attributor *attributor, const struct attributor_rules *rules,
		      struct deferred_stacks *out, uint64_t time_ns, enum thread_state state,
		      bool began_earlier);
void attributor_totals(struct attributor *attributor, const struct totals_event *totals);
// `running_ns` is the thread's total. The sample stands for what that has grown by.
void attributor_sample(struct attributor *attributor, uint64_t time_ns, uint64_t running_ns,
		       const struct attribution *attribution);
// The waker of the wait that is reported next.
void attributor_wake(struct attributor *attributor, const struct waker *waker);
// What the thread's wait in that state was for at `time_ns`. 0 says that this is unknown.
void attributor_target(struct attributor *attributor, enum thread_state state, uint64_t time_ns,
		       target_id target);
// The last such target, if it was seen at `since_ns` or later.
target_id attributor_target_since(const struct attributor *attributor, enum thread_state state,
				  uint64_t since_ns);
void attributor_wait(struct attributor *attributor, const struct wait_event *wait,
		     const struct attribution *attribution);
// A procfs sample that began at `began_ns`. False, and ignored, unless the totals have the thread waiting
// since.
bool attributor_procfs_sample(struct attributor *attributor, uint64_t began_ns,
			      const struct attribution *attribution);
void attributor_user_stack(struct attributor *attributor, uint64_t cookie, stack_id user_stack);
// Writes what is held back, and the open wait so far.
void attributor_checkpoint(struct attributor *attributor, uint64_t time_ns);
// Writes the short waits that no stack has carried, which must not be reported later.
void attributor_write_off(struct attributor *attributor);
// Returns the thread's end, which is later than `time_ns` only if the source reported more than fits.
uint64_t attributor_close(struct attributor *attributor, uint64_t time_ns);

// Moves the IDs that these hold to another catalog.
void attribution_remap(struct attribution *attribution, struct catalog_remap *remap);
void attributor_remap(struct attributor *attributor, struct catalog_remap *remap);

// The total for a state at a time when `totals` still hold.
uint64_t totals_at(const struct totals_event *totals, enum thread_state state, uint64_t time_ns);
