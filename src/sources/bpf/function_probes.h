// Puts probes on the function that --requests names, in each binary of the target that has it. They are
// descriptors of dwell's, so the kernel removes them however dwell ends.
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "model/event.h"
#include "model/options.h"

struct bpf_program;

struct function_programs {
	struct bpf_program *on_entry, *on_exit;
	int call_sites_fd;
	volatile struct caller_controls *controls;
};

// Searches the command's program, or what the processes have mapped. Fails if the function cannot be timed,
// or if processes that run already have no such function. Notes go to `sink`. `options` must outlive it.
struct function_probes *function_probes_open(const struct record_options *options,
					     struct function_programs programs, struct event_sink sink,
					     struct error *err);
void function_probes_free(struct function_probes *probes);
DEFINE_AUTO(function_probes)

// Searches the binary of a recorded process's EVENT_MAP, unless that has been done.
void function_probes_take_mapping(struct function_probes *probes, const struct event *event);
// Call it in each round, with how many calls have been timed so far.
void function_probes_update(struct function_probes *probes, uint64_t calls, uint64_t now_ns);
// Notes why no call was timed.
void function_probes_explain_absence(const struct function_probes *probes, uint64_t time_ns);
