// Everything that a report says about a selection, worked out once for text and JSON alike.
#pragma once

#include "analysis/causes.h"
#include "analysis/crews.h"
#include "analysis/gaps.h"

struct overview {
	const struct selection *selection;
	struct outlines outlines;
	struct crews crews;
	struct hotspots hotspots;
	struct causes causes;
	struct gaps gaps;
	VECTOR(const struct call *) calls; // Slow system calls, slowest first.
	uint64_t active_weight;            // All but the idle waits.
};

struct overview_options {
	size_t few; // As for crews_find().
	bool only_crews;
	size_t causes; // How many waits to follow to their causes; 0 for none.
};

// `selection` must outlive it.
struct overview *overview_new(const struct selection *selection, struct overview_options options);
void overview_free(struct overview *overview);
DEFINE_AUTO(overview)
