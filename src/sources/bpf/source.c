// The bpf back end: merges the BPF ring, the sweeps and the machine's mappings into one ordered stream.
#include "sources/source.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/sysinfo.h>

#include "base/number.h"
#include "os/priority.h"
#include "sources/attach.h"
#include "sources/bpf/decode_records.h"
#include "sources/bpf/loader.h"
#include "sources/bpf/requests.h"
#include "sources/bpf/wait_stack_budget.h"
#include "sources/command_tracker.h"
#include "sources/interpreter_reader.h"
#include "sources/ordered_events.h"
#include "sources/sideband.h"

enum {
	ROUND_MS = 20,
	// While a command starts that should bring an interpreter, which runs its first code within 10 ms.
	STARTING_ROUND_MS = 1,
	ROUND_BYTES = 4 << 20, // Drained between deliveries, which bounds the queue.
	PROCFS_SAMPLES_A_ROUND = 128,
	// A thread leaves the kernel's lists before its last switch, and may queue for a CPU in between.
	LAST_DEATHS_MS = 50,
	STACK_COST_BYTES = 4096, // What a stack costs beside its bytes, in the budget's terms.
	BUDGET_BYTES_PER_S = 96 << 20,
	CPUS_A_BUDGET = 4,
	BUDGETS_MOST = 6,
	SPARING_BYTES_PER_CPU_S = 4 << 20, // Some 250 stacks, or about 1% of a CPU.
};

static const uint64_t SETTLING_NS = 5 * NS_PER_MS; // From a record's time until it is surely in its ring.
static const uint64_t THRESHOLD_MOST_NS = 60 * NS_PER_S;
static const uint64_t SWEEP_INTERVAL_NS = 500 * NS_PER_MS;

struct bpf_source {
	struct source source;
	const struct record_options *options;
	struct source_host host; // Its sink leads through `commands`.
	struct command_tracker commands;
	VECTOR(const char *) counters;

	struct programs *programs;
	struct bpf_requests *requests; // NULL without --requests.
	struct ring_buffer *ring;
	struct sideband *sideband;
	struct order *order;
	struct decoder decoder;
	struct budget budget;  // What the reader can keep up with.
	struct budget sparing; // What the target can spare while it competes for the CPUs.
	sweep_bytes swept;

	// As of the last event delivered.
	struct id_map processes;  // How many living threads each has.
	struct id_map stack_tops; // By TID.
	pid_list awaited;         // The targets that are alive.
	bool command_began;

	uint64_t swept_ns, delivered_ns, reported_drops, noted_thinnings;
	size_t drained_bytes;
	bool has_backlog;
	struct priority_boost boost;
};

static void note_overload(struct bpf_source *bpf, const char *text)
{
	event_emit_passing_note(bpf->host.sink, bpf->delivered_ns, text);
}

static void stop_awaiting(struct bpf_source *bpf, size_t index)
{
	programs_forget_target(bpf->programs, bpf->awaited.items[index]);
	bpf->awaited.items[index] = bpf->awaited.items[--bpf->awaited.count];
}

static bool is_awaited_command(const struct bpf_source *bpf, int32_t pid)
{
	const struct target *target = &bpf->options->target;

	return target->kind == TARGET_COMMAND && !bpf->command_began && pid == target->pids[0];
}

static void forget_stack(struct bpf_source *bpf, int32_t tid)
{
	procfs_sampler_forget(bpf->decoder.sampler, tid);
	if (id_map_get(&bpf->stack_tops, (uint32_t)tid))
		programs_set_stack_top(bpf->programs, tid, 0);
	id_map_remove(&bpf->stack_tops, (uint32_t)tid);
}

static void follow_interpreter(void *context, int32_t pid)
{
	struct bpf_source *bpf = context;

	if (id_map_get(&bpf->processes, (uint32_t)pid))
		bpf_interpreters_add(bpf->decoder.interpreters, pid,
				     interpreter_in_space(machine_space(bpf->host.machine, pid)));
}

