// What this kernel lets this user do with perf events.
#include "sources/perf/kernel_support.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/stat.h>

#include "os/lockdown.h"
#include "os/procfs.h"
#include "perfabi/attr.h"
#include "sources/perf_events.h"
#include "sources/tracepoint.h"

// The inode number that the kernel reserves for its first PID namespace.
#define FIRST_PID_NAMESPACE 0xeffffffcU

static bool opens_on_self(bool in_kernel, bool deferred, struct error *err)
{
	struct perf_event_attr attr;

	if (!counter_describe("cpu-clock", 0, 1, &attr, err))
		return false;
	attr.exclude_kernel = !in_kernel;
	attr_set_flag(&attr, ATTR_DEFER_CALLCHAIN, deferred);

	AUTO_CLOSE int fd = counter_open("cpu-clock", &attr, (struct counter_scope){.cpu = -1}, err);

	return fd >= 0;
}

bool perf_may_sample(bool in_kernel, struct error *err)
{
	return opens_on_self(in_kernel, false, err);
}

bool perf_may_defer(struct error *err)
{
	struct error refusal;

	if (opens_on_self(false, true, &refusal))
		return true;
	return fail(err, "%s",
		    refusal.code == EINVAL ? "deferred callchains need Linux 6.19" : refusal.message);
}

bool perf_may_filter_by_cgroup(const char *directory)
{
	AUTO_CLOSE int cgroup_fd = open(directory, O_DIRECTORY | O_CLOEXEC);
	struct counter_scope scope = {.task = cgroup_fd, .cpu = sched_getcpu(), .is_cgroup = true};
	struct perf_event_attr attr;

	if (cgroup_fd < 0 || !counter_describe("cpu-clock", 0, 1, &attr, NULL))
		return false;

	AUTO_CLOSE int fd = counter_open("cpu-clock", &attr, scope, NULL);

	return fd >= 0;
}

// Trying would take long, as the kernel waits for every CPU when a tracepoint is closed.
static bool may_read_tracepoints(void)
{
	const uint64_t enough = UINT64_C(1) << CAP_PERFMON | UINT64_C(1) << CAP_SYS_ADMIN;
	struct procfs_status status;
	int64_t level;

	return (procfs_read_status(getpid(), getpid(), &status) && (status.capabilities & enough)) ||
	       (procfs_read_sysctl("kernel/perf_event_paranoid", &level) && level < 0);
}

bool perf_may_see_wakers(struct error *err)
{
	struct stat namespace;
	uint64_t id;

	if (!lockdown_allows("tracepoints", err))
		return false;
	// A tracepoint names threads as the first namespace does.
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
		return fail(err, "dwell is in a PID namespace; use --backend bpf");
	if (!may_read_tracepoints())
		return fail(err, "the scheduler's tracepoints need root; run dwell with sudo");
	return tracepoint_id("sched/sched_waking", &id, err);
}
