// The threads that the BPF programs follow. It makes each one's life whole, from its EVENT_THREAD to its
// EVENT_EXIT, even when the records of its birth or death were dropped.
#pragma once

#include "base/id_map.h"
#include "model/event.h"
#include "sources/bpf/records.h"

// Set `sink`, and zero the rest.
struct census {
	struct event_sink sink;
	struct id_map members; // By TID.
	size_t alive;
};

void census_free(struct census *census);

// Whether a record belongs to a living thread. One that is new is announced.
bool census_admit(struct census *census, const struct record_head *head);
// A birth, a death or a swept thread. False if its totals were not taken.
bool census_take(struct census *census, const struct thread_record *record);
bool census_has_process(const struct census *census, int32_t pid);
// How many living threads have given no sign since then.
size_t census_count_silent(const struct census *census, uint64_t since_ns);
// Ends those, with their last stretch lost, and forgets threads that died before then.
void census_expire(struct census *census, uint64_t since_ns);

// An event with the record's thread, CPU and time.
static inline struct event event_for(enum event_type type, const struct record_head *head)
{
	return (struct event){.type = type,
			      .pid = head->pid,
			      .tid = head->tid,
			      .cpu = (int32_t)head->cpu,
			      .time_ns = head->time_ns};
}
