// Sets up live call stacks from the processor's branch hardware: Intel PT and LBR.
#pragma once

#include "sources/perf_events.h"
#include "sources/source.h"

// Whether the PMUs in `pmu_folder` can give this kind of stack, and if not, why. True for kinds that need
// no hardware.
bool branches_available(enum call_graph kind, const char *pmu_folder, struct error *err);

// For CALL_GRAPH_PT or CALL_GRAPH_LBR. Fails as branches_available() does.
struct branches *branches_new(enum call_graph kind, const char *pmu_folder, struct error *err);
// Call it after closing the events that it opened.
void branches_free(struct branches *branches);
DEFINE_AUTO(branches)

// Makes the attr of the event that samples running time, which asks for a stack copy, ask for branches too.
// It then counts cycles at `frequency_hz`: a sample's period is no longer in nanoseconds.
void branches_configure(const struct branches *branches, uint32_t frequency_hz, struct perf_event_attr *attr);
// counter_open() for that attr, on one CPU. For PT it first opens the trace event that leads its group, which
// is enabled when the attr says. Returns BRANCHES_INHERITED if the thread has both events from its parent.
enum { BRANCHES_INHERITED = -2 };
int branches_open(struct branches *branches, const struct perf_event_attr *attr, struct counter_scope scope,
		  struct error *err);

// A sink for all events in time order. It passes them on to the host, with stacks from samples' traces.
struct event_sink branches_sink(struct branches *branches, struct source_host host);
// Call it before the last EVENT_TICK, for a note on gaps in the trace.
void branches_finish(struct branches *branches);
