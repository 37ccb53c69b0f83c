// Polls one thread: reads its files, and tells its account and the sink what they show.
#include <errno.h>

#include "base/number.h"
#include "sources/interpreter_reader.h"
#include "sources/poll/poller.h"

// A thread that waits in a call that a stop would fail is left alone until it has run for this long without
// being seen there. A loop that still makes the call is seen in it many times a second.
#define UNSTOPPED_RUN_NS NS_PER_S
// A stop costs the thread two context switches and the wait for dwell, so they are rarer than polls: from
// 250 down to 20 a second.
#define SHORTEST_STOP_INTERVAL_NS (4 * NS_PER_MS)
#define LONGEST_STOP_INTERVAL_NS (50 * NS_PER_MS)
// About what it takes to read a wait: four files and the stack.
#define USUAL_PROCFS_SAMPLE_NS (40 * NS_PER_US)

// The share of a thread's time that stops may take. Where they are slow, as on a busy machine, they become
// rarer.
enum { STOPPED_PERCENT = 2 };

void poll_thread_announce(struct watched_thread *thread, struct thread_event how)
{
	account_emit(&thread->account,
		     &(struct event){.type = EVENT_THREAD, .text = thread->name, .thread = how});
}

static bool read_counters(const struct watched_thread *thread, struct thread_poll *poll)
{
	const struct account *account = &thread->account;
	char text[80];
	bool was_read = thread->schedstat_fd < 0
				? procfs_read_schedstat(account->pid, account->tid, &poll->counters)
				: procfs_reread(thread->schedstat_fd, text, sizeof(text)) &&
					  procfs_parse_schedstat(text, &poll->counters);

	poll->time_ns = monotonic_ns();
	return was_read;
}

// For a thread that is gone, every arrival on a CPU is taken to have followed a wait.
static void count_waits(const struct watched_thread *thread, struct thread_poll *poll)
{
	const struct account *account = &thread->account;
	struct procfs_status status;

	if (procfs_read_status(account->pid, account->tid, &status))
		poll->waits = status.waits;
	else
		poll->waits = account->counted_waits +
			      saturating_sub(poll->counters.arrivals, account->counted.arrivals + 1);
}

// The call is reported when its wait ends, with this procfs sample's stack.
static void remember_syscall(struct poller *poller, struct watched_thread *thread,
			     const struct procfs_sample *procfs_sample)
{
	const char *name = procfs_sample->event.wait_stack.cause.syscall;

	if (!syscall_is_wanted(poller->options, name))
		return;
	if (!thread->call)
		thread->call = NEW(struct watched_syscall);
	syscall_describe(&procfs_sample->call, thread->call->arguments);

	struct thread_poll after = {0};

	// The arguments may mean something else once the thread has moved on.
	if (!read_counters(thread, &after) || after.counters.arrivals != procfs_sample->schedstat.arrivals) {
		struct syscall_invocation numbers = procfs_sample->call;

		numbers.in_progress = false;
		syscall_describe(&numbers, thread->call->arguments);
	}
	thread->call->name = name;
}

static void report_syscall(struct poller *poller, struct watched_thread *thread, struct measured_wait wait,
			   bool unfinished)
{
	const char *name = thread->call ? TAKE(thread->call->name) : NULL;
	uint64_t duration_ns = wait.blocked_ns + wait.runnable_ns;

	if (!name || wait.certain_ns < poller->options->syscall_threshold_ns)
		return;

	struct event event = {.type = EVENT_SYSCALL,
			      .time_ns = wait.start_ns + duration_ns,
			      .text = thread->call->arguments};

	event.syscall = (struct syscall_event){
		.name = name,
		.result = RESULT_UNKNOWN,
		.duration_ns = duration_ns,
		.state_ns = {[STATE_RUNNABLE] = wait.runnable_ns, [STATE_BLOCKED] = wait.blocked_ns},
		.began_earlier = wait.start_ns <= poller->start_ns,
		.unfinished = unfinished};
	account_emit(&thread->account, &event);
}

static enum procfs_sample_result take_procfs_sample(struct poller *poller, struct watched_thread *thread,
						    const struct thread_poll *poll,
						    struct procfs_sample *procfs_sample)
{
	enum procfs_sample_result result =
		procfs_sampler_read(poller->sampler, thread->account.pid, thread->account.tid, procfs_sample);

