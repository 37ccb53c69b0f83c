// The binaries that a machine's processes map, each held once.
#pragma once

#include "base/id_map.h"
#include "base/vector.h"
#include "binary/machine.h"

// Start with the options set and the rest zeroed.
struct library {
	struct machine_options options;
	bool this_kernel;
	struct id_map by_identity;
	VECTOR(struct holding *) holdings;
	size_t count_after_sweep, detached_bytes;
};

void library_free(struct library *library);
// The binary behind a mapping that a thread with this root made, or NULL for JIT code.
struct binary *library_find(struct library *library, int32_t tid, int root_fd,
			    const struct mapping_report *report);
struct binary *library_add_kernel(struct library *library, const struct mapping_report *report);
void library_keep(struct library *library, struct binary *binary);

// When a sweep is due, mark each binary that is still mapped; the sweep frees the others unless they are
// kept.
bool library_sweep_is_due(const struct library *library);
void library_mark(struct binary *binary);
void library_sweep(struct library *library);
