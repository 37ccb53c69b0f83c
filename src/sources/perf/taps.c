// Opens a plan's streams on the target, and connects them to their rings.
#include "sources/perf/taps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/id_map.h"
#include "base/number.h"
#include "sources/attach.h"
#include "sources/perf/branches.h"
#include "sources/sideband.h"

enum {
	SPARE_DESCRIPTORS = 128, // For binaries, /proc and the output.
	SCANS_MAX = 16,
};

struct tap {
	struct taps *taps;
	struct stream *stream;
	VECTOR(int) fds;
	struct cpu_counter *counter;
};

struct taps {
	struct plan *plan;
	struct cpu_list cpus;
	pid_list processes;
	int poll_fd, cgroup_fd;
	struct rings lanes[LANE_COUNT];
	VECTOR(struct tap) all;
	struct id_map streams; // By event ID.
	struct id_map tapped;  // The threads that have events of their own.
};

static bool connect_event(void *context, int cpu, int fd, struct error *err)
{
	const struct tap *tap = context;
	uint64_t id;

	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
		return fail_errno(err, "identifying perf event '%s'", tap->stream->name);
	id_map_put(&tap->taps->streams, id, tap->stream);
	return rings_connect(&tap->taps->lanes[tap->stream->lane], cpu, fd, err);
}

static bool open_on_each_cpu(struct tap *tap, struct counter_place place, struct error *err)
{
	const struct stream *stream = tap->stream;
	struct branches *branches = stream->kind == STREAM_CLOCK ? tap->taps->plan->branches : NULL;

	vector_for_each (cpu, &tap->taps->cpus.numbers) {
		place.cpu = *cpu;

		int fd = branches ? branches_open(branches, &stream->attr, place, err)
				  : counter_open(stream->name, &stream->attr, place, err);

		if (fd < 0)
			return false;
		vector_push(&tap->fds, fd);
		if (!connect_event(tap, *cpu, fd, err))
			return false;
	}
	return true;
}

static void pause_rings(struct taps *taps, bool paused)
{
	for (struct rings *lane = taps->lanes; lane < taps->lanes + LANE_COUNT; lane++) {
		vector_for_each (ring, &lane->all)
			ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)paused);
	}
}

static bool tap_cpus(struct tap *tap, struct error *err)
{
	struct taps *taps = tap->taps;
	bool in_cgroup = taps->cgroup_fd >= 0 && tap->stream->kind != STREAM_OUTER_WAKES;
	struct cpu_counter_options options = {.name = tap->stream->name,
					      .attr = tap->stream->attr,
					      .cgroup_fd = in_cgroup ? &taps->cgroup_fd : NULL,
					      .attach = connect_event,
					      .context = tap};

	if (tap->stream->kind == STREAM_CLOCK && taps->plan->branches)
		return open_on_each_cpu(
			tap, (struct counter_place){.task = taps->cgroup_fd, .is_cgroup = in_cgroup}, err);
	tap->counter = cpu_counter_open(&options, err);
	return tap->counter;
}

// A target thread's event hangs up when the thread exits, so rings belong to idle events on dwell itself.
static bool make_rings(struct taps *taps, const struct stream *stream, struct error *err)
{
	struct perf_event_attr attr = sideband_attr();

	if (taps->lanes[stream->lane].all.count)
		return true;
	attr.watermark = true;
	attr.wakeup_watermark = stream->attr.wakeup_watermark;
	vector_for_each (cpu, &taps->cpus.numbers) {
		AUTO_CLOSE int fd =
			counter_open(stream->name, &attr, (struct counter_place){.cpu = *cpu}, err);

		if (fd < 0 || !rings_connect(&taps->lanes[stream->lane], *cpu, fd, err))
			return false;
	}
	return true;
}

static bool tap_thread(struct taps *taps, int32_t tid, struct error *err)
{
	id_map_set(&taps->tapped, tid, true);
	vector_for_each (tap, &taps->all) {
		if (!tap->counter && !open_on_each_cpu(tap, (struct counter_place){.task = tid}, err))
			return err->code == ESRCH;
	}
	return true;
}

static void list_threads(const struct taps *taps, pid_list *tids)
{
	vector_for_each (pid, &taps->processes)
		procfs_list_threads(*pid, tids);
}

// A thread inherits only the events that its parent had by then. So one that starts during a scan is given
// its own by the next, and its records may come twice.
static bool tap_new_threads(struct taps *taps, struct error *err)
{
	for (size_t scans = 0, known = SIZE_MAX; scans < SCANS_MAX && known != taps->tapped.count; scans++) {
		AUTO(vector) pid_list tids = {0};

		known = taps->tapped.count;
		list_threads(taps, &tids);
		vector_for_each (tid, &tids) {
			if (!id_map_get(&taps->tapped, *tid) && !tap_thread(taps, *tid, err))
				return false;
		}
	}
	return true;
}

