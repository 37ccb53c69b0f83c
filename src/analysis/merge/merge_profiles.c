// Copies each part into a new profile, translating its IDs.
#include "analysis/merge/merge_profiles.h"

#include "base/number.h"
#include "model/catalog_remap.h"

// Files further apart than this are different runs. It covers restarting a recorder, and between files that
// join the gap is shown as lost time.
#define PIECE_GAP_MAX_NS NS_PER_S

// What each of a part's IDs and indexes became.
struct translation {
	struct catalog_remap ids;
	uint32_t *threads, *counters;
	uint64_t shift_ns; // Wraps around for a move backwards.
	bool follows_gap;  // It continues the part before it, after a gap.
};

static void translation_free(struct translation *to)
{
	catalog_remap_free(&to->ids);
	free(to->threads);
	free(to->counters);
}
DEFINE_AUTO_VALUE(translation)

static uint32_t add_counter(struct profile_info *info, struct counter counter)
{
	for (uint32_t i = 0; i < info->counters.count; i++) {
		if (info->counters.items[i].name == counter.name) {
			info->counters.items[i].samples += counter.samples;
			return i;
		}
	}
	vector_push(&info->counters, counter);
	return (uint32_t)info->counters.count - 1;
}

static struct profile_info first_info(const struct profile_info *from, struct translation *to)
{
	return (struct profile_info){
		.backend = remap_string(&to->ids, from->backend),
		.command = remap_string(&to->ids, from->command),
		.host = remap_string(&to->ids, from->host),
		.kernel_release = remap_string(&to->ids, from->kernel_release),
		.architecture = from->architecture,
		.abilities = from->abilities,
		.start_ns = from->start_ns,
		.start_unix_ns = from->start_unix_ns,
		.period_ns = from->period_ns,
		.wait_threshold_ns = from->wait_threshold_ns,
		.finished = true,
	};
}

static void add_info(struct profile *into, const struct profile *part, struct translation *to)
{
	struct profile_info *info = &into->info;
	const struct profile_info *from = &part->info;

	info->end_ns = MAX(info->end_ns, from->end_ns + to->shift_ns);
	info->merged_files++;
	info->stacks += from->stacks;
	info->complete_stacks += from->complete_stacks;
	info->user_captures += from->user_captures;
	info->lost_records += from->lost_records;
	info->children_left_out = MAX(info->children_left_out, from->children_left_out);
	info->thinned_to_ns = MAX(info->thinned_to_ns, from->thinned_to_ns);
	info->has_wall_time |= from->has_wall_time;
	info->has_wakers |= from->has_wakers;
	info->finished &= from->finished;
	vector_for_each (note, &from->notes)
		profile_note(into->catalog, info, catalog_text(part->catalog, *note));
	to->counters = allocate(from->counters.count + 1, sizeof(uint32_t));
	for (size_t i = 0; i < from->counters.count; i++)
		to->counters[i] = add_counter(
			info, (struct counter){remap_string(&to->ids, from->counters.items[i].name),
					       from->counters.items[i].samples});
}

static uint64_t thread_key(const struct thread *thread)
{
	return (uint64_t)(uint32_t)thread->pid << 32 | (uint32_t)thread->tid;
}

// Profiles with wall time come first, so that the first thread is one of theirs.
static int compare_origins(const struct profile *a, const struct profile *b)
{
	return COMPARE(b->info.has_wall_time, a->info.has_wall_time) ?: strcmp(catalog_text(a->catalog, a->info.host), catalog_text(b->catalog, b->info.host))
		       ?: strcmp(catalog_text(a->catalog, a->info.boot_id),
				 catalog_text(b->catalog, b->info.boot_id));
}

static int compare_parts(const void *left, const void *right)
{
	const struct profile *a = *(struct profile *const *)left, *b = *(struct profile *const *)right;

	return compare_origins(a, b) ?: COMPARE(a->info.start_ns, b->info.start_ns);
}

