// Opens a plan's events on the target, and connects them to their rings.
#include "sources/perf/event_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/id_map.h"
#include "base/number.h"
#include "sources/attach.h"
#include "sources/perf/hardware_stacks.h"
#include "sources/sideband.h"

enum {
	SPARE_DESCRIPTORS = 128, // For binaries, /proc and the output.
	SCANS_MAX = 16,          // A process that keeps making threads would otherwise be scanned for ever.
};

struct event_fd {
	struct event_fds *event_fds;
	struct planned_event *planned;
	VECTOR(int) fds;
	struct cpu_counter *counter;
};

struct event_fds {
	struct plan *plan;
	struct cpu_list cpus;
	pid_list processes;
	int poll_fd, cgroup_fd;
	struct rings ring_kinds[RING_KIND_COUNT];
	VECTOR(struct event_fd) all;
	struct id_map events;      // By event ID.
	struct id_map opened_tids; // The threads of `processes` that have events of their own.
	size_t thread_count;       // Of all that were ever given some.
};

static bool connect_event(void *context, int cpu, int fd, struct error *err)
{
	const struct event_fd *event_fd = context;
	uint64_t id;

	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
		return fail_errno(err, "identifying perf event '%s'", event_fd->planned->name);
	id_map_put(&event_fd->event_fds->events, id, event_fd->planned);
	return rings_connect(&event_fd->event_fds->ring_kinds[event_fd->planned->ring_kind], cpu, fd, err);
}

static bool open_on_each_cpu(struct event_fd *event_fd, struct counter_scope scope, struct error *err)
{
	const struct planned_event *planned = event_fd->planned;
	struct branches *branches = planned->kind == PLAN_CLOCK ? event_fd->event_fds->plan->branches : NULL;

	vector_for_each (cpu, &event_fd->event_fds->cpus.numbers) {
		scope.cpu = *cpu;

		int fd = branches ? branches_open(branches, &planned->attr, scope, err)
				  : counter_open(planned->name, &planned->attr, scope, err);

		if (fd == BRANCHES_INHERITED)
			continue;
		if (fd < 0)
			return false;
		vector_push(&event_fd->fds, fd);
		if (!connect_event(event_fd, *cpu, fd, err))
			return false;
	}
	return true;
}

static void pause_rings(struct event_fds *event_fds, bool paused)
{
	for (struct rings *ring_kind = event_fds->ring_kinds;
	     ring_kind < event_fds->ring_kinds + RING_KIND_COUNT; ring_kind++) {
		vector_for_each (ring, &ring_kind->all)
			ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)paused);
	}
}

static bool open_on_cpus(struct event_fd *event_fd, struct error *err)
{
	struct event_fds *event_fds = event_fd->event_fds;
	bool in_cgroup = event_fds->cgroup_fd >= 0 && event_fd->planned->kind != PLAN_OUTER_WAKES;
	struct cpu_counter_options options = {.name = event_fd->planned->name,
					      .attr = event_fd->planned->attr,
					      .cgroup_fd = in_cgroup ? &event_fds->cgroup_fd : NULL,
					      .attach = connect_event,
					      .context = event_fd};

	if (event_fd->planned->kind == PLAN_CLOCK && event_fds->plan->branches)
		return open_on_each_cpu(
			event_fd,
			(struct counter_scope){.task = event_fds->cgroup_fd, .is_cgroup = in_cgroup}, err);
	event_fd->counter = cpu_counter_open(&options, err);
	return event_fd->counter;
}

// A target thread's event hangs up when the thread exits, so rings belong to idle events on dwell itself.
static bool make_rings(struct event_fds *event_fds, const struct planned_event *planned, struct error *err)
{
	struct perf_event_attr attr = sideband_attr();

	if (event_fds->ring_kinds[planned->ring_kind].all.count)
		return true;
	attr.watermark = true;
	attr.wakeup_watermark = planned->attr.wakeup_watermark;
	vector_for_each (cpu, &event_fds->cpus.numbers) {
		AUTO_CLOSE int fd =
			counter_open(planned->name, &attr, (struct counter_scope){.cpu = *cpu}, err);

		if (fd < 0 || !rings_connect(&event_fds->ring_kinds[planned->ring_kind], *cpu, fd, err))
			return false;
	}
	return true;
}

static bool open_on_thread(struct event_fds *event_fds, int32_t tid, bool may_inherit, struct error *err)
{
	id_map_set(&event_fds->opened_tids, tid, true);
	vector_for_each (event_fd, &event_fds->all) {
		if (!event_fd->counter &&
		    !open_on_each_cpu(event_fd,
				      (struct counter_scope){.task = tid, .may_inherit = may_inherit}, err))
			return err->code == ESRCH;
	}
	event_fds->thread_count++;
	return true;
}