	if (result == PROCFS_SAMPLE_REFUSED)
		procfs_sampler_note_refusal(poller->sampler, thread->account.pid, poller->sink,
					    poller->round_ns);
	if (result == PROCFS_SAMPLE_TAKEN &&
	    stop_would_fail_call(procfs_sample->event.wait_stack.cause.syscall))
		thread->running_before_stops_ns = poll->counters.running_ns + UNSTOPPED_RUN_NS;
	// If it has been on a CPU since the poll began, `stat` and `status` describe an earlier wait.
	return result == PROCFS_SAMPLE_TAKEN && procfs_sample->schedstat.arrivals != poll->counters.arrivals
		       ? PROCFS_SAMPLE_AWAKE
		       : result;
}

static void emit_procfs_sample(struct poller *poller, struct watched_thread *thread,
			       struct procfs_sample *procfs_sample)
{
	struct watched_process *process = thread->process;

	if (!follow_maps(poller, process, procfs_sample->event.time_ns) && !thread->maps_are_checked) {
		thread->maps_check_ns = process->maps_trusted_until_ns;
		thread->maps_version = process->maps_version;
	}
	account_emit(&thread->account, &procfs_sample->event);
	if (poller->options->syscalls)
		remember_syscall(poller, thread, procfs_sample);
}

// One library can take another's place without a change of size. A wait's stack may then have been named
// from the old one.
static void check_maps(struct poller *poller, struct watched_thread *thread, uint64_t time_ns)
{
	if (!thread->maps_check_ns || time_ns < thread->maps_check_ns)
		return;
	// This can decline only if the mappings were just read for another thread, which serves as well.
	follow_maps(poller, thread->process, time_ns);
	thread->maps_check_ns = 0;
	thread->maps_are_checked = true;
	thread->wants_procfs_sample |= thread->maps_version != thread->process->maps_version;
}

// For a wait that began while the session was behind, or was read with outdated mappings.
static void read_late(struct poller *poller, struct watched_thread *thread, const struct thread_poll *poll)
{
	struct procfs_sample procfs_sample;

	thread->wants_procfs_sample = false;
	if (take_procfs_sample(poller, thread, poll, &procfs_sample) == PROCFS_SAMPLE_TAKEN)
		emit_procfs_sample(poller, thread, &procfs_sample);
}

// False if the thread woke before it could be read.
static bool begin_wait(struct poller *poller, struct watched_thread *thread, struct thread_poll poll,
		       bool can_read)
{
	struct procfs_sample procfs_sample;
	enum procfs_sample_result result = PROCFS_SAMPLE_REFUSED;
	uint64_t arrivals = poll.counters.arrivals;

	thread->wants_procfs_sample = !poller->may_read;
	thread->maps_check_ns = 0;
	thread->maps_are_checked = false;
	if (can_read && poller->may_read)
		result = take_procfs_sample(poller, thread, &poll, &procfs_sample);
	if (result == PROCFS_SAMPLE_TAKEN) {
		poll.time_ns = procfs_sample.event.wait_stack.began_ns;
		poll.counters = procfs_sample.schedstat;
	} else if (result != PROCFS_SAMPLE_REFUSED || !read_counters(thread, &poll) ||
		   poll.counters.arrivals != arrivals) {
		return false;
	}
	account_begin_wait(&thread->account, &poll);
	if (result == PROCFS_SAMPLE_TAKEN)
		emit_procfs_sample(poller, thread, &procfs_sample);
	return true;
}

// Nothing tells when in a stall a thread exited, or how its waits shared the time.
static void skip_stall(struct poller *poller, struct watched_thread *thread, struct thread_poll poll)
{
	struct account *account = &thread->account;
	struct thread_poll before = account->last;

	if (before.time_ns >= poller->stall_end_ns)
		return;
	count_waits(thread, &poll);
	if (!thread->ended && account_can_bridge_gap(account, &poll))
		return;
	if (account_is_waiting(account))
		report_syscall(poller, thread, account_end_wait(account, &before), true);
	account_lose_gap(account, &poll);
}