static void deliver_birth(struct bpf_source *bpf, const struct event *event)
{
	uint64_t threads = id_map_get(&bpf->processes, (uint32_t)event->pid);
	bool inherits =
		event->thread.forked && id_map_get(&bpf->processes, (uint32_t)event->thread.parent_pid);
	struct event birth = *event;

	id_map_set(&bpf->processes, (uint32_t)event->pid, threads + 1);
	if (is_awaited_command(bpf, event->pid)) {
		// Its exec and first mappings have come already, and it has no parent to copy others from.
		bpf->command_began = inherits = true;
		birth.thread.forked = false;
	}
	event_emit(bpf->host.sink, &birth);
	if (!threads && !inherits)
		attach_emit_maps(event->pid, event->time_ns, bpf->host.sink);
	if (!threads)
		follow_interpreter(bpf, event->pid);
}

static void deliver_death(struct bpf_source *bpf, const struct event *event)
{
	uint64_t threads = saturating_sub(id_map_get(&bpf->processes, (uint32_t)event->pid), 1);

	id_map_set(&bpf->processes, (uint32_t)event->pid, threads);
	forget_stack(bpf, event->tid);
	if (!threads)
		bpf_interpreters_remove(bpf->decoder.interpreters, event->pid);
	event_emit(bpf->host.sink, event);
	for (size_t i = 0; !threads && i < bpf->awaited.count; i++)
		if (bpf->awaited.items[i] == event->pid)
			stop_awaiting(bpf, i);
}

// The sideband covers the whole machine. Only in time order is it known which processes are followed.
static void deliver(void *context, const struct event *event)
{
	struct bpf_source *bpf = context;
	bool from_sideband =
		event->type == EVENT_MAP || event->type == EVENT_NAME || event->type == EVENT_EXEC;

	if (from_sideband && !id_map_get(&bpf->processes, (uint32_t)event->pid) &&
	    !is_awaited_command(bpf, event->pid))
		return;
	if (event->type == EVENT_EXEC)
		forget_stack(bpf, event->tid);
	if (event->type == EVENT_THREAD)
		deliver_birth(bpf, event);
	else if (event->type == EVENT_EXIT)
		deliver_death(bpf, event);
	else
		event_emit(bpf->host.sink, event);
	if (event->type == EVENT_MAP)
		bpf_requests_take_mapping(bpf->requests, event);
	if (event->type == EVENT_MAP)
		bpf_interpreters_add(
			bpf->decoder.interpreters, event->pid,
			interpreter_in_mapping(address_space_find(
				machine_space(bpf->host.machine, event->pid), event->map.start)));
}

// Births and deaths come from the BPF programs, which see a thread to its very last switch.
static void queue_sideband(void *context, const struct event *event)
{
	struct bpf_source *bpf = context;

	if (event->type != EVENT_THREAD && event->type != EVENT_EXIT)
		event_emit(order_sink(bpf->order), event);
}

static int take_ring_record(void *context, void *record, size_t size)
{
	struct bpf_source *bpf = context;

	decode_ring_record(&bpf->decoder, record);
	bpf->drained_bytes += size;
	return bpf->drained_bytes > ROUND_BYTES ? -EAGAIN : 0;
}

// Returns the time up to which everything is now in the queue.
static uint64_t drain(struct bpf_source *bpf)
{
	uint64_t now_ns = monotonic_ns();

	bpf->drained_bytes = 0;
	bpf->has_backlog = ring_buffer__consume(bpf->ring) < 0;
	programs_controls(bpf->programs)->drained_ns = now_ns;
	bpf_requests_drain(bpf->requests, DRAIN_ROUTINE);
	sideband_drain(bpf->sideband, (struct event_sink){queue_sideband, bpf});
	return saturating_sub(bpf->has_backlog ? MIN(bpf->decoder.latest_ns, now_ns) : now_ns, SETTLING_NS);
}

