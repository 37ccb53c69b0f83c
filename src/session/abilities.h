// Finds out what this user can record on this machine, by trying each thing.
#pragma once

#include "base/error.h"

enum ability_kind {
	ABILITY_BPF,
	ABILITY_PERF,
	ABILITY_POLL,
	ABILITY_ATTACH,
	ABILITY_WHOLE_MACHINE,
	ABILITY_KERNEL_FRAMES,
	ABILITY_KERNEL_NAMES,
	ABILITY_WAKERS,
	ABILITY_COUNTERS,
	ABILITY_LBR,
	ABILITY_PT,
	ABILITY_KERNEL_DEFER,
	ABILITY_COUNT,
};

struct ability {
	const char *name, *gives;
	bool works;
	struct error obstacle; // If not: why, and what would unlock it.
};

// Records nothing and changes no setting. Fails only if the trials themselves cannot be set up.
bool abilities_try(struct ability abilities[ABILITY_COUNT], struct error *err);
