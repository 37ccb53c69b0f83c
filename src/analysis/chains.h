// Follows waits to the threads that ended them. What comes out weighs exactly what went in.
#pragma once

#include "analysis/slice.h"
#include "analysis/timetable.h"

// Both must outlive it. It adds stacks to the profile's catalog: a wait that ends in a timer, say, gets
// `[timer]` as its leaf.
struct chains *chains_new(const struct profile *profile, const struct timetable *timetable);
void chains_free(struct chains *chains);
DEFINE_AUTO(chains)

// Appends what each of the waits was waiting for. `waits` are blocked slices of the wall view, by thread.
// A thousand waiters repeat their waker's history a thousand times: where following it all would take more
// than `step_limit` steps, moments spread evenly over the waits are followed, and stand for the rest.
void chains_blame(struct chains *chains, const slice_list *waits, size_t step_limit, slice_list *out);

// Appends the critical path of the thread's life between the two times.
void chains_critical_path(struct chains *chains, uint32_t thread, uint64_t from_ns, uint64_t to_ns,
			  slice_list *out);
