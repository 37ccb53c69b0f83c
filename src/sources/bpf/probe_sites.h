// Where to put probes so as to time a function. It reads the machine code, so each architecture has its own.
#pragma once

#include "symbols/function_search.h"

struct probe_site {
	uint64_t address;     // An ELF address.
	uint32_t depth_bytes; // From SP there, up to SP at the function's entry.
	// For an entry, where calls use a link register: how far below that SP it is saved. 0 if unknown.
	uint32_t link_slot_bytes;
};

struct probe_sites {
	struct probe_site entry;
	VECTOR(struct probe_site) exits; // Its returns, and those of the code that it jumps to.
	bool leaves_unseen; // An exit is a jump to a function that cannot be followed, whose time is left
			    // out.
};

// A place that every call passes once, before it does any work. False if the code cannot be read.
bool probe_site_at_entry(const struct binary *binary, struct function_extent function,
			 struct probe_site *site);
// A place that execution comes to at once from that return address. The address is from the target's memory,
// so this is false unless decoding the function from its start shows that a call ends there.
bool probe_site_after_call(const struct binary *binary, struct function_extent function,
			   uint64_t return_address, struct probe_site *site);
// The caller frees `exits`, also on failure.
bool probe_sites_find(const struct binary *binary, struct function_search *search,
		      struct function_extent function, struct probe_sites *sites, struct error *err);