static void release(struct bpf_source *bpf, uint64_t until_ns)
{
	bpf->delivered_ns = MAX(bpf->delivered_ns, until_ns);
	order_release(bpf->order, bpf->delivered_ns, (struct event_sink){deliver, bpf});
}

static void steer_wait_threshold(struct bpf_source *bpf)
{
	uint64_t spent_bytes = bpf->decoder.wait_bytes + bpf->decoder.wait_stacks * STACK_COST_BYTES;
	uint64_t threshold_ns = budget_update(&bpf->budget, spent_bytes, monotonic_ns());
	uint64_t sparing_ns = budget_update(&bpf->sparing, spent_bytes, monotonic_ns());

	if (threshold_ns > bpf->budget.asked_ns)
		note_overload(
			bpf, "There were too many waits to give each long one its own stack, so dwell raised "
			     "the wait threshold and sampled them. Weights and totals are still right.");
	if (bpf->options->may_spare_target && bpf->boost.levels && sparing_ns > threshold_ns) {
		threshold_ns = sparing_ns;
		note_overload(bpf, "The CPUs were all in use, so to slow the target less, dwell sampled "
				   "waits of under 32 ms. With --wait-threshold 1ms, each gets a stack.");
	}
	programs_controls(bpf->programs)->wait_threshold_ns = threshold_ns;
}

static void report_troubles(struct bpf_source *bpf)
{
	const volatile struct tallies *tallies = programs_tallies(bpf->programs);
	uint64_t drops = tallies->dropped_records, thinnings = tallies->thinnings;

	if (thinnings != TAKE_AS(bpf->noted_thinnings, thinnings))
		note_overload(
			bpf, "The buffer was filling up, so for a time dwell sampled less often, with larger "
			     "weights. A larger --buffer or a lower -F avoids that.");
	if (tallies->missed_threads)
		event_emit_note(bpf->host.sink, bpf->delivered_ns,
				"The kernel had no memory to follow some threads; they are missing from this "
				"recording.");
	// Only slow calls need to know when a run was skipped. For the note, each sweep's look is enough.
	if (bpf->options->syscalls)
		recursion_misses_update(&bpf->decoder.misses);
	for (enum skipped_hook hook = 0; hook < SKIPPED_HOOKS; hook++)
		if (recursion_misses_note(&bpf->decoder.misses, hook))
			event_emit_note(bpf->host.sink, bpf->delivered_ns,
					recursion_misses_note(&bpf->decoder.misses, hook));
	if (bpf_interpreters_problem(bpf->decoder.interpreters))
		event_emit_note(bpf->host.sink, bpf->delivered_ns,
				bpf_interpreters_problem(bpf->decoder.interpreters));
	if (drops > bpf->reported_drops)
		event_emit(bpf->host.sink, &(struct event){.type = EVENT_LOSS,
							   .time_ns = bpf->delivered_ns,
							   .loss.records = drops - bpf->reported_drops});
	bpf->reported_drops = drops;
}

static void run_round(struct bpf_source *bpf)
{
	priority_boost_update(&bpf->boost);
	release(bpf, drain(bpf));
	command_tracker_update(&bpf->commands, bpf->delivered_ns);
	steer_wait_threshold(bpf);
	report_troubles(bpf);
}

// Delivers what was in the ring at `time_ns`, but nothing that is later.
static void catch_up_to(struct bpf_source *bpf, uint64_t time_ns)
{
	do {
		uint64_t queued_ns = drain(bpf);

		release(bpf, MIN(queued_ns, time_ns));
	} while (bpf->has_backlog && bpf->decoder.latest_ns < time_ns + SETTLING_NS);
}

static size_t swept_size(const struct thread_record *record)
{
	const struct sleeper_record *sampler = (const void *)record;

	if (record->head.type != RECORD_SWEPT_SLEEPER)
		return sizeof(*record);
	return sizeof(*sampler) + sampler->capture.kernel_count * sizeof(uint64_t);
}

