// A token bucket that steers the wait threshold.
#include "sources/bpf/wait_stack_budget.h"

#include "base/number.h"

static const uint64_t WINDOW_NS = 50 * NS_PER_MS, BURST_NS = 250 * NS_PER_MS;
static const uint64_t RAISED_LEAST_NS = 20 * NS_PER_US;

struct budget budget_start(uint64_t bytes_per_s, uint64_t threshold_ns, uint64_t most_ns, uint64_t now_ns)
{
	return (struct budget){bytes_per_s,
			       threshold_ns,
			       threshold_ns,
			       most_ns,
			       now_ns,
			       0,
			       scale(bytes_per_s, BURST_NS, NS_PER_S)};
}

uint64_t budget_update(struct budget *budget, uint64_t spent_bytes, uint64_t now_ns)
{
	if (now_ns - budget->checked_ns < WINDOW_NS)
		return budget->threshold_ns;
	uint64_t earned = scale(budget->bytes_per_s, now_ns - budget->checked_ns, NS_PER_S);
	uint64_t spent = spent_bytes - budget->spent_bytes;

	if (spent > budget->savings_bytes + earned) {
		uint64_t raised_ns =
			scale(MAX(budget->threshold_ns, RAISED_LEAST_NS), spent + spent / 4, earned);

		budget->threshold_ns = MAX(MIN(raised_ns, budget->most_ns), budget->asked_ns);
	} else if (spent < earned / 2) {
		// Slowly, since every thread whose sum the threshold falls below takes a stack at once.
		uint64_t lowered_ns =
			budget->threshold_ns - budget->threshold_ns / (spent < earned / 8 ? 4 : 16);

		budget->threshold_ns =
			lowered_ns < RAISED_LEAST_NS ? budget->asked_ns : MAX(lowered_ns, budget->asked_ns);
	}
	budget->savings_bytes = MIN(saturating_sub(budget->savings_bytes + earned, spent),
				    scale(budget->bytes_per_s, BURST_NS, NS_PER_S));
	budget->checked_ns = now_ns;
	budget->spent_bytes = spent_bytes;
	return budget->threshold_ns;
}
