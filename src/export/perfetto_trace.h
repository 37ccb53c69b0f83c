// Writes the packets of a Perfetto trace, describing each track and stack before its first use.
#pragma once

#include <stdio.h>

#include "analysis/selection/call_paths.h"
#include "base/bytes.h"
#include "model/profile.h"

// Start with the first three set and the rest zeroed.
struct perfetto_trace {
	FILE *out;
	const struct profile *profile;
	struct paths *paths;

	byte_vector packet;
	bool begun;
	struct id_map tracks, callstacks, frames;
	struct intern_table modules;
	VECTOR(function_id) functions;
};

// Perfetto's own numbers.
enum perfetto_event_type { PERFETTO_BEGIN = 1, PERFETTO_END, PERFETTO_INSTANT };

// All after `type` may be left zeroed.
struct perfetto_event {
	uint64_t time_ns;
	uint32_t thread;
	enum perfetto_event_type type;
	bool on_syscall_track; // The thread's second track, for system calls.
	uint32_t request_lane; // Not 0: on this one of its tracks for requests, which may overlap.
	const char *name, *category;
	path_id path;
	uint64_t begins_flow, ends_flow;
	struct {
		const char *name, *value; // Left out if the value is NULL or empty.
	} notes[3];
};

void perfetto_add_event(struct perfetto_trace *trace, const struct perfetto_event *event);
void perfetto_add_sample(struct perfetto_trace *trace, uint64_t time_ns, uint32_t thread, int cpu,
			 path_id path);
void perfetto_trace_free(struct perfetto_trace *trace);
DEFINE_AUTO_VALUE(perfetto_trace)
