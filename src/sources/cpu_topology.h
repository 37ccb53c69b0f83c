// What sysfs says of the machine's CPUs: which there are, and which PMU counts on each.
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"

struct cpu_list {
	VECTOR(int) numbers; // Ascending, with gaps.
};

// `which` is "online" or "present".
bool cpu_list_read(const char *which, struct cpu_list *cpus, struct error *err);
bool cpu_list_has(const struct cpu_list *cpus, int number);
void cpu_list_free(struct cpu_list *cpus);
DEFINE_AUTO_VALUE(cpu_list)

// The perf event type for raw events on that CPU: PERF_TYPE_RAW, unless its kind of core has a PMU of its
// own.
uint32_t core_pmu_type(const char *pmu_folder, int cpu);
