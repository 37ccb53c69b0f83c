// Finds what a thread did at a given time. An exact wait has a known start and end. A sampled interval only
// says that its weight lies somewhere within it, and outside the thread's exact waits.
#pragma once

#include "model/profile.h"

// The profile must outlive it. Only wall time is indexed.
struct interval_index *interval_index_new(const struct profile *profile);
void interval_index_free(struct interval_index *interval_index);
DEFINE_AUTO(interval_index)

// The thread's last exact wait that began before `time_ns`, or NULL.
const struct interval *interval_index_exact_before(const struct interval_index *interval_index,
						   uint32_t thread, uint64_t time_ns);
// Its first that began at `time_ns` or later, or NULL.
const struct interval *interval_index_exact_after(const struct interval_index *interval_index,
						  uint32_t thread, uint64_t time_ns);

static inline bool is_woken_by_other_thread(const struct interval *interval)
{
	return interval->state == STATE_BLOCKED && interval->waker_kind == WAKER_THREAD &&
	       interval->waker_thread != interval->thread;
}

typedef VECTOR(const struct interval *) interval_list;
// Replaces the list's items with the thread's sampled intervals that overlap the range.
void interval_index_sampled_within(const struct interval_index *interval_index, uint32_t thread,
				   uint64_t from_ns, uint64_t to_ns, interval_list *found);

// The first sampled interval of running time that begins at `time_ns` or later, or NULL if none follows
// closely.
const struct interval *interval_index_running_after(const struct interval_index *interval_index,
						    uint32_t thread, uint64_t time_ns);

// How much of an interval's weight is expected to lie in the range, from 0 to 1.
double interval_index_share(const struct interval_index *interval_index, const struct interval *interval,
			    uint64_t from_ns, uint64_t to_ns);