static void list_threads(const struct event_fds *event_fds, pid_list *tids)
{
	vector_for_each (pid, &event_fds->processes)
		procfs_list_threads(*pid, tids);
}

// A thread inherits only the events that its parent had by then. So one that starts during a scan is given
// its own by the next, and its records may come twice.
static bool open_on_new_threads(struct event_fds *event_fds, struct error *err)
{
	for (size_t scans = 0, known = SIZE_MAX; scans < SCANS_MAX && known != event_fds->opened_tids.count;
	     scans++) {
		AUTO(vector) pid_list tids = {0};

		known = event_fds->opened_tids.count;
		list_threads(event_fds, &tids);
		vector_for_each (tid, &tids) {
			if (!id_map_get(&event_fds->opened_tids, *tid) &&
			    !open_on_thread(event_fds, *tid, known > 0, err))
				return false;
		}
	}
	return true;
}

static bool open_on_target(struct event_fds *event_fds, struct error *err)
{
	vector_for_each (event_fd, &event_fds->all) {
		if (!(plan_is_cpu_wide(event_fds->plan, event_fd->planned)
			      ? open_on_cpus(event_fd, err)
			      : make_rings(event_fds, event_fd->planned, err)))
			return false;
	}
	pause_rings(event_fds, true);
	return open_on_new_threads(event_fds, err);
}

// Raises the limit on open files as far as this user may, and returns it.
static size_t raise_file_limit(size_t needed)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	if (needed > limit.rlim_max && setrlimit(RLIMIT_NOFILE, &(struct rlimit){needed, needed}) == 0)
		return needed;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_max;
}

static size_t descriptors_for(const struct event_fds *event_fds, size_t thread_count)
{
	size_t per_cpu = event_fds->plan->events.count - plan_has(event_fds->plan, PLAN_OUTER_WAKES);
	// The rings take as many as a thread does.
	size_t events = (MAX(thread_count, 1) + 1) * event_fds->cpus.numbers.count * per_cpu;

	return events + MIN(events * 2, SPARE_DESCRIPTORS);
}

// Drops optional events until there are descriptors for 1.5 times the threads, as more may start meanwhile.
static bool fit_file_limit(struct event_fds *event_fds, struct error *err)
{
	AUTO(vector) pid_list tids = {0};

	list_threads(event_fds, &tids);

	size_t roomy_count = tids.count + tids.count / 2;
	size_t limit = raise_file_limit(descriptors_for(event_fds, roomy_count) + SPARE_DESCRIPTORS);
	AUTO_FREE char *reason = format_string(
		"perf events for %zu threads on %zu CPUs need more open files, and the limit is %zu; "
		"raise `ulimit -Hn`, or use --backend bpf",
		tids.count, event_fds->cpus.numbers.count, limit);

	while (descriptors_for(event_fds, roomy_count) > limit && plan_shed(event_fds->plan, reason))
		;
	return descriptors_for(event_fds, tids.count) <= limit || fail(err, "%s", reason);
}

static bool find_places(struct event_fds *event_fds, struct error *err)
{
	const struct target *target = &event_fds->plan->options->target;

	if (target->kind == TARGET_CGROUP && event_fds->plan->cpu_wide) {
		event_fds->cgroup_fd = open(target->cgroup, O_DIRECTORY | O_CLOEXEC);
		if (event_fds->cgroup_fd < 0)
			return fail_errno(err, "opening the cgroup %s", target->cgroup);
	}
	if (event_fds->plan->cpu_wide)
		return cpu_list_read("online", &event_fds->cpus, err);
	// A thread's event may name a CPU that is offline, and works once it comes online.
	return cpu_list_read("present", &event_fds->cpus, err) &&
	       attach_list_processes(target, &event_fds->processes, err);
}

struct event_fds *event_fds_open(struct plan *plan, struct error *err)
{
	AUTO(event_fds) struct event_fds *event_fds = NEW(struct event_fds);
	bool every_wait = !plan->options->wait_threshold_ns;

	*event_fds =
		(struct event_fds){.plan = plan, .cgroup_fd = -1, .poll_fd = epoll_create1(EPOLL_CLOEXEC)};
	if (event_fds->poll_fd < 0) {
		error_set_errno(err, "watching perf buffers");
		return NULL;
	}
	if (!find_places(event_fds, err) || !fit_file_limit(event_fds, err))
		return NULL;
	for (size_t ring_kind = 0; ring_kind < RING_KIND_COUNT; ring_kind++) {
		event_fds->ring_kinds[ring_kind].ring_bytes = plan->ring_bytes[ring_kind];
		event_fds->ring_kinds[ring_kind].poll_fd =
			ring_kind != RING_WAIT_STACKS || every_wait ? event_fds->poll_fd : -1;
	}
	vector_for_each (planned, &plan->events)
		vector_push(&event_fds->all, (struct event_fd){.event_fds = event_fds, .planned = planned});
	return open_on_target(event_fds, err) ? TAKE(event_fds) : NULL;
}