// Reading thousands of sleepers takes a while, so the ring is served meanwhile.
static bool sweep(struct bpf_source *bpf, enum sweep_kind kind, uint64_t latest_ns, struct error *err)
{
	AUTO(vector) VECTOR(const struct sleeper_record *) sleepers = {0};
	uint64_t began_ns = monotonic_ns();

	if (!programs_sweep(bpf->programs, kind, &bpf->swept, err))
		return false;
	recursion_misses_update(&bpf->decoder.misses);
	if (kind != SWEEP_FIRST)
		catch_up_to(bpf, MIN(began_ns, latest_ns));
	for (size_t scope = 0; scope + sizeof(struct thread_record) <= bpf->swept.count;) {
		struct thread_record *record = (void *)(bpf->swept.items + scope);

		scope += swept_size(record);
		record->head.time_ns = MIN(record->head.time_ns, latest_ns);
		if (thread_tracker_take(&bpf->decoder.tracker, record) &&
		    record->head.type == RECORD_SWEPT_SLEEPER)
			vector_push(&sleepers, (const void *)record);
	}
	for (size_t i = 0; i < sleepers.count; i++) {
		// Its call may have ended since the sweep.
		if (kind == SWEEP_LAST && sleepers.items[i]->thread.call.time_ns && !bpf->has_backlog)
			drain(bpf);
		decode_sleeper(&bpf->decoder, sleepers.items[i], kind == SWEEP_LAST);
		if ((i + 1) % PROCFS_SAMPLES_A_ROUND == 0)
			run_round(bpf);
	}
	// A thread that two sweeps have not met is dead, if they were far enough apart for it to report that.
	if (began_ns - bpf->swept_ns >= LAST_DEATHS_MS * NS_PER_MS)
		thread_tracker_expire(&bpf->decoder.tracker, TAKE_AS(bpf->swept_ns, began_ns));
	return true;
}

// The programs follow a target's forks from the moment that they know it. A second listing finds what a tree
// forked before that.
static bool add_targets(struct bpf_source *bpf, struct error *err)
{
	const struct target *target = &bpf->options->target;
	AUTO(id_map) struct id_map added = {0};

	for (int listings = target->tree_root_count ? 2 : 1; listings > 0; listings--) {
		AUTO(vector) pid_list pids = {0};

		if (!attach_list_processes(target, &pids, err))
			return false;
		vector_for_each (pid, &pids) {
			if (id_map_get(&added, *pid))
				continue;
			if (!programs_add_target(bpf->programs, *pid, err))
				return false;
			id_map_set(&added, *pid, true);
			vector_push(&bpf->awaited, *pid);
		}
	}
	return true;
}

// Otherwise the first stacks would come before their processes' mappings had been seen. Loading the
// walk takes a tenth of a second or more, so it is done before the recording begins.
static void prepare_interpreters(struct bpf_source *bpf)
{
	// Each costs a read of its mappings. A server's further workers are forks, and need no look of their
	// own.
	enum { PROCESSES_MAX = 32 };
	struct interpreter_reader *reader = procfs_sampler_interpreters(bpf->decoder.sampler);
	const struct target *target = &bpf->options->target;
	AUTO(vector) pid_list pids = {0};

	if (target->program && interpreter_may_run(target->program))
		bpf_interpreters_expect(bpf->decoder.interpreters);
	if (target->kind == TARGET_PROCESSES || target->kind == TARGET_CGROUP)
		attach_list_processes(target, &pids, NULL);
	for (size_t i = 0; i < MIN(pids.count, PROCESSES_MAX); i++)
		bpf_interpreters_add(bpf->decoder.interpreters, pids.items[i],
				     interpreter_reader_find(reader, pids.items[i], pids.items[i]));
}

