// The binaries that a machine's processes map, each held once.
#pragma once

#include "base/id_map.h"
#include "base/vector.h"
#include "binary/machine.h"

// Start with the options set and the rest zeroed.
struct binary_cache {
	struct machine_options options;
	bool this_kernel;
	struct id_map by_identity;
	VECTOR(struct cache_entry *) entries;
	size_t count_after_sweep, detached_bytes;
};

void binary_cache_free(struct binary_cache *cache);
// The binary behind a mapping that a thread with this root made, or NULL for JIT code.
struct binary *binary_cache_find(struct binary_cache *cache, int32_t tid, int root_fd,
				 const struct mapping_report *report);
struct binary *binary_cache_add_kernel(struct binary_cache *cache, const struct mapping_report *report);
void binary_cache_keep(struct binary_cache *cache, struct binary *binary);
void binary_cache_release(struct binary *binary);

// When a sweep is due, mark each binary that is still mapped; the sweep frees the others unless they are
// kept.
bool binary_cache_sweep_is_due(const struct binary_cache *cache);
void binary_cache_mark(struct binary *binary);
void binary_cache_sweep(struct binary_cache *cache);