// Parts that continue one another, as the files of one rotated recording do.
struct run {
	const struct profile *last;
	struct id_map known;     // From each living thread's PID and TID to its merged index plus one.
	struct id_map instances; // From a module's path and instance to its merged instance.
	uint64_t shift_ns;
};

struct runs {
	VECTOR(struct run) all;
};

static void runs_free(struct runs *runs)
{
	vector_for_each (run, &runs->all) {
		id_map_free(&run->known);
		id_map_free(&run->instances);
	}
	vector_free(&runs->all);
}
DEFINE_AUTO_VALUE(runs)

static bool shares_a_thread(const struct profile *part, const struct run *run)
{
	vector_for_each (thread, &part->threads)
		if (id_map_get(&run->known, thread_key(thread)))
			return true;
	return false;
}

// The run that the part continues, or NULL. A rotation begins a file at the very nanosecond that the last one
// ended, so that is proof enough. After a gap, the two must also share a thread.
static struct run *run_carried_on_by(const struct runs *runs, const struct profile *part)
{
	struct run *near = NULL;

	vector_for_each (run, &runs->all) {
		uint64_t gap_ns = part->info.start_ns - run->last->info.end_ns; // An overlap wraps around.

		if (gap_ns > PIECE_GAP_MAX_NS || compare_origins(part, run->last))
			continue;
		if (!gap_ns)
			return run;
		if (!near && shares_a_thread(part, run))
			near = run;
	}
	return near;
}

// One build at one path is one module, so that its global locks are not split by file. Without a build ID,
// only a rotation shows that two are the same: an address in two kernels, or two runs' JIT code, has two
// names.
static void add_modules(struct catalog *into, const struct catalog *part, struct translation *to,
			struct run *run)
{
	if (to->follows_gap)
		id_map_free(&run->instances);
	for (module_id id = 1; id < part->modules.count; id++) {
		struct module module = part->modules.items[id];

		module.path = remap_string(&to->ids, module.path);
		uint64_t key = (uint64_t)module.path << 32 | module.instance;
		if (!module.build_id.size && !id_map_get(&run->instances, key))
			id_map_set(&run->instances, key, into->modules.count);
		module.instance = module.build_id.size ? 0 : (uint32_t)id_map_get(&run->instances, key);
		to->ids.modules[id] = catalog_module(into, &module);
	}
}

static void extend_thread(struct profile *into, uint32_t index, const struct thread *later, bool follows_gap)
{
	struct thread *thread = &into->threads.items[index];

	// Only a gap between the files is lost time. Otherwise a thread seems to start late in the later file
	// only because of short waits that had not been written when the earlier one ended.
	if (follows_gap && into->info.has_wall_time && later->start_ns > thread->end_ns) {
		stack_id lost = catalog_stack(into->catalog, 0, catalog_label(into->catalog, LABEL_LOST));

		vector_push(&into->intervals, (struct interval){.start_ns = thread->end_ns,
								.end_ns = later->start_ns,
								.weight = later->start_ns - thread->end_ns,
								.thread = index,
								.name = thread->name,
								.stack = lost,
								.counter = WALL_TIME,
								.cpu = -1,
								.state = STATE_LOST});
	}
	thread->end_ns = MAX(thread->end_ns, later->end_ns);
	thread->name = later->name;
	thread->command = later->command ?: thread->command;
	thread->container = later->cgroup ? later->container : thread->container;
	thread->cgroup = later->cgroup ?: thread->cgroup;
}

static void add_threads(struct profile *into, const struct profile *part, struct translation *to,
			struct id_map *known)
{
	size_t first_new = into->threads.count;

