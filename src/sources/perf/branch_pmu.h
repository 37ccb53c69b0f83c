// Reads what sysfs says of the processor's branch hardware.
#pragma once

#include "base/error.h"
#include "pt/clock.h"

// The Intel PT event that gives call stacks, with times.
struct trace_pmu {
	uint32_t type;
	uint64_t config;
	struct mtc_scale mtc;
};

bool trace_pmu_read(const char *pmu_folder, struct trace_pmu *pmu, struct error *err);
// Whether last branch records can follow calls and returns.
bool lbr_pmu_check(const char *pmu_folder, struct error *err);
