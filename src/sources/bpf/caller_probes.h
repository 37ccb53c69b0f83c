// Makes a frequent function cheaper to time, by moving the probes from its returns to its callers.
//
// The kernel must single-step a probed return, which in a virtual machine takes about 6 us. A caller nearly
// always has a jump or call just after its call, which the kernel emulates in under 1 us. But a new caller's
// calls can then be missed until it has its probe, so this is done only where the cost would matter.
#pragma once

#include <pthread.h>

#include "sources/bpf/probed_file.h"
#include "sources/bpf/request_records.h"

// Set the first three, and zero the rest.
struct caller_probes {
	struct bpf_program *on_exit;
	int callers_fd; // The programs' map.
	volatile struct caller_controls *controls;

	probe_list probes;
	uint64_t counted_ns, counted_calls;
	uint32_t callers_seen;
	bool is_frequent, has_failed;

	probe_list removed; // The remover's, once it has started.
	pthread_t remover;
};

// `calls` is how many have been timed so far. Takes the probes out of `returns` once they are not needed.
void caller_probes_update(struct caller_probes *callers, probe_list *returns, uint64_t calls,
			  uint64_t now_ns);
// As probes_remove_outdated(). Callers are then probed afresh as they are met.
void caller_probes_remove_outdated(struct caller_probes *callers);
void caller_probes_free(struct caller_probes *callers);