static bool tap_target(struct taps *taps, struct error *err)
{
	vector_for_each (tap, &taps->all) {
		if (!(plan_is_cpu_wide(taps->plan, tap->stream) ? tap_cpus(tap, err)
								: make_rings(taps, tap->stream, err)))
			return false;
	}
	pause_rings(taps, true);
	return tap_new_threads(taps, err);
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

static size_t descriptors_for(const struct taps *taps, size_t thread_count)
{
	size_t streams = taps->plan->streams.count - plan_has(taps->plan, STREAM_OUTER_WAKES);
	// The rings take as many as a thread does.
	size_t events = (MAX(thread_count, 1) + 1) * taps->cpus.numbers.count * streams;

	return events + MIN(events * 2, SPARE_DESCRIPTORS);
}

// Streams that can be spared must leave room for half as many threads again, as more may start meanwhile.
static bool fit_file_limit(struct taps *taps, struct error *err)
{
	AUTO(vector) pid_list tids = {0};

	list_threads(taps, &tids);

	size_t roomy_count = tids.count + tids.count / 2;
	size_t limit = raise_file_limit(descriptors_for(taps, roomy_count) + SPARE_DESCRIPTORS);
	AUTO_FREE char *reason = format_string(
		"perf events for %zu threads on %zu CPUs need more open files, and the limit is %zu; "
		"raise `ulimit -Hn`, or use --backend bpf",
		tids.count, taps->cpus.numbers.count, limit);

	while (descriptors_for(taps, roomy_count) > limit && plan_shed(taps->plan, reason))
		;
	return descriptors_for(taps, tids.count) <= limit || fail(err, "%s", reason);
}

static bool find_places(struct taps *taps, struct error *err)
{
	const struct target *target = &taps->plan->options->target;

	if (target->kind == TARGET_CGROUP) {
		taps->cgroup_fd = open(target->cgroup, O_DIRECTORY | O_CLOEXEC);
		if (taps->cgroup_fd < 0)
			return fail_errno(err, "opening the cgroup %s", target->cgroup);
	}
	if (taps->plan->cpu_wide)
		return cpu_list_read("online", &taps->cpus, err);
	// A thread's event may name a CPU that is offline, and works once it comes online.
	return cpu_list_read("present", &taps->cpus, err) &&
	       attach_list_processes(target, &taps->processes, err);
}

struct taps *taps_open(struct plan *plan, struct error *err)
{
	AUTO(taps) struct taps *taps = NEW(struct taps);
	bool every_wait = !plan->options->wait_threshold_ns;

	*taps = (struct taps){.plan = plan, .cgroup_fd = -1, .poll_fd = epoll_create1(EPOLL_CLOEXEC)};
	if (taps->poll_fd < 0) {
		error_set_errno(err, "watching perf buffers");
		return NULL;
	}
	if (!find_places(taps, err) || !fit_file_limit(taps, err))
		return NULL;
	for (size_t lane = 0; lane < LANE_COUNT; lane++) {
		taps->lanes[lane].ring_bytes = plan->ring_bytes[lane];
		taps->lanes[lane].poll_fd = lane != LANE_WAIT_STACKS || every_wait ? taps->poll_fd : -1;
	}
	vector_for_each (stream, &plan->streams)
		vector_push(&taps->all, (struct tap){.taps = taps, .stream = stream});
	return tap_target(taps, err) ? TAKE(taps) : NULL;
}

void taps_free(struct taps *taps)
{
	if (!taps)
		return;
	vector_for_each (tap, &taps->all) {
		vector_for_each (fd, &tap->fds)
			close(*fd);
		vector_free(&tap->fds);
		cpu_counter_free(tap->counter);
	}
	for (size_t lane = 0; lane < LANE_COUNT; lane++)
		rings_free(&taps->lanes[lane]);
	descriptor_cleanup(&taps->poll_fd);
	descriptor_cleanup(&taps->cgroup_fd);
	cpu_list_free(&taps->cpus);
	vector_free(&taps->processes);
	vector_free(&taps->all);
	id_map_free(&taps->streams);
	id_map_free(&taps->tapped);
	free(taps);
}

// Threads' events have counted since they were opened: enabling them now would miss a thread that is being
// forked, and would take long enough to give each thread a different start.
bool taps_start(struct taps *taps, struct error *err)
{
	vector_for_each (tap, &taps->all) {
		if (tap->counter && !tap->stream->attr.disabled)
			cpu_counter_enable(tap->counter, true);
	}
	if (!tap_new_threads(taps, err))
		return false;
	pause_rings(taps, false);
	return true;
}

void taps_enable(struct taps *taps, enum stream_kind kind, bool enabled)
{
	vector_for_each (tap, &taps->all) {
		if (tap->stream->kind != kind)
			continue;
		vector_for_each (fd, &tap->fds)
			ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		if (tap->counter)
			cpu_counter_enable(tap->counter, enabled);
	}
}

// Closing them would make the threads' sets of events differ from their parent's. The kernel could then no
// longer swap two sets at a switch, and would stop and start the sampling timer each time.
void taps_retire_wakes(struct taps *taps)
{
	taps_enable(taps, STREAM_WAKES, false);
	// On some kernels even a disabled event hears of its own thread's wake-ups.
	vector_for_each (tap, &taps->all) {
		for (size_t i = 0; tap->stream->kind == STREAM_WAKES && i < tap->fds.count; i++)
			ioctl(tap->fds.items[i], PERF_EVENT_IOC_SET_FILTER, "pid < 0");
	}
}

uint64_t taps_allowance(const struct taps *taps, uint64_t per_cpu_second, uint64_t elapsed_ns)
{
	return scale(elapsed_ns, per_cpu_second * taps->lanes[LANE_TASKS].all.count, NS_PER_S);
}

bool taps_follow_cpus(struct taps *taps)
{
	bool added = false;

	vector_for_each (tap, &taps->all)
		added |= tap->counter && cpu_counter_follow_cpus(tap->counter) &&
			 tap->stream->kind == STREAM_TASKS;
	return added;
}

int taps_fd(const struct taps *taps)
{
	return taps->poll_fd;
}

struct rings *taps_rings(struct taps *taps, enum lane lane)
{
	return &taps->lanes[lane];
}

const struct stream *taps_stream(const struct taps *taps, uint64_t id)
{
	return id_map_find(&taps->streams, id);
}
