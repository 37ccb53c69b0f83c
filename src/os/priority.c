// Getting a CPU on time, however busy the target keeps them.
#include "os/priority.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"

// Shorter than the default slice of 0.7 ms or more, so that waking preempts; the kernel's least is 0.1 ms.
#define SLICE_NS (200 * NS_PER_US)
// /proc/loadavg counts the threads of one instant, so a lower count is believed only after this long.
#define PRIORITY_BOOST_HOLD_NS NS_PER_S
#define WEIGHT_A_LEVEL 1.25 // The scheduler's ratio of weights between two nice values.

enum { LOAD_TEXT_BYTES = 256 };

// The kernel's struct sched_attr, which glibc declares only from 2.41.
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

// By how much to lower a nice value so as to weigh about as much as the other threads that want each CPU.
static int levels_needed(int cpus)
{
	AUTO_FREE char *text = file_read_path("/proc/loadavg", LOAD_TEXT_BYTES, NULL, NULL);
	char *slash = text ? strchr(text, '/') : NULL;
	char *field = slash ? memrchr(text, ' ', slash - text) : NULL;
	double rivals = field ? (strtod(field, NULL) - 1) / cpus : 0;

	return rivals > 1 ? (int)fmin(log(rivals) / log(WEIGHT_A_LEVEL), -PRIO_MIN) : 0;
}

static void set_nice(int nice)
{
	setpriority(PRIO_PROCESS, (id_t)gettid(), MAX(nice, PRIO_MIN));
}

struct priority_boost priority_boost_begin(void)
{
	struct priority_boost boost = {.usual_nice = getpriority(PRIO_PROCESS, (id_t)gettid()),
				       .cpus = (int)sysconf(_SC_NPROCESSORS_ONLN)};

	priority_boost_update(&boost);
	return boost;
}

// Load comes in bursts, so the priority falls only slowly.
void priority_boost_update(struct priority_boost *boost)
{
	uint64_t now_ns = monotonic_ns();
	int levels = levels_needed(boost->cpus);

	if (levels >= boost->levels)
		boost->needed_ns = now_ns;
	if (levels == boost->levels ||
	    (levels < boost->levels && now_ns - boost->needed_ns < PRIORITY_BOOST_HOLD_NS))
		return;
	boost->levels = levels;
	set_nice(boost->usual_nice - levels);
}

void priority_boost_free(struct priority_boost *boost)
{
	if (TAKE_AS(boost->levels, 0))
		set_nice(boost->usual_nice);
}

void priority_claim_cpu(void)
{
	// Only root may raise its priority. From Linux 6.12, anyone may ask for short, prompt slices.
	set_nice(PRIO_MIN);
	if (sched_getscheduler(0) != SCHED_OTHER)
		return;

	struct scheduling wanted = {.size = sizeof(wanted),
				    .nice = getpriority(PRIO_PROCESS, (id_t)gettid()),
				    .runtime_ns = SLICE_NS};

	syscall(SYS_sched_setattr, 0, &wanted, 0);
}
