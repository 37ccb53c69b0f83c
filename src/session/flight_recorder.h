// Keeps the last part of a run in memory, and writes it out when something is slow or the user asks.
#pragma once

#include "analysis/triggers/slow_events.h"
#include "base/error.h"
#include "session/segment.h"

struct flight_recorder_options {
	const char *path; // Each file is named PATH.YYYYMMDD-HHMMSS.mmm.
	uint64_t last_ns; // How much a file holds from before its trigger.
	uint32_t keep;    // How many files to leave; 0 for all.
	struct triggers triggers;
};

// Fails if files could not be created there.
struct flight_recorder *flight_recorder_new(const struct flight_recorder_options *options, struct error *err);
void flight_recorder_free(struct flight_recorder *recorder);
DEFINE_AUTO(flight_recorder)

struct segment_consumer flight_recorder_consumer(struct flight_recorder *recorder);
// Asks for a file as soon as a segment reaches that time.
void flight_recorder_ask(struct flight_recorder *recorder, uint64_t time_ns);
// After the last segment: writes what was still waiting for its end.
void flight_recorder_finish(struct flight_recorder *recorder);

// "wrote PATH. Triggered by ..." for the next file that has not been told of, or NULL. The caller frees it.
char *flight_recorder_take_news(struct flight_recorder *recorder);
// False once a file could not be written.
bool flight_recorder_check(struct flight_recorder *recorder, struct error *err);
