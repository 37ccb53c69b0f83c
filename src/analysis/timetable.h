// Finds what a thread did at a given time. Exact waits are fixed in time; the thread's other spans, the
// loose ones, share what time those leave free.
#pragma once

#include "model/profile.h"

// The profile must outlive it. Only wall time is indexed.
struct timetable *timetable_new(const struct profile *profile);
void timetable_free(struct timetable *timetable);
DEFINE_AUTO(timetable)

// The thread's last exact wait that began before `time_ns`, or NULL.
const struct span *timetable_exact_before(const struct timetable *timetable, uint32_t thread,
					  uint64_t time_ns);

typedef VECTOR(const struct span *) span_list;
// Replaces the list's items with the thread's loose spans that overlap the interval.
void timetable_loose_within(const struct timetable *timetable, uint32_t thread, uint64_t from_ns,
			    uint64_t to_ns, span_list *found);

// The first loose span of running time that begins at `time_ns` or later, or NULL if none follows closely.
const struct span *timetable_running_after(const struct timetable *timetable, uint32_t thread,
					   uint64_t time_ns);

// How much of a span's weight is expected to lie in the interval, from 0 to 1.
double timetable_share(const struct timetable *timetable, const struct span *span, uint64_t from_ns,
		       uint64_t to_ns);
