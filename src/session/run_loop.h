// The one loop that drives a live source, for record, trace and stacks.
#pragma once

#include "sources/source.h"

// What a command does between two rounds of events. Anything but PUMP_MORE ends the run.
struct round_hook {
	enum pump_result (*run)(void *context, struct error *err);
	void *context;
};

// Pumps a started source until it or the hook ends the run, and then finishes the source. It does so after a
// failure too, to keep what can be kept, and reports the first cause. `wake_fd` cuts a round short, or is -1.
bool run_loop(struct source *source, int wake_fd, struct round_hook hook, struct error *err);
