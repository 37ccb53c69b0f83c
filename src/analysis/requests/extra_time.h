// Compares the time of slow requests with that of typical ones, and finds where the difference lies.
#pragma once

#include "analysis/selection/selection.h"
#include "analysis/summary/collapsed_path.h"

// Some requests' time.
struct request_time {
	slice_list slices;
	uint64_t count; // Of the requests.
};

// Time of one kind in one part of the program, of which the slow requests had more.
struct extra_time {
	uint64_t extra_ns; // For each slow request, on average.
	enum thread_state state;
	enum wait_kind wait_kind;
	path_id path;       // Collapsed. 0 where it has no one place.
	bool is_collection; // It went to collecting garbage.
	// Not NULL: the request was a parked task, which no thread had, and this says why.
	const char *parking;
	// What more than half of it had in common.
	target_id target;
	enum waker_kind waker_kind;
	uint32_t other_thread; // Where that time is another thread's than the request's; or NO_THREAD.
	slice_list slices;     // Of the slow requests.
};

struct extra_times {
	VECTOR(struct extra_time) all; // Largest first.
};

// Leaves out what is less than `least_ns`. Only the slices that the selection's filters of states and stacks
// allow are compared. `typical` may be empty.
struct extra_times extra_times_find(const struct selection *selection,
				    struct collapsed_paths *collapsed_paths, const struct request_time *slow,
				    const struct request_time *typical, uint64_t least_ns);
// Puts the largest first again.
void extra_times_sort(struct extra_times *times);
void extra_times_free(struct extra_times *times);
DEFINE_AUTO_VALUE(extra_times)