static void end_thread(struct poller *poller, struct watched_thread *thread, struct thread_poll poll)
{
	struct account *account = &thread->account;

	thread->ended = true;
	if (thread->held)
		return;
	skip_stall(poller, thread, poll);
	count_waits(thread, &poll);
	// A zombie's last switch counts as a wait.
	poll.waits = MAX(saturating_sub(poll.waits, 1), account->counted_waits);
	poll.time_ns = account_exit_time(account, &poll);
	if (account_is_waiting(account))
		report_syscall(poller, thread, account_end_wait(account, &poll), false);
	account_close(account, &poll);
	account_emit(account, &(struct event){.type = EVENT_EXIT, .time_ns = poll.time_ns});
}

// False while the command has yet to exec.
static bool release_held(struct watched_thread *thread, const struct procfs_stat *stat,
			 struct thread_poll *poll)
{
	// The flag is cleared a little before the new program has its name and memory.
	if (stat->awaits_exec || (!stat->code_start && !procfs_has_exited(stat))) {
		count_waits(thread, poll);
		account_start(&thread->account, poll);
		return false;
	}
	thread->held = false;
	memcpy(thread->name, stat->name, sizeof(thread->name));
	poll_thread_announce(thread, (struct thread_event){.forked = true});
	return true;
}

static void request_stop(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
			 uint64_t now_ns)
{
	const struct account *account = &thread->account;
	uint64_t interval_ns = MAX(NS_PER_S / poller->options->frequency_hz, SHORTEST_STOP_INTERVAL_NS);
	uint64_t running_ns = account->last.counters.running_ns;
	// A thread that has hardly run since its last stop would spend each turn that it gets on stopping.
	bool is_starved = running_ns - thread->running_at_stop_ns < interval_ns / 4;
	// A process that is traced as it calls exec gets no setuid rights, and a new one is likely to call
	// it.
	bool is_new = stat->awaits_exec && account->tid == account->pid &&
		      running_ns < 2 * SHORTEST_STOP_INTERVAL_NS;
	// A stop would fail an io_uring worker's request, and show nothing.
	bool has_user_stack = !stat->kernel_thread && !stat->kernel_worker;

	if (now_ns < thread->next_stop_ns || is_starved || is_new || !has_user_stack || !poller->may_read)
		return;
	if (native_architecture(stat->stack_start && stat->stack_start <= UINT32_MAX) == ARCHITECTURE_ARM) {
		poller_note(poller, "running threads of 32-bit arm programs have no stacks");
		return;
	}
	if (running_ns < thread->running_before_stops_ns) {
		poller_note(poller,
			    "some running threads have no stacks: they wait in calls such as epoll_wait, "
			    "which on arm64 a stop would fail; --backend bpf and perf have no such limit");
		return;
	}
	thread->next_stop_ns = now_ns + poller_jitter(poller, interval_ns);
	thread->running_at_stop_ns = running_ns;
	if (stops_request(&poller->stops, account->pid, account->tid))
		stops_collect(&poller->stops);
	else if (errno != ESRCH && stat->code_start > PROCFS_HIDDEN_ADDRESS &&
		 !procfs_is_exiting(account->pid, account->tid) && procfs_check_access(account->pid, NULL))
		poller_note(
			poller,
			"some running threads have no stacks: another tracer has them, or ptrace is refused");
}

void poll_thread_stopped(void *context, const struct stop *stop, const struct registers *registers)
{
	struct poller *poller = context;
	struct watched_thread *thread = id_map_find(&poller->threads_by_id, stop->tid);
	struct raw_stack stack = {.registers = *registers};
	struct procfs_stat stat;
	struct thread_poll poll = {0};

	if (!thread || thread->ended || !procfs_read_stat(stop->pid, stop->tid, &stat))
		return;
	follow_exec_and_name(poller, thread, &stat, monotonic_ns());
	follow_maps(poller, thread->process, monotonic_ns());
	if (poller->options->stacks.user_depth)
		procfs_sampler_copy_stack(poller->sampler, stop->pid, stop->tid, &stack);
	count_waits(thread, &poll);
	if (!read_counters(thread, &poll))
		return;
	// It blocked uninterruptibly before it could stop.
	if (account_is_waiting(&thread->account))
		report_syscall(poller, thread, account_end_wait(&thread->account, &poll), false);

	uint64_t stopped_ns = account_stop(&thread->account, &poll, stop, &stack);

	thread->next_stop_ns =
		MAX(thread->next_stop_ns,
		    poll.time_ns + MIN(stopped_ns * 100 / STOPPED_PERCENT, LONGEST_STOP_INTERVAL_NS));
}

