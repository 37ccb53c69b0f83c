// Gathers slices into the places where time went: running functions, waits, and locks.
#pragma once

#include "analysis/outline.h"
#include "analysis/selection.h"

struct tally {
	uint64_t weight, count;
	uint64_t uncounted_weight; // Of waits whose number the back end could not tell.
	uint64_t longest_ns;       // Of the waits that were kept one by one; 0 if none was.
	uint32_t threads;
	uint32_t last_thread; // Plus one.
};

enum hotspot_class { HOTSPOT_RUNNING, HOTSPOT_WAIT, HOTSPOT_IDLE, HOTSPOT_CLASS_COUNT };

// One way of getting to a hotspot.
struct branch {
	uint32_t hotspot;
	path_id outline;
	string_id name; // Of its threads: the one with most of the weight, if there is one.
	uint64_t weight;
	uint64_t name_lead; // The weight with that name exceeds the rest by at most this.
};

// Time in the kernel counts for the user function that entered it. All waiting for a CPU is one hotspot,
// and so is all stopped time.
struct hotspot {
	uint32_t id; // What `of_slice` has for it.
	enum hotspot_class class;
	enum wait_kind wait_kind;
	function_id function;
	function_id caller; // Only where `function` has no name: code without symbols is told apart by it.
	struct tally tally;
	uint64_t kernel_weight;      // Running only.
	function_id kernel_function; // Where more of that went than to any other.
	uint64_t kernel_function_weight;
	uint64_t woken_by_threads;     // The weight of the waits that recorded threads ended.
	const struct branch *branches; // Heaviest first; at least one.
	size_t branch_count;
};

struct lock_waits {
	frame_id lock;
	struct tally tally;
	uint64_t idle_weight;
	struct slice heaviest;
};

#define NO_HOTSPOT UINT32_MAX

struct hotspots {
	VECTOR(struct hotspot) all;      // Heaviest first.
	VECTOR(struct lock_waits) locks; // By the weight that is not idle.
	uint64_t class_weight[HOTSPOT_CLASS_COUNT];
	uint32_t *of_slice; // NO_HOTSPOT for lost time.
	VECTOR(struct branch) branches;
};

struct hotspots hotspots_find(const struct selection *selection, struct outlines *outlines);
void hotspots_free(struct hotspots *hotspots);
DEFINE_AUTO_VALUE(hotspots)

// The lock's name if it is a global, or else its address. Untrusted; the caller frees it.
char *lock_name(const struct catalog *catalog, frame_id lock);
