// A recording that is cut into segments for a consumer, as `record` and `top` run it.
//
//   live_run_open(), live_run_start(), live_run_record(), and last live_run_wait().
#pragma once

#include "session/recording.h"
#include "session/segmenter.h"

// Start with a zeroed one.
struct live_run {
	const struct recording_options *options;
	struct profile *head; // The session's catalog and info. Threads and intervals go to the consumer.
	struct recording *recording;
	struct segmenter *segmenter;
	struct round_hook hook;
	int status; // The exit status that a failure to open or start calls for.
};

// The consumer must outlive it.
void live_run_free(struct live_run *run);
DEFINE_AUTO_VALUE(live_run)

bool live_run_open(struct live_run *run, const struct recording_options *options, struct error *err);
// Takes the options' length and consumer, and fills in the rest.
bool live_run_start(struct live_run *run, struct segmenter_options options, struct error *err);
// Returns when the consumer has had every segment, even after a failure.
bool live_run_record(struct live_run *run, struct round_hook hook, struct error *err);
// Waits for the command, saying so if that will take a while, and returns its exit status.
int live_run_wait(struct live_run *run, bool quiet);