// Whether the thread's waits are on average over before one can be read. If the present one is longer, the
// next poll finds it.
static bool switches_too_often(const struct account *account, const struct thread_poll *poll)
{
	uint64_t arrivals = saturating_sub(poll->counters.arrivals, account->last.counters.arrivals + 1);

	return arrivals * USUAL_PROCFS_SAMPLE_NS > saturating_sub(poll->time_ns, account->last.time_ns);
}

// An interpreter's frames are in memory, so they can be read without the registers that only a stop gives.
static void sample_interpreter(struct poller *poller, struct watched_thread *thread,
			       const struct thread_poll *poll)
{
	struct account *account = &thread->account;
	struct raw_stack stack = {
		.interpreted = interpreter_reader_read(procfs_sampler_interpreters(poller->sampler),
						       account->pid, account->tid, THREAD_IS_RUNNING)};

	if (!stack.interpreted)
		return;
	poller->samples_interpreters = true;
	follow_maps(poller, thread->process, poll->time_ns);
	account_sample(account, poll, &stack);
}

// For a thread that has run since its last poll, and is still alive.
static void poll_active_thread(struct poller *poller, struct watched_thread *thread,
			       const struct procfs_stat *stat, struct thread_poll poll)
{
	struct account *account = &thread->account;
	bool is_stopping = stops_is_pending(&poller->stops, account->tid);
	bool is_blocked = stat->state != 'R' && (!is_stopping || stat->state == 'D');
	bool is_worth_reading = is_blocked && !switches_too_often(account, &poll);

	if (is_worth_reading || account_is_waiting(account))
		count_waits(thread, &poll);
	if (account_is_waiting(account))
		report_syscall(poller, thread, account_end_wait(account, &poll), false);

	bool has_program = follow_exec_and_name(poller, thread, stat, poll.time_ns);

	if (is_worth_reading && begin_wait(poller, thread, poll, has_program))
		return;
	account_awake(account, &poll);
	if (poller->may_stop && has_program && !is_blocked && !is_stopping)
		request_stop(poller, thread, stat, poll.time_ns);
	if (!poller->may_stop && has_program && !is_blocked && poller->may_read &&
	    !poller->options->syscalls_only)
		sample_interpreter(poller, thread, &poll);
}

void poll_thread(struct poller *poller, struct watched_thread *thread)
{
	struct account *account = &thread->account;
	struct thread_poll poll = account->last;
	struct procfs_stat stat;
	bool exists = read_counters(thread, &poll);

	poller_notice_stall(poller, poll.time_ns);
	if (exists && account_still_waiting(account, &poll)) {
		check_maps(poller, thread, poll.time_ns);
		if (thread->wants_procfs_sample && poller->may_read)
			read_late(poller, thread, &poll);
		return;
	}
	thread->ran = thread->process->ran = true;
	command_tracker_mark(&poller->commands, account->pid);
	exists = exists && procfs_read_stat(account->pid, account->tid, &stat);
	// dwell is out of descriptors, which does not mean that the thread is gone. Its counters are
	// cumulative, so the next poll makes up for this one.
	if (!exists && (errno == EMFILE || errno == ENFILE))
		return;
	if (!exists || stat.start_ticks != thread->start_ticks) {
		poll.counters = account->last.counters;
		end_thread(poller, thread, poll);
	} else if (thread->held && !release_held(thread, &stat, &poll)) {
		thread->ended = procfs_has_exited(&stat);
	} else if (procfs_has_exited(&stat)) {
		follow_exec_and_name(poller, thread, &stat, account->last.time_ns);
		end_thread(poller, thread, poll);
	} else {
		skip_stall(poller, thread, poll);
		poll_active_thread(poller, thread, &stat, poll);
	}
}

void poll_thread_finish(struct poller *poller, struct watched_thread *thread, uint64_t end_ns)
{
	struct account *account = &thread->account;
	struct thread_poll poll = account->last;

	poll.time_ns = end_ns;
	if (account_still_waiting(account, &poll)) {
		report_syscall(poller, thread, account_open_wait(account), true);
	} else if (!thread->held) {
		read_counters(thread, &poll);
		count_waits(thread, &poll);
		poll.time_ns = end_ns;
		account_close(account, &poll);
	}
}
