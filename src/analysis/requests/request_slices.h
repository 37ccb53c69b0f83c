// Finds the time inside requests, as slices. docs/internals/requests.md gives the method.
#pragma once

#include "analysis/requests/request_groups.h"
#include "analysis/selection/interval_index.h"
#include "analysis/selection/slice.h"
#include "base/arena.h"

#define LABEL_UPSTREAM_CALL "[upstream call]" // A request waited for a reply, and its thread did not.

struct request_slicer {
	const struct profile *profile;
	const struct interval_index *interval_index;
	struct arena *intervals; // For slices that no interval of the profile has. It must outlive them.
	// Where requests share a thread, as in an event loop, its time counts once and not for each.
	bool counts_time_once;
};

// Appends slices that weigh as much as the requests last, times their counts. With `counts_time_once`, the
// requests must be in order of their starts. It adds stacks to the profile's catalog.
void request_slices(const struct request_slicer *slicer, const request_list *requests, slice_list *out);
// Appends the samples of counters that their threads took during those requests. A request that was
// handed over counts as its last thread's.
void request_counter_samples(const struct profile *profile, const request_list *requests, slice_list *out);
