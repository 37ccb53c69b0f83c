// Tells from cgroups' counters whether a wait for a CPU was for a quota. The bpf back end has no need of
// this.
#pragma once

#include "base/cleanup.h"
#include "model/event.h"

struct cpu_quotas *cpu_quotas_new(void);
void cpu_quotas_free(struct cpu_quotas *quotas);
DEFINE_AUTO(cpu_quotas)

struct cpu_wait {
	int32_t pid, tid;
	uint64_t since_ns, until_ns;
	uint64_t waited_ns; // Between those times.
	bool is_one_wait;   // Otherwise it may be a sum of brief wake-ups.
};

// FOR_UNKNOWN for a short wait. The name lasts until the next call.
struct raw_target cpu_quotas_explain(struct cpu_quotas *quotas, const struct cpu_wait *wait);