	to->threads = allocate(part->threads.count + 1, sizeof(uint32_t));
	for (size_t i = 0; i < part->threads.count; i++) {
		struct thread thread = part->threads.items[i];
		uint64_t same = id_map_get(known, thread_key(&thread));

		remap_thread(&to->ids, &thread);
		thread.start_ns += to->shift_ns;
		thread.end_ns += to->shift_ns;
		to->threads[i] = (uint32_t)(same ? same - 1 : into->threads.count);
		id_map_remove(known, thread_key(&thread));
		if (same)
			extend_thread(into, to->threads[i], &thread, to->follows_gap);
		else
			vector_push(&into->threads, thread);
	}
	for (size_t i = first_new; i < into->threads.count; i++) {
		struct thread *thread = &into->threads.items[i];

		if (thread->parent != NO_THREAD)
			thread->parent = to->threads[thread->parent];
	}
	// A thread that has ended is forgotten, as its ID may be reused. Without wall time, ends are unknown.
	for (size_t i = 0; i < part->threads.count; i++)
		if (part->threads.items[i].end_ns >= part->info.end_ns || !part->info.has_wall_time)
			id_map_set(known, thread_key(&part->threads.items[i]), to->threads[i] + 1);
}

static void add_time(struct profile *into, const struct profile *part, struct translation *to)
{
	vector_for_each (from, &part->intervals) {
		struct interval interval = *from;

		interval.start_ns += to->shift_ns;
		interval.end_ns += to->shift_ns;
		interval.thread = to->threads[interval.thread];
		interval.counter =
			interval.counter == WALL_TIME ? WALL_TIME : (uint16_t)to->counters[interval.counter];
		interval.waker_thread =
			interval.waker_kind == WAKER_THREAD ? to->threads[interval.waker_thread] : 0;
		remap_interval(&to->ids, &interval);
		// A wait that one piece left unfinished and the next found begun is one wait.
		if (interval.flags & INTERVAL_BEGAN_EARLIER)
			interval.flags |= INTERVAL_CONTINUED;
		vector_push(&into->intervals, interval);
	}
	vector_for_each (from, &part->syscalls) {
		struct slow_syscall call = *from;

		call.start_ns += to->shift_ns;
		call.thread = to->threads[call.thread];
		remap_syscall(&to->ids, &call);
		vector_push(&into->syscalls, call);
	}
	vector_for_each (from, &part->requests) {
		struct request request = *from;

		request.start_ns += to->shift_ns;
		request.call_start_ns += request.call_target ? to->shift_ns : 0;
		request.thread = from->thread == NO_THREAD ? NO_THREAD : to->threads[from->thread];
		request.last_thread =
			from->last_thread == NO_THREAD ? NO_THREAD : to->threads[from->last_thread];
		remap_request(&to->ids, &request);
		vector_push(&into->requests, request);
	}
}

struct profile *merge_profiles(struct profile **parts, size_t count)
{
	struct profile *merged = profile_new();
	AUTO(runs) struct runs runs = {0};

	qsort(parts, count, sizeof(*parts), compare_parts);
	for (size_t i = 0; i < count; i++) {
		const struct profile *part = parts[i];
		AUTO(translation) struct translation to = {
			.ids = catalog_remap_start(merged->catalog, part->catalog)};
		struct run *run = run_carried_on_by(&runs, part);

		if (i == 0)
			merged->info = first_info(&part->info, &to);
		if (run) {
			to.follows_gap = part->info.start_ns > run->last->info.end_ns;
		} else {
			vector_push(&runs.all,
				    (struct run){.shift_ns = merged->info.start_ns - part->info.start_ns});
			run = &runs.all.items[merged->info.merged_runs++];
		}
		run->last = part;
		to.shift_ns = run->shift_ns;
		add_info(merged, part, &to);
		add_modules(merged->catalog, part->catalog, &to, run);
		add_threads(merged, part, &to, &run->known);
		add_time(merged, part, &to);
	}
	profile_finish(merged);
	return merged;
}

void merge_describe_as(struct profile *merged, const struct profile *part)
{
	AUTO(translation) struct translation to = {
		.ids = catalog_remap_start(merged->catalog, part->catalog)};
	struct profile_info *info = &merged->info, own = first_info(&part->info, &to);

	info->backend = own.backend;
	info->abilities = own.abilities;
	info->command = own.command;
	info->host = own.host;
	info->kernel_release = own.kernel_release;
	info->architecture = own.architecture;
	info->start_unix_ns = own.start_unix_ns;
}
