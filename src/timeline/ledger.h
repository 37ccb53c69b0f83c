// Distributes one thread's measured time over its stacks. Whatever the inputs, once it is closed its spans
// add up to exactly the thread's life.
#pragma once

#include "model/event.h"
#include "timeline/joiner.h"

struct ledger_rules {
	uint64_t period_ns, wait_threshold_ns;
	uint64_t longest_sample_ns; // 0 for no limit.
	const char *gap_label;      // For running time that no sample stands for.
	// As where kernel mode may not be sampled. A sample then weighs at most a period, whatever came
	// before it.
	bool samples_are_missing;
};

// Where some time was spent.
struct place {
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

// A wait that has been read from outside while it lasts. It is written in pieces, so that a killed
// recorder leaves it behind.
struct open_wait {
	uint64_t start_ns, written_ns;
	struct place place;
	bool known;
	bool growing; // Nothing has been seen to end it.
};

struct ledger {
	const struct ledger_rules *rules;
	struct joiner *out;
	string_id name;
	uint64_t start_ns;
	bool began_earlier;

	struct totals_event totals;
	uint64_t last_wait_end_ns, last_exact_end_ns;
	uint64_t assigned_ns[STATE_COUNT], last_end_ns[STATE_COUNT];
	struct span merging[STATE_COUNT]; // Weight 0 where there is none.
	struct place last_sample;
	struct open_wait open;
	struct waker waker;
};

void ledger_start(struct ledger *ledger, const struct ledger_rules *rules, struct joiner *out,
		  uint64_t time_ns, enum thread_state state, bool began_earlier);
void ledger_totals(struct ledger *ledger, const struct totals_event *totals);
// `running_ns` is the thread's total. The sample stands for what that has grown by.
void ledger_sample(struct ledger *ledger, uint64_t time_ns, uint64_t running_ns, const struct place *place);
// The waker of the wait that is reported next.
void ledger_wake(struct ledger *ledger, const struct waker *waker);
void ledger_wait(struct ledger *ledger, const struct wait_event *wait, const struct place *place);
// A reading that began at `began_ns`. False, and ignored, unless the totals have the thread waiting since.
bool ledger_reading(struct ledger *ledger, uint64_t began_ns, const struct place *place);
void ledger_user_stack(struct ledger *ledger, uint64_t cookie, stack_id user_stack);
// Writes what is held back, and the open wait so far.
void ledger_checkpoint(struct ledger *ledger, uint64_t time_ns);
// Writes the short waits that no stack has carried, which must not be reported later.
void ledger_write_off(struct ledger *ledger);
// Returns the thread's end, which is later than `time_ns` only if the source reported more than fits.
uint64_t ledger_close(struct ledger *ledger, uint64_t time_ns);

// Moves the IDs that these hold to another catalog.
void place_transplant(struct place *place, struct transplant *transplant);
void ledger_transplant(struct ledger *ledger, struct transplant *transplant);

// The total for a state at a time when `totals` still hold.
uint64_t totals_at(const struct totals_event *totals, enum thread_state state, uint64_t time_ns);
