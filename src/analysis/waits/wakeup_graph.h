// Follows waits to the threads that ended them. The resulting slices weigh exactly as much as the waits.
#pragma once

#include "analysis/selection/interval_index.h"
#include "analysis/selection/slice.h"

// Both must outlive it. It adds stacks to the profile's catalog: a wait that ends in a timer, say, gets
// `[timer]` as its leaf.
struct wakeup_graph *wakeup_graph_new(const struct profile *profile,
				      const struct interval_index *interval_index);
void wakeup_graph_free(struct wakeup_graph *graph);
DEFINE_AUTO(wakeup_graph)

// Whether the wait ended only because another thread of its process exited or called exec. It then stays with
// its own stack, under `[killed]`. A main thread's does not count: as in Java or Go, that waits for the
// program to finish on other threads.
bool wakeup_graph_was_killed(struct wakeup_graph *graph, const struct interval *wait);

// Appends what each of the waits was waiting for. `waits` are blocked slices of the wall view, by thread.
// A thousand waiters repeat their waker's history a thousand times: where following it all would take more
// than `step_limit` steps, moments spread evenly over the waits are followed, and stand for the rest.
void wakeup_graph_blame(struct wakeup_graph *graph, const slice_list *waits, size_t step_limit,
			slice_list *out);
// Replaces the blocked ones among the slices in that way, and leaves the others.
void wakeup_graph_replace_waits(struct wakeup_graph *graph, slice_list *slices, size_t step_limit);

// Appends the critical path of the thread's life between the two times. Earlier walks do not change it.
void wakeup_graph_critical_path(struct wakeup_graph *graph, uint32_t thread, uint64_t from_ns, uint64_t to_ns,
				slice_list *out);
