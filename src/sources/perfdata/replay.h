// Turns a perf.data's records, once they are in time order, into events.
#pragma once

#include "sources/perfdata/off_cpu.h"
#include "sources/perfdata/scheduler.h"

// A zeroed one is ready, given the first three members.
struct replay {
	struct description *description;
	struct source_info *info;
	struct event_sink sink;
	struct trace *trace; // May be NULL. Set it through replay_use_trace().

	uint64_t unknown_records, malformed_records;

	VECTOR(const char *) names; // Of the events that `info` knows of.
	enum wall_time wall_time;
	struct scheduler scheduler;
	struct off_cpu off_cpu;
	struct id_map last_values;
	uint64_t lost_records, lost_samples, reported_losses;
};

// Takes ownership of it.
void replay_use_trace(struct replay *replay, struct trace *trace);
// `time_ns` overrides the record's own.
void replay_record(struct replay *replay, const struct perf_event_header *header, uint32_t event,
		   uint64_t time_ns);
void replay_finish(struct replay *replay, uint64_t end_ns);
void replay_free(struct replay *replay);

void replay_note(const struct replay *replay, uint64_t time_ns, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
