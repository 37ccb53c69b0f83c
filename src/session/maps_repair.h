// Keeps stacks right where the kernel's records of mappings fall short: when some are lost, and when code
// moves without one, as with mremap().
#pragma once

#include "binary/machine.h"
#include "model/event.h"
#include "unwind/walker.h"

// Only `live` processes can be looked up in /proc. The machine must outlive the result.
struct maps_repair *maps_repair_new(struct machine *machine, bool live);
void maps_repair_free(struct maps_repair *repair);

// Call these two for every event: before the machine is told of it, and after.
void maps_repair_advance(struct maps_repair *repair, uint64_t time_ns);
void maps_repair_observe(struct maps_repair *repair, const struct event *event);

// Cuts the process's walk before its first frame whose code may have been replaced unseen.
void maps_repair_cut_stale(struct maps_repair *repair, int32_t pid, struct walk *walk);
// Looks for unreported code, if the walk suggests some. True if the mappings changed: walk again then.
bool maps_repair_find_unreported(struct maps_repair *repair, const struct event *event,
				 const struct walk *walk);
