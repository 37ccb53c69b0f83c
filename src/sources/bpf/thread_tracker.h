// The threads that the BPF programs follow. It makes each one's life whole, from its EVENT_THREAD to its
// EVENT_EXIT, even when the records of its birth or death were dropped.
#pragma once

#include "base/id_map.h"
#include "model/event.h"
#include "sources/bpf/records.h"

// Set `sink`, and zero the rest.
struct thread_tracker {
	struct event_sink sink;
	struct id_map by_tid; // By TID.
	size_t alive;
	uint64_t end_ns; // When the recording ended, or 0. A death that is reported later counts as then.
};

void thread_tracker_free(struct thread_tracker *tracker);

// Whether a record belongs to a living thread. One that is new is announced.
bool thread_tracker_admit(struct thread_tracker *tracker, const struct record_head *head);
// A birth, a death or a swept thread. False if its totals were not taken.
bool thread_tracker_take(struct thread_tracker *tracker, const struct thread_record *record);
bool thread_tracker_has_process(const struct thread_tracker *tracker, int32_t pid);
// How many living threads have given no sign since then.
size_t thread_tracker_count_silent(const struct thread_tracker *tracker, uint64_t since_ns);
// Ends those, with their last stretch lost, and forgets threads that died before then.
void thread_tracker_expire(struct thread_tracker *tracker, uint64_t since_ns);

// An event with the record's thread, CPU and time.
static inline struct event event_for(enum event_type type, const struct record_head *head)
{
	return (struct event){.type = type,
			      .pid = head->pid,
			      .tid = head->tid,
			      .cpu = (int32_t)head->cpu,
			      .time_ns = head->time_ns};
}
