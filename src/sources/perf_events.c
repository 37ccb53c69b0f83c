// Opens perf events, on one thread or on every CPU, and explains refusals.
#include "sources/perf_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "os/procfs.h"
#include "perfabi/event_name.h"
#include "sources/tracepoint.h"

enum { CPU_CHECK_INTERVAL_MS = 100 };

bool counter_describe(const char *name, uint64_t period, uint32_t frequency_hz, struct perf_event_attr *attr,
		      struct error *err)
{
	char tracepoint[EVENT_NAME_BYTES];
	int64_t limit_hz = frequency_hz;

	*attr = (struct perf_event_attr){
		.size = sizeof(*attr), .disabled = true, .use_clockid = true, .clockid = CLOCK_MONOTONIC};
	if (!event_name_parse(name, attr, tracepoint, err))
		return false;
	if (attr->type == PERF_TYPE_TRACEPOINT) {
		uint64_t id;

		if (!tracepoint_id(tracepoint, &id, err))
			return fail_while(err, "event '%s'", name);
		attr->config = id;
		period = MAX(period, 1);
	}
	attr->freq = !period;
	if (attr->freq)
		procfs_read_sysctl("kernel/perf_event_max_sample_rate", &limit_hz);
	attr->sample_period = attr->freq ? (uint64_t)MIN(limit_hz, frequency_hz) : period;
	return true;
}

static void advise_on_permission(const struct perf_event_attr *attr, struct counter_scope scope,
				 struct error *err)
{
	bool whole_cpu = scope.task < 0 || scope.is_cgroup;
	int needed = whole_cpu ? 0 : attr->exclude_kernel ? 2 : 1;
	int64_t level;

	if (procfs_read_sysctl("kernel/perf_event_paranoid", &level) && level > needed && geteuid() != 0)
		error_advise(err,
			     "kernel.perf_event_paranoid is %d: run dwell with sudo, or "
			     "`sudo sysctl kernel.perf_event_paranoid=%d`",
			     (int)level, needed);
	else if (!whole_cpu && scope.task > 0 && err->code == EACCES)
		error_advise(err, "thread %d is another user's, or is protected: run dwell with sudo",
			     scope.task);
	else
		error_advise(err, "a seccomp filter or security policy forbids perf events here; in Docker, "
				  "add `--cap-add PERFMON`");
}

static void advise(const struct perf_event_attr *attr, struct counter_scope scope, struct error *err)
{
	bool hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
	struct rlimit limit;

	if (err->code == EACCES || err->code == EPERM)
		advise_on_permission(attr, scope, err);
	else if (err->code == ENOSYS)
		error_advise(err, "this kernel or container has no perf events");
	else if (err->code == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
		error_advise(err, "the limit is %llu: raise `ulimit -n`", (unsigned long long)limit.rlim_cur);
	else if (hardware && (err->code == ENOENT || err->code == EOPNOTSUPP || err->code == EINVAL))
		error_advise(
			err,
			"this CPU cannot sample it, and most virtual machines have no hardware counters");
}

// `attr` is a copy, as the kernel writes to it when it refuses the size.
static int open_event(struct perf_event_attr attr, struct counter_scope scope)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);

	return (int)syscall(SYS_perf_event_open, &attr, scope.task, scope.cpu,
			    scope.group_fd ? *scope.group_fd : -1, flags);
}

int counter_open(const char *name, const struct perf_event_attr *attr, struct counter_scope scope,
		 struct error *err)
{
	int fd = open_event(*attr, scope);

	// On a hybrid processor PERF_TYPE_RAW means one kind of core. The others have types of their own.
	if (fd < 0 && errno == ENOENT && attr->type == PERF_TYPE_RAW) {
		struct perf_event_attr for_core = *attr;

		for_core.type = core_pmu_type(PMU_FOLDER, scope.cpu);
		fd = open_event(for_core, scope);
	}
	if (fd < 0 && err) {
		error_set_errno(err, "opening perf event '%s'", name);
		advise(attr, scope, err);
	}
	return fd;
}

struct cpu_event {
	int cpu, fd;
};

struct cpu_counter {
	struct cpu_counter_options options;
	VECTOR(struct cpu_event) events;
	bool enabled;
	uint64_t looked_ns;
};

static bool open_on_cpu(struct cpu_counter *counter, int cpu, struct error *err)
{
	const struct cpu_counter_options *options = &counter->options;
	struct counter_scope scope = {.task = options->cgroup_fd ? *options->cgroup_fd : -1,
				      .cpu = cpu,
				      .is_cgroup = options->cgroup_fd};
	AUTO_CLOSE int fd = counter_open(options->name, &options->attr, scope, err);

	if (fd < 0 || !options->attach(options->context, cpu, fd, err))
		return false;
	if (counter->enabled)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	vector_push(&counter->events, (struct cpu_event){.cpu = cpu, .fd = TAKE_FD(fd)});
	return true;
}

struct cpu_counter *cpu_counter_open(const struct cpu_counter_options *options, struct error *err)
{
	AUTO(cpu_counter) struct cpu_counter *counter = NEW(struct cpu_counter);
	AUTO(cpu_list) struct cpu_list online = {0};

	counter->options = *options;
	counter->options.attr.disabled = true;
	if (!cpu_list_read("online", &online, err))
		return NULL;
	vector_for_each (cpu, &online.numbers) {
		if (!open_on_cpu(counter, *cpu, err))
			return NULL;
	}
	return TAKE(counter);
}

void cpu_counter_free(struct cpu_counter *counter)
{
	if (!counter)
		return;
	vector_for_each (event, &counter->events)
		close(event->fd);
	vector_free(&counter->events);
	free(counter);
}

void cpu_counter_enable(struct cpu_counter *counter, bool enabled)
{
	counter->enabled = enabled;
	vector_for_each (event, &counter->events)
		ioctl(event->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

// An event dies with its CPU and stays dead when the CPU returns, so close it. Afterwards `online` has only
// the CPUs without an event.
static void drop_dead_events(struct cpu_counter *counter, struct cpu_list *online)
{
	AUTO(cpu_list) struct cpu_list covered = {0};
	size_t uncovered = 0;

	vector_for_each (event, &counter->events) {
		if (!cpu_list_has(online, event->cpu)) {
			close(event->fd);
			continue;
		}
		counter->events.items[covered.numbers.count] = *event;
		vector_push(&covered.numbers, event->cpu);
	}
	counter->events.count = covered.numbers.count;
	vector_for_each (cpu, &online->numbers) {
		if (!cpu_list_has(&covered, *cpu))
			online->numbers.items[uncovered++] = *cpu;
	}
	online->numbers.count = uncovered;
}

bool cpu_counter_follow_cpus(struct cpu_counter *counter)
{
	AUTO(cpu_list) struct cpu_list cpus = {0};
	uint64_t now_ns = monotonic_ns();
	bool added = false;

	if (now_ns - counter->looked_ns < CPU_CHECK_INTERVAL_MS * NS_PER_MS)
		return false;
	counter->looked_ns = now_ns;
	if (!cpu_list_read("online", &cpus, NULL))
		return false;
	drop_dead_events(counter, &cpus);
	vector_for_each (cpu, &cpus.numbers)
		added |= open_on_cpu(counter, *cpu, NULL);
	return added;
}
