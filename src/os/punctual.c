// Getting a CPU on time, however busy the target keeps them.
#include "os/punctual.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/number.h"

#define SLICE_NS (200 * NS_PER_US)

// The kernel's struct sched_attr, which glibc declares only from 2.41.
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

struct haste haste_begin(void)
{
	struct haste haste = {getpriority(PRIO_PROCESS, (id_t)gettid())};

	setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
	return haste;
}

void haste_free(struct haste *haste)
{
	setpriority(PRIO_PROCESS, (id_t)gettid(), haste->usual_nice);
}

void punctual_claim_cpu(void)
{
	// Only root may raise its priority. From Linux 6.12, anyone may ask for short, prompt slices.
	haste_begin();
	if (sched_getscheduler(0) != SCHED_OTHER)
		return;

	struct scheduling wanted = {.size = sizeof(wanted),
				    .nice = getpriority(PRIO_PROCESS, (id_t)gettid()),
				    .runtime_ns = SLICE_NS};

	syscall(SYS_sched_setattr, 0, &wanted, 0);
}