static bool start(struct source *source, struct source_host host, struct error *err)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	const struct target *target = &bpf->options->target;
	uint64_t budgets = MIN(howmany(get_nprocs(), CPUS_A_BUDGET), BUDGETS_MOST);

	bpf->host = host;
	machine_watch_repairs(host.machine, (struct repair_watcher){follow_interpreter, bpf});
	bpf->commands.sink = host.sink;
	bpf->host.sink = command_tracker_sink(&bpf->commands);
	priority_boost_update(&bpf->boost);
	programs_enable_counters(bpf->programs, true);
	uint64_t now_ns = bpf->swept_ns = monotonic_ns();
	bpf->budget = budget_start(budgets * BUDGET_BYTES_PER_S, bpf->options->wait_threshold_ns,
				   THRESHOLD_MOST_NS, now_ns);
	bpf->sparing = budget_start((uint64_t)get_nprocs() * SPARING_BYTES_PER_CPU_S,
				    bpf->options->wait_threshold_ns, SPARING_THRESHOLD_MOST_NS, now_ns);
	programs_controls(bpf->programs)->drained_ns = now_ns;
	programs_controls(bpf->programs)->start_ns = now_ns;
	if (target->kind == TARGET_COMMAND)
		return true;
	if ((target->kind == TARGET_PROCESSES && !add_targets(bpf, err)) ||
	    !sweep(bpf, SWEEP_FIRST, UINT64_MAX, err))
		return false;
	// A zombie is listed, but has no thread to follow.
	for (size_t i = bpf->awaited.count; i-- > 0;)
		if (!thread_tracker_has_process(&bpf->decoder.tracker, bpf->awaited.items[i]))
			stop_awaiting(bpf, i);
	return target->kind != TARGET_PROCESSES || bpf->decoder.tracker.by_tid.count ||
	       fail(err, "process %d has exited", target->pids[0]);
}

static enum pump_result pump(struct source *source, int wake_fd, struct error *err)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	struct pollfd waits[] = {{wake_fd, POLLIN, 0},
				 {sideband_fd(bpf->sideband), POLLIN, 0},
				 {ring_buffer__epoll_fd(bpf->ring), POLLIN, 0}};
	bool is_starting = bpf_interpreters_are_awaited(bpf->decoder.interpreters) &&
			   monotonic_ns() - programs_controls(bpf->programs)->start_ns < NS_PER_S;

	poll(waits, COUNT_OF(waits), bpf->has_backlog ? 0 : is_starting ? STARTING_ROUND_MS : ROUND_MS);
	programs_follow_cpus(bpf->programs);
	if (monotonic_ns() - bpf->swept_ns >= SWEEP_INTERVAL_NS &&
	    !sweep(bpf, SWEEP_ROUTINE, UINT64_MAX, err))
		return PUMP_FAILED;
	run_round(bpf);
	return bpf->options->target.kind == TARGET_PROCESSES && !bpf->awaited.count ? PUMP_DONE : PUMP_MORE;
}

static bool prepare_cut(struct source *source, struct error *err)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	bool swept = sweep(bpf, SWEEP_CUT, UINT64_MAX, err);

	bpf_requests_drain(bpf->requests, DRAIN_AT_CUT);
	uint64_t swept_ns = monotonic_ns();

	poll(NULL, 0, (int)(SETTLING_NS / NS_PER_MS));
	catch_up_to(bpf, swept_ns);
	// A round reads only some processes, and one that is unread would be in the wrong service.
	command_tracker_flush(&bpf->commands, bpf->delivered_ns);
	return swept;
}

static bool finish(struct source *source, struct error *err)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	bool swept = sweep(bpf, SWEEP_LAST, UINT64_MAX, err);

	bpf_requests_drain(bpf->requests, DRAIN_AT_END);
	programs_controls(bpf->programs)->stopped = true;
	uint64_t end_ns = monotonic_ns();
	bpf->decoder.tracker.end_ns = end_ns;
	programs_enable_counters(bpf->programs, false);
	swept = swept && sweep(bpf, SWEEP_TOTALS, end_ns, err);
	for (int waited_ms = 0;
	     waited_ms < LAST_DEATHS_MS && thread_tracker_count_silent(&bpf->decoder.tracker, end_ns);
	     waited_ms++) {
		poll(NULL, 0, 1);
		drain(bpf);
	}
	thread_tracker_expire(&bpf->decoder.tracker, end_ns);
	catch_up_to(bpf, end_ns);
	report_troubles(bpf);
	release(bpf, end_ns);
	command_tracker_flush(&bpf->commands, end_ns);
	priority_boost_free(&bpf->boost);
	return swept;
}

