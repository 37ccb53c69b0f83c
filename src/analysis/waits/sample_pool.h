// Estimates what a thread did during a stretch that is too brief to have a sample of its own.
//
// A lock that is held for 100 us is sampled in one hold of ten. But the holds are alike: each begins where
// the thread got the lock, and ends where it woke the next waiter. So the samples of all stretches that begin
// and end at the same two stacks are pooled, and each of those stretches draws from the pool.
#pragma once

#include "analysis/selection/interval_index.h"

// Some of a thread's time, with no exact wait in it.
struct brief_stretch {
	uint32_t thread;
	uint64_t from_ns, to_ns;
	stack_id from_stack; // Of the exact wait that ended at `from_ns`, or 0.
	stack_id to_stack;   // Of the wake-up or exact wait at `to_ns`. 0 if there is no such stretch.
};

// Both must outlive it. The pool is filled at the first draw.
struct sample_pool *sample_pool_new(const struct profile *profile,
				    const struct interval_index *interval_index);
void sample_pool_free(struct sample_pool *pool);

// The waker's last stretch before it ended this wait, which must have a thread as its waker.
struct brief_stretch sample_pool_before_wake_up(const struct sample_pool *pool, const struct interval *wait);
// The stretch between two of a thread's exact waits, if it is brief. Either may be NULL.
struct brief_stretch sample_pool_between(const struct sample_pool *pool, const struct interval *earlier,
					 const struct interval *later);

// A sample from such stretches near that time, chosen in proportion to weight. NULL if they have none.
const struct interval *sample_pool_draw(struct sample_pool *pool, const struct brief_stretch *stretch);
// Makes the next draws those of a new pool.
void sample_pool_rewind(struct sample_pool *pool);
