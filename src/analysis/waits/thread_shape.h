// Tells a wait in a thread's outer loop from one inside the call that does its work, by the tree of calls.
#pragma once

#include "analysis/waits/wait_sites.h"

// `sites` must outlive it.
struct thread_shapes *thread_shapes_new(const struct wait_sites *sites);
void thread_shapes_free(struct thread_shapes *shapes);
DEFINE_AUTO(thread_shapes)

// How many of the program's own functions lie between the thread's start and the wait. A helper that makes
// the call for several callers does not count.
uint32_t site_depth(const struct thread_shapes *shapes, const struct wait_site *site);
// Of two sites of one thread: whether `inner` lies in the call that does the work, and `outer` beside it.
bool site_is_inside_work(const struct thread_shapes *shapes, const struct wait_site *inner,
			 const struct wait_site *outer);
// Whether the function that waits here also sends, and is not the one that does the thread's work.
bool site_awaits_reply(const struct thread_shapes *shapes, const struct wait_site *site);