void event_fds_free(struct event_fds *event_fds)
{
	if (!event_fds)
		return;
	vector_for_each (event_fd, &event_fds->all) {
		vector_for_each (fd, &event_fd->fds)
			close(*fd);
		vector_free(&event_fd->fds);
		cpu_counter_free(event_fd->counter);
	}
	for (size_t ring_kind = 0; ring_kind < RING_KIND_COUNT; ring_kind++)
		rings_free(&event_fds->ring_kinds[ring_kind]);
	descriptor_cleanup(&event_fds->poll_fd);
	descriptor_cleanup(&event_fds->cgroup_fd);
	cpu_list_free(&event_fds->cpus);
	vector_free(&event_fds->processes);
	vector_free(&event_fds->all);
	id_map_free(&event_fds->events);
	id_map_free(&event_fds->opened_tids);
	free(event_fds);
}

// Threads' events have counted since they were opened: enabling them now would miss a thread that is being
// forked, and would take long enough to give each thread a different start.
bool event_fds_start(struct event_fds *event_fds, struct error *err)
{
	vector_for_each (event_fd, &event_fds->all) {
		if (event_fd->counter && !event_fd->planned->attr.disabled)
			cpu_counter_enable(event_fd->counter, true);
	}
	// A process that was forked before its parent had events has inherited none.
	if (!event_fds->plan->cpu_wide) {
		event_fds->processes.count = 0;
		if (!attach_list_processes(&event_fds->plan->options->target, &event_fds->processes, err))
			return false;
	}
	if (!open_on_new_threads(event_fds, err))
		return false;
	pause_rings(event_fds, false);
	return true;
}

bool event_fds_add_process(struct event_fds *event_fds, int32_t pid, struct error *err)
{
	AUTO(vector) pid_list tids = {0};

	procfs_list_threads(pid, &tids);

	size_t needed = descriptors_for(event_fds, event_fds->thread_count + tids.count);

	if (needed > raise_file_limit(needed))
		return fail(err,
			    "its perf events need more open files; raise `ulimit -Hn`, or use --backend bpf");
	// Threads that have exited may have had the same IDs.
	id_map_free(&event_fds->opened_tids);
	event_fds->processes.count = 0;
	vector_push(&event_fds->processes, pid);
	return open_on_new_threads(event_fds, err);
}

void event_fds_enable(struct event_fds *event_fds, enum planned_event_kind kind, bool enabled)
{
	vector_for_each (event_fd, &event_fds->all) {
		if (event_fd->planned->kind != kind)
			continue;
		event_fd->planned->attr.disabled = !enabled; // For threads that are given events later.
		vector_for_each (fd, &event_fd->fds)
			ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		if (event_fd->counter)
			cpu_counter_enable(event_fd->counter, enabled);
	}
}

// Closing them would make the threads' sets of events differ from their parent's. The kernel could then no
// longer swap two sets at a switch, and would stop and start the sampling timer each time.
void event_fds_retire_wakes(struct event_fds *event_fds)
{
	event_fds_enable(event_fds, PLAN_WAKES, false);
	// On some kernels even a disabled event hears of its own thread's wake-ups.
	vector_for_each (event_fd, &event_fds->all) {
		for (size_t i = 0; event_fd->planned->kind == PLAN_WAKES && i < event_fd->fds.count; i++)
			ioctl(event_fd->fds.items[i], PERF_EVENT_IOC_SET_FILTER, "pid < 0");
	}
}

uint64_t event_fds_budget(const struct event_fds *event_fds, uint64_t per_cpu_second, uint64_t elapsed_ns)
{
	return scale(elapsed_ns, per_cpu_second * event_fds->ring_kinds[RING_TASKS].all.count, NS_PER_S);
}

bool event_fds_follow_cpus(struct event_fds *event_fds)
{
	bool added = false;

	vector_for_each (event_fd, &event_fds->all)
		added |= event_fd->counter && cpu_counter_follow_cpus(event_fd->counter) &&
			 event_fd->planned->kind == PLAN_TASKS;
	return added;
}

int event_fds_fd(const struct event_fds *event_fds)
{
	return event_fds->poll_fd;
}

struct rings *event_fds_rings(struct event_fds *event_fds, enum ring_kind ring_kind)
{
	return &event_fds->ring_kinds[ring_kind];
}

const struct planned_event *event_fds_find(const struct event_fds *event_fds, uint64_t id)
{
	return id_map_find(&event_fds->events, id);
}
