// Opens a plan's streams on the target, and connects them to their rings.
#pragma once

#include "sources/perf/plan.h"
#include "sources/rings.h"

// The rings stay paused until taps_start(). The plan may lose streams, to fit the limit on open files.
struct taps *taps_open(struct plan *plan, struct error *err);
void taps_free(struct taps *taps);
DEFINE_AUTO(taps)

bool taps_start(struct taps *taps, struct error *err);
// Stops STREAM_WAKES for good.
void taps_retire_wakes(struct taps *taps);
void taps_enable(struct taps *taps, enum stream_kind kind, bool enabled);
// What a rate for each CPU comes to, over all of them in this time.
uint64_t taps_allowance(const struct taps *taps, uint64_t per_cpu_second, uint64_t elapsed_ns);
// Call every round. True if a CPU has come online, on which switches were missed until now.
bool taps_follow_cpus(struct taps *taps);

// Polls readable when a ring is filling up.
int taps_fd(const struct taps *taps);
struct rings *taps_rings(struct taps *taps, enum lane lane);
// The stream of the event with this ID, or NULL.
const struct stream *taps_stream(const struct taps *taps, uint64_t id);
