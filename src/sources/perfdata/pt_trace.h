// Gives a perf.data's samples their stacks from the Intel PT trace in it.
#pragma once

#include "perfabi/record.h"
#include "sources/perfdata/perfdata.h"

// Starts from the body of PERF_RECORD_AUXTRACE_INFO. Where the trace cannot be decoded, as it is of another
// kind or dwell was built without PT, this tells the host so in a note and returns NULL.
struct trace *trace_new(struct cursor info, const struct perfdata_input *input, struct source_host host);
void trace_free(struct trace *trace);
DEFINE_AUTO(trace)

// Every attr of the file, before any sample.
void trace_add_attr(struct trace *trace, const struct perf_event_attr *attr);

// A full trace lags behind its samples in the file, so all of it must be known before any is delivered.
// This finds the PERF_RECORD_AUXTRACE records between two offsets of `fd`, to read them as needed.
void trace_scan(struct trace *trace, int fd, uint64_t start_offset, uint64_t end_offset);
// False where samples carry their own windows of the trace, so that there is nothing to scan for.
bool trace_is_full(const struct trace *trace);

// Each PERF_RECORD_ITRACE_START, in time order. Other records are ignored.
void trace_observe(struct trace *trace, const struct perf_record *record);

// A sink for all events in time order, with every EVENT_SWITCH, which passes them on to the host.
struct event_sink trace_sink(struct trace *trace);
// Call it before the last EVENT_TICK, for notes on gaps and missing binaries.
void trace_finish(struct trace *trace);
