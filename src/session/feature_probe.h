// Finds out what this user can record on this machine, by trying each thing.
#pragma once

#include "base/error.h"

enum feature_kind {
	FEATURE_BPF,
	FEATURE_PERF,
	FEATURE_POLL,
	FEATURE_ATTACH,
	FEATURE_WHOLE_MACHINE,
	FEATURE_KERNEL_FRAMES,
	FEATURE_KERNEL_NAMES,
	FEATURE_WAKERS,
	FEATURE_COUNTERS,
	FEATURE_LBR,
	FEATURE_PT,
	FEATURE_KERNEL_DEFER,
	FEATURE_COUNT,
};

struct feature {
	const char *name, *gives;
	bool works;
	struct error obstacle; // If not: why, and what would unlock it.
};

// Records nothing and changes no setting. Fails only if the trials themselves cannot be set up.
bool feature_probe_all(struct feature features[FEATURE_COUNT], struct error *err);
