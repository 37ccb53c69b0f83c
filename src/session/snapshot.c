// Reads every thread of some processes once, and finds the cycles among their locks.
#include "session/snapshot.h"

#include "base/number.h"
#include "session/backend.h"
#include "session/namer.h"
#include "session/resolver.h"
#include "sources/attach.h"
#include "sources/sleeper.h"

#define SAMPLING_NS (300 * NS_PER_MS) // The longest wait for samples of running threads.

enum {
	READ_ATTEMPTS = 3,
	LOCKING_FRAMES = 4, // How near the leaf the C library's locking function is.
};

struct reader {
	struct snapshot *snapshot;
	struct resolver *resolver;
	struct namer *namer;
	struct sleeper *sleeper;
	struct id_map unsampled; // The running threads, by TID.
};

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	vector_free(&snapshot->threads);
	profile_info_free(&snapshot->info);
	catalog_free(snapshot->catalog);
	free(snapshot);
}

static void observe(void *resolver, const struct event *event)
{
	resolver_observe(resolver, event);
}

static enum hold_kind hold_shown_by(const struct catalog *catalog, stack_id stack)
{
	for (unsigned seen = 0; stack && seen < LOCKING_FRAMES; stack = catalog->stacks.items[stack].caller) {
		frame_id frame = catalog->stacks.items[stack].frame;
		const char *name = catalog_function(catalog, frame);

		if (catalog->frames.items[frame].key.kind != FRAME_USER)
			continue;
		seen++;
		if (!strstr(name, "pthread_"))
			continue;
		if (strstr(name, "pthread_mutex_"))
			return HOLD_MUTEX;
		if (strstr(name, "pthread_rwlock_"))
			return HOLD_WRITE_LOCK;
		if (strstr(name, "join"))
			return HOLD_JOIN;
	}
	return HOLD_NONE;
}

static void describe_wait(struct reader *reader, struct snapshot_thread *thread,
			  const struct sleeper_reading *reading)
{
	struct catalog *catalog = reader->snapshot->catalog;
	char arguments[SYSCALL_TEXT_BYTES];

	syscall_describe(&reading->call, arguments);
	thread->arguments = catalog_string(catalog, arguments);
	thread->arrivals = reading->schedstat.arrivals;
	thread->cause = reading->event.wait_stack.cause;
	thread->stack = resolver_stack(reader->resolver, &reading->event).stack;
	namer_name_stack(reader->namer, thread->stack);
	if (!thread->cause.lock_address)
		return;
	thread->hold = sleeper_find_hold(&reading->call, hold_shown_by(catalog, thread->stack));
	if (thread->hold.kind)
		thread->cause.lock_address = thread->hold.address;
	thread->lock = resolver_lock(reader->resolver, thread->pid, thread->cause.lock_address);
	namer_name_frame(reader->namer, thread->lock);
}

static void read_thread(struct reader *reader, int32_t pid, int32_t tid)
{
	struct snapshot_thread thread = {.pid = pid, .tid = tid, .state = 'R', .holder = NO_THREAD};
	enum sleeper_result result = SLEEPER_AWAKE;
	struct sleeper_reading reading;
	struct procfs_status status;
	struct procfs_stat stat;

	if (!procfs_read_status(pid, tid, &status))
		return;
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS && result == SLEEPER_AWAKE; attempt++) {
		if (!procfs_read_stat(pid, tid, &stat))
			return;
		if (stat.state != 'R')
			result = sleeper_read(reader->sleeper, pid, tid, &reading);
	}
	if (result == SLEEPER_GONE && !stat.is_exiting)
		return;
	thread.inner_tid = status.inner_tid;
	thread.name = catalog_string(reader->snapshot->catalog, stat.name);
	if (result != SLEEPER_AWAKE)
		thread.state = stat.state;
	if (result == SLEEPER_READ)
		describe_wait(reader, &thread, &reading);
	vector_push(&reader->snapshot->threads, thread);
}

static void read_process(struct reader *reader, int32_t pid)
{
	struct event_sink sink = {observe, reader->resolver};
	AUTO(vector) pid_list tids = {0};

	attach_emit_threads(pid, monotonic_ns(), sink);
	attach_emit_maps(pid, monotonic_ns(), sink);
	procfs_list_threads(pid, &tids);
	vector_for_each (tid, &tids)
		read_thread(reader, pid, *tid);
}

// A holder is looked for in the waiter's own process, and then in the others, for a shared lock.
static uint32_t find_holder(const struct snapshot *snapshot, const struct snapshot_thread *waiter)
{
	uint32_t found = NO_THREAD;

	for (uint32_t i = 0; i < snapshot->threads.count; i++) {
		const struct snapshot_thread *thread = &snapshot->threads.items[i];

		if (thread->inner_tid != waiter->hold.inner_tid)
			continue;
		if (thread->pid == waiter->pid)
			return i;
		if (thread->tid == thread->inner_tid && waiter->tid == waiter->inner_tid)
			found = i;
	}
	return found;
}