static void learn_stack_top(struct source *source, int32_t tid, uint64_t sp, uint64_t top)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	procfs_sampler_learn_stack_top(bpf->decoder.sampler, tid, sp, top);
	if (top <= id_map_get(&bpf->stack_tops, (uint32_t)tid))
		return;
	id_map_set(&bpf->stack_tops, (uint32_t)tid, top);
	programs_set_stack_top(bpf->programs, tid, top);
}

static void destroy(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	priority_boost_free(&bpf->boost);
	ring_buffer__free(bpf->ring);
	bpf_requests_free(bpf->requests);
	bpf_interpreters_free(bpf->decoder.interpreters);
	programs_free(bpf->programs);
	sideband_free(bpf->sideband);
	order_free(bpf->order);
	command_tracker_free(&bpf->commands);
	procfs_sampler_free(bpf->decoder.sampler);
	decoder_free(&bpf->decoder);
	id_map_free(&bpf->processes);
	id_map_free(&bpf->stack_tops);
	vector_free(&bpf->awaited);
	vector_free(&bpf->swept);
	vector_free(&bpf->counters);
	free(bpf);
}

struct source *bpf_source_open(const struct record_options *options, struct error *err)
{
	static const struct source_operations operations = {.start = start,
							    .pump = pump,
							    .finish = finish,
							    .learn_stack_top = learn_stack_top,
							    .free = destroy,
							    .prepare_cut = prepare_cut};
	struct bpf_source *bpf = NEW(struct bpf_source);
	AUTO(source) struct source *source = &bpf->source;

	bpf->boost = priority_boost_begin();
	vector_push(&bpf->counters, "cpu-clock");
	vector_append(&bpf->counters, options->counters, options->counter_count);
	source->operations = &operations;
	source->info = (struct source_info){
		.backend = "bpf",
		.abilities = ABILITY_RUNNING_STACKS | ABILITY_KERNEL_WAIT_STACKS | ABILITY_EXIT_WAKERS |
			     (options->requests ? ABILITY_REQUESTS : 0),
		.counters = bpf->counters.items,
		.counter_count = bpf->counters.count,
		.period_ns = NS_PER_S / options->frequency_hz,
		.has_wall_time = !options->syscalls_only,
		.has_wakers = !options->syscalls_only && !options->no_wakers,
		.sums = true,
	};
	bpf->options = options;
	bpf->order = order_new();
	bpf->decoder = (struct decoder){.options = options,
					.tracker.sink = order_sink(bpf->order),
					.sampler = procfs_sampler_new(&options->stacks)};
	if (!(bpf->programs = programs_open(options, err)))
		return NULL;
	bpf->decoder.misses =
		(struct recursion_misses){.read = programs_read_misses, .context = bpf->programs};
	bpf->decoder.interpreters = bpf_interpreters_new(bpf->programs, &options->stacks);
	prepare_interpreters(bpf);
	if (options->requests &&
	    !(bpf->requests = bpf_requests_open(bpf->programs, options, order_sink(bpf->order), err)))
		return NULL;
	if (!(bpf->sideband = sideband_open(0, err)))
		return NULL;
	bpf->ring = ring_buffer__new(programs_ring_fd(bpf->programs), take_ring_record, bpf, NULL);
	if (!bpf->ring) {
		error_set_errno(err, "mapping the BPF ring");
		return NULL;
	}
	return TAKE(source);
}
