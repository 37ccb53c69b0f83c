// Reads every thread of some processes once, and finds the cycles among their locks.
#include "session/thread_snapshot.h"

#include "base/number.h"
#include "os/command_line.h"
#include "session/backend_choice.h"
#include "session/interpreter_threads.h"
#include "session/stack_resolver.h"
#include "session/symbolizer.h"
#include "session/task_reader.h"
#include "sources/attach.h"
#include "sources/procfs_sampler.h"

#define SAMPLING_NS (300 * NS_PER_MS) // The longest wait for samples of running threads.

enum {
	READ_ATTEMPTS = 3,
	LOCKING_FRAMES = 4, // How near the leaf the C library's locking function is.
};

struct reader {
	struct snapshot *snapshot;
	struct resolver *resolver;
	struct symbolizer *symbolizer;
	struct procfs_sampler *sampler;
	struct id_map unsampled; // The running threads, by TID.
	uint64_t sampling_ends_ns;
	bool wants_tasks;
};

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	vector_free(&snapshot->threads);
	vector_free(&snapshot->tasks);
	profile_info_free(&snapshot->info);
	catalog_free(snapshot->catalog);
	free(snapshot);
}

static void observe(void *resolver, const struct event *event)
{
	resolver_observe(resolver, event);
}

static bool is_in_rwlock(const struct catalog *catalog, stack_id stack)
{
	for (unsigned seen = 0; stack && seen < LOCKING_FRAMES; stack = catalog->stacks.items[stack].caller) {
		frame_id frame = catalog->stacks.items[stack].frame;
		const char *name = catalog_function(catalog, frame);

		if (catalog->frames.items[frame].key.kind != FRAME_USER)
			continue;
		seen++;
		if (strstr(name, "pthread_rwlock_"))
			return true;
	}
	return false;
}

static void take_stack(struct reader *reader, struct snapshot_thread *thread, const struct event *event)
{
	struct loaded_interpreter loaded = resolver_interpreter(reader->resolver, event->pid);
	char name[INTERPRETER_TEXT_BYTES];

	thread->stack = resolver_stack(reader->resolver, event).stack;
	if (loaded.interpreter && event->stack && event->stack->interpreted &&
	    interpreter_thread_name(loaded, event, name))
		thread->name = catalog_string(reader->snapshot->catalog, name);
}

static void describe_wait(struct reader *reader, struct snapshot_thread *thread,
			  const struct procfs_sample *procfs_sample)
{
	struct catalog *catalog = reader->snapshot->catalog;
	struct loaded_interpreter loaded = resolver_interpreter(reader->resolver, thread->pid);
	char arguments[SYSCALL_TEXT_BYTES];

	syscall_describe(&procfs_sample->call, arguments);
	thread->arguments = catalog_string(catalog, arguments);
	thread->target = catalog_raw_target(catalog, procfs_sample->event.target);
	thread->arrivals = procfs_sample->schedstat.arrivals;
	thread->cause = procfs_sample->event.wait_stack.cause;
	if (loaded.interpreter)
		interpreter_name_wait(loaded, procfs_sample->event.stack, &thread->cause);
	take_stack(reader, thread, &procfs_sample->event);
	symbolizer_name_stack(reader->symbolizer, thread->stack);
	if (!thread->cause.lock_address)
		return;
	thread->owner = lock_owner_find(&procfs_sample->call, is_in_rwlock(catalog, thread->stack));
	if (thread->owner.kind)
		thread->cause.lock_address = thread->owner.address;
	thread->lock = resolver_lock(reader->resolver, thread->pid, thread->cause.lock_address);
	symbolizer_name_frame(reader->symbolizer, thread->lock);
}

static void read_thread(struct reader *reader, int32_t pid, int32_t tid, string_id command)
{
	struct snapshot_thread thread = {.pid = pid, .tid = tid, .state = 'R', .holder = NO_THREAD};
	enum procfs_sample_result result = PROCFS_SAMPLE_AWAKE;
	struct procfs_sample procfs_sample;
	struct procfs_status status;
	struct procfs_stat stat;
	struct error refusal;

	if (!procfs_read_status(pid, tid, &status))
		return;
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS && result == PROCFS_SAMPLE_AWAKE; attempt++) {
		if (!procfs_read_stat(pid, tid, &stat))
			return;
		if (stat.state != 'R')
			result = procfs_sampler_read(reader->sampler, pid, tid, &procfs_sample);
	}
	if (result == PROCFS_SAMPLE_GONE && !stat.is_exiting)
		return;
	thread.inner_tid = status.inner_tid;
	thread.command = command;
	thread.name = catalog_string(reader->snapshot->catalog, stat.name);
	if (result != PROCFS_SAMPLE_AWAKE)
		thread.state = stat.state;
	if (result == PROCFS_SAMPLE_TAKEN)
		describe_wait(reader, &thread, &procfs_sample);
	else if (result == PROCFS_SAMPLE_REFUSED && !procfs_check_access(pid, &refusal) &&
		 procfs_is_alive(pid))
		profile_note(reader->snapshot->catalog, &reader->snapshot->info, refusal.message);
	vector_push(&reader->snapshot->threads, thread);
}