// Threads were read one after another, so a cycle is real only if none of them has run since.
static bool is_stuck(const struct snapshot_thread *thread)
{
	struct procfs_schedstat now;

	return thread->holder != NO_THREAD && !thread->hold.timed &&
	       procfs_read_schedstat(thread->pid, thread->tid, &now) && now.arrivals == thread->arrivals;
}

static void find_deadlocks(struct snapshot *snapshot)
{
	struct snapshot_thread *threads = snapshot->threads.items;
	AUTO_FREE uint32_t *reached_by = allocate(snapshot->threads.count + 1, sizeof(uint32_t));

	for (uint32_t walk = 1; walk <= snapshot->threads.count; walk++) {
		uint32_t at = walk - 1;

		for (; !reached_by[at] && is_stuck(&threads[at]); at = threads[at].holder)
			reached_by[at] = walk;
		if (reached_by[at] != walk)
			continue;
		snapshot->deadlock_count++;
		for (; !threads[at].deadlock; at = threads[at].holder)
			threads[at].deadlock = snapshot->deadlock_count;
	}
}

static void take_sample(void *context, const struct event *event)
{
	struct reader *reader = context;
	struct snapshot_thread *thread = id_map_find(&reader->unsampled, event->tid);

	resolver_observe(reader->resolver, event);
	if (event->type != EVENT_SAMPLE || !thread)
		return;
	thread->stack = resolver_stack(reader->resolver, event).stack;
	id_map_remove(&reader->unsampled, event->tid);
}

// procfs has no registers for a running thread, so record until each has been sampled.
static bool sample_running_threads(struct reader *reader, const struct recording_options *options,
				   struct error *err)
{
	struct record_options record = options->record;
	AUTO_FREE char *note = NULL;
	AUTO(source) struct source *source = backend_open(options->backend, &record, true, &note, err);
	struct source_host host = {{take_sample, reader}, resolver_machine(reader->resolver)};
	enum pump_result result = PUMP_MORE;

	if (!source)
		return false;
	if (!strcmp(source->info.backend, "poll") && !record.allow_stops)
		return fail(err, "run dwell with sudo, or pass --allow-stops");
	if (!source->operations->start(source, host, err))
		return false;
	for (uint64_t end_ns = monotonic_ns() + SAMPLING_NS;
	     result == PUMP_MORE && reader->unsampled.count && monotonic_ns() < end_ns;)
		result = source->operations->pump(source, -1, err);
	if (result == PUMP_FAILED || !source->operations->finish(source, err))
		return false;
	return !reader->unsampled.count ||
	       fail(err, "the %s back end got no sample of them", source->info.backend);
}

static void read_running_threads(struct reader *reader, const struct recording_options *options)
{
	struct snapshot *snapshot = reader->snapshot;
	struct error err;

	vector_for_each (thread, &snapshot->threads)
		if (thread->state == 'R')
			id_map_put(&reader->unsampled, thread->tid, thread);
	if (reader->unsampled.count && !sample_running_threads(reader, options, &err)) {
		error_prefix(&err, "some running threads have no stacks");
		profile_note(snapshot->catalog, &snapshot->info, err.message);
	}
	id_map_free(&reader->unsampled);
}

struct snapshot *snapshot_take(const struct recording_options *options, struct error *err)
{
	const struct stack_options *stacks = &options->record.stacks;
	AUTO(vector) pid_list pids = {0};

	if (!attach_list_processes(&options->record.target, &pids, err))
		return NULL;
	vector_for_each (pid, &pids)
		if (!procfs_check_access(*pid, err))
			return NULL;

	struct snapshot *snapshot = NEW(struct snapshot);

	snapshot->catalog = catalog_new();

	AUTO(sleeper) struct sleeper *sleeper = sleeper_new(stacks);
	AUTO(resolver)
	struct resolver *resolver =
		resolver_new(&(struct resolver_options){.stacks = *stacks, .live = true}, snapshot->catalog);
	AUTO(namer)
	struct namer *namer = namer_new(&(struct namer_options){.read = options->read, .live = true},
					resolver, snapshot->catalog, &snapshot->info);
	struct reader reader = {snapshot, resolver, namer, sleeper, {0}};

	vector_for_each (pid, &pids)
		read_process(&reader, *pid);
	vector_for_each (thread, &snapshot->threads)
		if (thread->hold.kind)
			thread->holder = find_holder(snapshot, thread);
	find_deadlocks(snapshot);
	read_running_threads(&reader, options);
	resolver_add_notes(resolver, &snapshot->info);
	namer_name_all(namer, false);
	return snapshot;
}
