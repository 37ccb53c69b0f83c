// Getting a CPU on time, however busy the target keeps them.
#include "os/punctual.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"

#define SLICE_NS (200 * NS_PER_US)
#define HASTE_HOLD_NS NS_PER_S
#define WEIGHT_A_STEP 1.25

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
static int steps_needed(void)
{
	AUTO_FREE char *text = file_read_path("/proc/loadavg", LOAD_TEXT_BYTES, NULL, NULL);
	char *slash = text ? strchr(text, '/') : NULL;
	char *field = slash ? memrchr(text, ' ', slash - text) : NULL;
	double rivals = field ? (strtod(field, NULL) - 1) / (double)sysconf(_SC_NPROCESSORS_ONLN) : 0;

	return rivals > 1 ? (int)(log(rivals) / log(WEIGHT_A_STEP)) : 0;
}

static void set_nice(int nice)
{
	setpriority(PRIO_PROCESS, (id_t)gettid(), MAX(nice, PRIO_MIN));
}

struct haste haste_begin(void)
{
	struct haste haste = {.usual_nice = getpriority(PRIO_PROCESS, (id_t)gettid())};

	haste_keep_up(&haste);
	return haste;
}

// Load comes in bursts, so the priority falls only slowly.
void haste_keep_up(struct haste *haste)
{
	uint64_t now_ns = monotonic_ns();
	int steps = MIN(steps_needed(), -PRIO_MIN);

	if (steps >= haste->steps)
		haste->needed_ns = now_ns;
	if (steps == haste->steps || (steps < haste->steps && now_ns - haste->needed_ns < HASTE_HOLD_NS))
		return;
	haste->steps = steps;
	set_nice(haste->usual_nice - steps);
}

void haste_free(struct haste *haste)
{
	if (TAKE_AS(haste->steps, 0))
		set_nice(haste->usual_nice);
}

void punctual_claim_cpu(void)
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