// Comes after the stacks of blocked threads, by which a reader has found its runtime.
static void ask_runtime(struct reader *reader, struct snapshot_thread *thread)
{
	struct jit_reader *jit = resolver_jit_reader(reader->resolver, thread->pid);
	struct jit_thread found = {.wants_holder = thread->cause.lock_address && !thread->owner.kind};

	if (!jit || !jit->operations->read_thread ||
	    !jit->operations->read_thread(jit, thread->inner_tid, &found))
		return;
	if (*found.name && thread->tid != thread->pid)
		thread->name = catalog_string(reader->snapshot->catalog, found.name);
	if (!found.holder_inner_tid)
		return;
	thread->owner =
		(struct lock_owner){OWNER_OF_MONITOR, found.lock_address, found.holder_inner_tid, false};
	thread->cause.lock_address = found.lock_address;
	thread->lock = resolver_lock(reader->resolver, thread->pid, found.lock_address);
}

static void take_task(void *context, const struct event *event, const struct suspended_task *task)
{
	struct reader *reader = context;
	struct snapshot *snapshot = reader->snapshot;

	vector_push(&snapshot->tasks,
		    (struct snapshot_task){event->pid, catalog_string(snapshot->catalog, task->name),
					   resolver_stack(reader->resolver, event).stack});
}

static void read_tasks(struct reader *reader, int32_t pid)
{
	AUTO(remote_walker) struct remote_walker *walker = NULL;
	struct task_request request = {.pid = pid,
				       .space = machine_space(resolver_machine(reader->resolver), pid),
				       .stride = 1,
				       .most = TASKS_MAX,
				       .wants_names = true,
				       .take = take_task,
				       .context = reader,
				       .catalog = reader->snapshot->catalog,
				       .info = &reader->snapshot->info};

	if (reader->wants_tasks && task_reader_read(&walker, &request) >= TASKS_MAX)
		profile_note(reader->snapshot->catalog, &reader->snapshot->info,
			     "a process has too many tasks for all to be shown");
}

static void read_process(struct reader *reader, int32_t pid)
{
	struct event_sink sink = {observe, reader->resolver};
	AUTO(vector) pid_list tids = {0};

	attach_emit_threads(pid, monotonic_ns(), sink);
	attach_emit_maps(pid, monotonic_ns(), sink);
	procfs_list_threads(pid, &tids);

	// The leader may have exited.
	AUTO_FREE char *command = tids.count ? command_line_read(pid, tids.items[tids.count - 1]) : NULL;

	vector_for_each (tid, &tids)
		read_thread(reader, pid, *tid, catalog_string(reader->snapshot->catalog, command));
	read_tasks(reader, pid);
}

// A holder is looked for in the waiter's own process, and then in the others, for a shared lock.
static uint32_t find_holder(const struct snapshot *snapshot, const struct snapshot_thread *waiter)
{
	uint32_t found = NO_THREAD;

	for (uint32_t i = 0; i < snapshot->threads.count; i++) {
		const struct snapshot_thread *thread = &snapshot->threads.items[i];

		if (thread->inner_tid != waiter->owner.inner_tid)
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

	return thread->holder != NO_THREAD && !thread->owner.timed &&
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
	take_stack(reader, thread, event);
	id_map_remove(&reader->unsampled, event->tid);
}

static enum pump_result await_samples(void *context, struct error *err)
{
	const struct reader *reader = context;

	(void)err;
	return reader->unsampled.count && monotonic_ns() < reader->sampling_ends_ns ? PUMP_MORE : PUMP_DONE;
}

// procfs has no registers for a running thread, so record until each has been sampled.
static bool sample_running_threads(struct reader *reader, const struct recording_options *options,
				   struct error *err)
{
	struct record_options record = options->record;
	AUTO_FREE char *note = NULL;
	AUTO(source) struct source *source = backend_open(options->backend, &record, true, &note, err);
	struct source_host host = {{take_sample, reader}, resolver_machine(reader->resolver)};

	if (!source)
		return false;
	if (!(source->info.abilities & ABILITY_RUNNING_STACKS))
		return fail(err, "run dwell with sudo, or pass --allow-stops");
	if (!source->operations->start(source, host, err))
		return false;
	reader->sampling_ends_ns = monotonic_ns() + SAMPLING_NS;
	if (!run_loop(source, -1, (struct round_hook){await_samples, reader}, err))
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

	if (!attach_list_processes(&options->record.target, &pids, err) ||
	    !attach_check_access(&options->record.target, err))
		return NULL;

	struct snapshot *snapshot = NEW(struct snapshot);

	snapshot->catalog = catalog_new();

	AUTO(procfs_sampler) struct procfs_sampler *sampler = procfs_sampler_new(stacks);
	AUTO(resolver)
	struct resolver *resolver =
		resolver_new(&(struct resolver_options){.stacks = *stacks, .live = true}, snapshot->catalog);
	AUTO(symbolizer)
	struct symbolizer *symbolizer =
		symbolizer_new(&(struct symbolizer_options){.read = options->read, .live = true}, resolver,
			       snapshot->catalog, &snapshot->info);
	struct reader reader = {.snapshot = snapshot,
				.resolver = resolver,
				.symbolizer = symbolizer,
				.sampler = sampler,
				.wants_tasks = !stacks->no_runtimes};

	procfs_targets_lift_budget(procfs_sampler_targets(sampler));
	vector_for_each (pid, &pids)
		read_process(&reader, *pid);
	vector_for_each (thread, &snapshot->threads) {
		ask_runtime(&reader, thread);
		if (thread->owner.kind)
			thread->holder = find_holder(snapshot, thread);
	}
	find_deadlocks(snapshot);
	read_running_threads(&reader, options);
	resolver_add_notes(resolver, &snapshot->info);
	symbolizer_name_all(symbolizer);
	return snapshot;
}
