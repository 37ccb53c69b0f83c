// Copies entries from one catalog to another as they are asked for, each with what it refers to.
#pragma once

#include "model/profile.h"

struct catalog_remap {
	const struct catalog *from;
	struct catalog *into;
	uint32_t *strings, *modules, *frames, *stacks; // What each ID became; 0 until it is asked for.
};

// An entry that `into` has already is used as it is, except that a frame takes the fuller of two namings.
// `from` must not change while the remapping lasts.
struct catalog_remap catalog_remap_start(struct catalog *into, const struct catalog *from);
void catalog_remap_free(struct catalog_remap *remap);
DEFINE_AUTO_VALUE(catalog_remap)

string_id remap_string(struct catalog_remap *remap, string_id string);
module_id remap_module(struct catalog_remap *remap, module_id module);
frame_id remap_frame(struct catalog_remap *remap, frame_id frame);
stack_id remap_stack(struct catalog_remap *remap, stack_id stack);
target_id remap_target(struct catalog_remap *remap, target_id target);

// These change the IDs in place. Indexes of threads and counters stay as they are.
void remap_thread(struct catalog_remap *remap, struct thread *thread);
void remap_interval(struct catalog_remap *remap, struct interval *interval);
void remap_syscall(struct catalog_remap *remap, struct slow_syscall *call);
void remap_request(struct catalog_remap *remap, struct request *request);
void remap_info(struct catalog_remap *remap, struct profile_info *info);
