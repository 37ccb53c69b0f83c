// Opens a plan's events on the target, and connects them to their rings.
#pragma once

#include "sources/perf/event_plan.h"
#include "sources/perf_rings.h"

// The rings stay paused until event_fds_start(). The plan may lose events, to fit the limit on open files.
struct event_fds *event_fds_open(struct plan *plan, struct error *err);
void event_fds_free(struct event_fds *event_fds);
DEFINE_AUTO(event_fds)

bool event_fds_start(struct event_fds *event_fds, struct error *err);
// Opens events on one more process, as one that has moved into the cgroup.
bool event_fds_add_process(struct event_fds *event_fds, int32_t pid, struct error *err);
// Stops PLAN_WAKES for good.
void event_fds_retire_wakes(struct event_fds *event_fds);
void event_fds_enable(struct event_fds *event_fds, enum planned_event_kind kind, bool enabled);
// What a rate for each CPU comes to, over all of them in this time.
uint64_t event_fds_budget(const struct event_fds *event_fds, uint64_t per_cpu_second, uint64_t elapsed_ns);
// Call every round. True if a CPU has come online, on which switches were missed until now.
bool event_fds_follow_cpus(struct event_fds *event_fds);

// Polls readable when a ring is filling up.
int event_fds_fd(const struct event_fds *event_fds);
struct rings *event_fds_rings(struct event_fds *event_fds, enum ring_kind ring_kind);
// The plan for the event with this ID, or NULL.
const struct planned_event *event_fds_find(const struct event_fds *event_fds, uint64_t id);
