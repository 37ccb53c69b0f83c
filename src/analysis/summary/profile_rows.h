// Gathers slices into the places where time went: running functions, waits, and locks.
#pragma once

#include "analysis/selection/selection.h"
#include "analysis/summary/collapsed_path.h"
#include "analysis/waits/target_totals.h"

struct tally {
	uint64_t weight, count;
	uint64_t uncounted_weight; // Of waits whose number the back end could not tell.
	uint64_t longest_ns;       // Of the waits that were kept one by one; 0 if none was.
	uint32_t threads;
	uint32_t last_thread; // Plus one.
};

// The longest wait is at least this long. Short waits are only sampled, so it may not be among those kept.
uint64_t tally_longest_at_least(const struct tally *tally);

enum row_class { ROW_RUNNING, ROW_WAIT, ROW_IDLE, ROW_CLASS_COUNT };

// One way of getting to a row.
struct branch {
	uint32_t row;
	path_id collapsed;
	string_id name; // Of its threads: the one with most of the weight, if there is one.
	uint64_t weight;
	uint32_t thread; // The one that had its heaviest slice.
	uint64_t heaviest_weight;
	uint64_t name_lead; // The weight with that name exceeds the rest by at most this.
};

// Time in the kernel counts for the user function that entered it. Waits have a row for each call site, but
// all waiting for a CPU is one row, and so is all stopped time.
struct profile_row {
	uint32_t id; // What `of_slice` has for it.
	enum row_class class;
	enum wait_kind wait_kind;
	function_id function;
	function_id caller;    // Only where `function` has no name: code without symbols is told apart by it.
	function_id call_site; // Of a wait; 0 if it has none.
	struct tally tally;
	uint64_t kernel_weight;      // Running only.
	function_id kernel_function; // Where more of that went than to any other.
	uint64_t kernel_function_weight;
	uint64_t woken_by_threads;               // The weight of the waits that recorded threads ended.
	uint64_t timed_out, on_mutex, contended; // The weights that a timer ended, and that were judged so.
	target_total_list targets;
	const struct branch *branches; // Heaviest first; at least one.
	size_t branch_count;
};

struct lock_waits {
	frame_id lock;
	struct tally tally;
	uint64_t idle_weight;
	uint64_t held_up_weight; // Neither idle nor ended by a timer.
	struct slice heaviest;
};

#define NO_ROW UINT32_MAX

struct profile_rows {
	VECTOR(struct profile_row) all;  // Heaviest first.
	VECTOR(struct lock_waits) locks; // By held-up weight.
	target_total_list targets;       // Of the blocked time that is not idle.
	uint64_t class_weight[ROW_CLASS_COUNT];
	uint32_t *of_slice;  // NO_ROW for lost time.
	uint8_t *judgements; // Of each slice: enum judgement.
	VECTOR(struct branch) branches;
};

struct profile_rows profile_rows_find(const struct selection *selection,
				      struct collapsed_paths *collapsed_paths);
void profile_rows_free(struct profile_rows *rows);
DEFINE_AUTO_VALUE(profile_rows)

// The lock's name if it is a global, or else its address. Untrusted; the caller frees it.
char *lock_name(const struct catalog *catalog, frame_id lock);
