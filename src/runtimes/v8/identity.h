// Tells which function a frame belonged to when its stack was copied, though the collector has run since.
//
// An address from the copy may hold another object by now. A name is given only if the same function was read
// at that address, or through the frame's closure, both before and after the copy; or, where nothing else was
// ever read there, if the closure or the feedback vector leads to it now.
#pragma once

#include "runtimes/v8/inlining.h"

// A zeroed one is empty.
struct v8_identities {
	struct v8_functions functions;
	struct arena arena;
	struct id_map sightings; // By the address of bytecode or optimized code; or for a closure, by its
				 // name's ID.
	struct id_map sites;     // By an address in JIT code.
	uint64_t live_address;   // One that can be read for as long as the process lives.
	bool has_named_callee;   // The walk has passed a JavaScript function.
};

// What a frame holds. Each is 0 where the frame does not have it yet.
struct v8_frame_slots {
	v8_object closure, bytecode, feedback;
};

// An address in JIT code.
struct v8_site {
	struct v8_code code; // Zeroed if there is none.
	bool was_replaced;   // Other code has been read here.
	uint64_t read_ns;
	struct v8_inlined
		inlined[2]; // For optimized code: as an interrupted address, and as a return address.
};

void v8_identities_free(struct v8_identities *identities);
size_t v8_identities_bytes(const struct v8_identities *identities);
// Brings it up to date, unless the process has ended. Never NULL.
struct v8_site *v8_site_at(struct v8_identities *identities, struct v8_heap *heap, uint64_t address);

// Each is NULL if the function is not certain.
const struct v8_name *v8_identify_unoptimized(struct v8_identities *identities, struct v8_heap *heap,
					      struct v8_frame_slots slots);
const struct v8_name *v8_identify_optimized(struct v8_identities *identities, struct v8_heap *heap,
					    struct v8_site *site, v8_object closure, uint64_t ip,
					    bool is_caller);
