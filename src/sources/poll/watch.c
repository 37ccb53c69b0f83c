// One look at one thread: reads its files, and tells its account and the sink what they show.
#include <errno.h>

#include "base/number.h"
#include "sources/poll/poller.h"

// A stop costs the thread two context switches and the wait for dwell, so they are rarer than looks.
#define SHORTEST_STOP_INTERVAL_NS (4 * NS_PER_MS)
#define LONGEST_STOP_INTERVAL_NS (50 * NS_PER_MS)
#define USUAL_READING_NS (40 * NS_PER_US)

enum {
	STOPPED_PERCENT = 2 // Where stops take long, as on a busy machine, they become rarer.
};

void watch_announce(struct watched_thread *thread, struct thread_event how)
{
	account_emit(&thread->account,
		     &(struct event){.type = EVENT_THREAD, .text = thread->name, .thread = how});
}

static bool read_counters(const struct watched_thread *thread, struct look *look)
{
	const struct account *account = &thread->account;
	char text[80];
	bool was_read = thread->schedstat_fd < 0
				? procfs_read_schedstat(account->pid, account->tid, &look->counters)
				: procfs_reread(thread->schedstat_fd, text, sizeof(text)) &&
					  procfs_parse_schedstat(text, &look->counters);

	look->time_ns = monotonic_ns();
	return was_read;
}

// For a thread that is gone, every arrival on a CPU is taken to have followed a wait.
static void count_waits(const struct watched_thread *thread, struct look *look)
{
	const struct account *account = &thread->account;
	struct procfs_status status;

	if (procfs_read_status(account->pid, account->tid, &status))
		look->waits = status.waits;
	else
		look->waits = account->counted_waits +
			      excess(look->counters.arrivals, account->counted.arrivals + 1);
}

// The call is reported when its wait ends, with this reading's stack.
static void remember_call(struct poller *poller, struct watched_thread *thread,
			  const struct sleeper_reading *reading)
{
	const char *name = reading->event.wait_stack.cause.syscall;

	if (!syscall_is_wanted(poller->options, name))
		return;
	if (!thread->call)
		thread->call = NEW(struct watched_call);
	syscall_describe(&reading->call, thread->call->arguments);

	struct look after = {0};

	// The arguments may mean something else once the thread has moved on.
	if (!read_counters(thread, &after) || after.counters.arrivals != reading->schedstat.arrivals) {
		struct syscall_call numbers = reading->call;

		numbers.in_progress = false;
		syscall_describe(&numbers, thread->call->arguments);
	}
	thread->call->name = name;
}

static void report_call(struct poller *poller, struct watched_thread *thread, struct measured_wait wait,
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

static enum sleeper_result take_reading(struct poller *poller, struct watched_thread *thread,
					const struct look *look, struct sleeper_reading *reading)
{
	enum sleeper_result result =
		sleeper_read(poller->sleeper, thread->account.pid, thread->account.tid, reading);

	if (result == SLEEPER_REFUSED)
		sleeper_note_refusal(poller->sleeper, thread->account.pid, poller->sink, poller->round_ns);
	// Otherwise `stat` and `status` were read in another wait.
	return result == SLEEPER_READ && reading->schedstat.arrivals != look->counters.arrivals
		       ? SLEEPER_AWAKE
		       : result;
}

static void emit_reading(struct poller *poller, struct watched_thread *thread,
			 struct sleeper_reading *reading)
{
	struct watched_process *process = thread->process;

	if (!program_update_maps(poller, process, reading->event.time_ns) && !thread->maps_are_checked) {
		thread->maps_check_ns = process->maps_trusted_until_ns;
		thread->maps_version = process->maps_version;
	}
	account_emit(&thread->account, &reading->event);
	if (poller->options->syscalls)
		remember_call(poller, thread, reading);
}

// One library can take another's place without a change of size. A wait's stack may then have been named
// from the old one.
static void check_maps(struct poller *poller, struct watched_thread *thread, uint64_t time_ns)
{
	if (!thread->maps_check_ns || time_ns < thread->maps_check_ns)
		return;
	// If this is put off again, they have been read for another thread meanwhile.
	program_update_maps(poller, thread->process, time_ns);
	thread->maps_check_ns = 0;
	thread->maps_are_checked = true;
	thread->wants_reading |= thread->maps_version != thread->process->maps_version;
}

// For a wait that began while the session was behind, or was read with outdated mappings.
static void read_late(struct poller *poller, struct watched_thread *thread, const struct look *look)
{
	struct sleeper_reading reading;

	thread->wants_reading = false;
	if (take_reading(poller, thread, look, &reading) == SLEEPER_READ)
		emit_reading(poller, thread, &reading);
}

// False if the thread woke before it could be read.
static bool begin_wait(struct poller *poller, struct watched_thread *thread, struct look look, bool can_read)
{
	struct sleeper_reading reading;
	enum sleeper_result result = SLEEPER_REFUSED;
	uint64_t arrivals = look.counters.arrivals;

	thread->wants_reading = !poller->may_read;
	thread->maps_check_ns = 0;
	thread->maps_are_checked = false;
	if (can_read && poller->may_read)
		result = take_reading(poller, thread, &look, &reading);
	if (result == SLEEPER_READ) {
		look.time_ns = reading.event.wait_stack.began_ns;
		look.counters = reading.schedstat;
	} else if (result != SLEEPER_REFUSED || !read_counters(thread, &look) ||
		   look.counters.arrivals != arrivals) {
		return false;
	}
	account_begin_wait(&thread->account, &look);
	if (result == SLEEPER_READ)
		emit_reading(poller, thread, &reading);
	return true;
}

static void end_thread(struct poller *poller, struct watched_thread *thread, struct look look)
{
	struct account *account = &thread->account;

	thread->ended = true;
	if (thread->held)
		return;
	count_waits(thread, &look);
	// A zombie's last switch counts as a wait.
	look.waits = MAX(excess(look.waits, 1), account->counted_waits);
	look.time_ns = account_exit_time(account, &look);
	if (account_is_waiting(account))
		report_call(poller, thread, account_end_wait(account, &look), false);
	account_close(account, &look);
	account_emit(account, &(struct event){.type = EVENT_EXIT, .time_ns = look.time_ns});
}

// False while the command has yet to exec.
static bool release_held(struct watched_thread *thread, const struct procfs_stat *stat, struct look *look)
{
	// The flag is cleared a little before the new program has its name and memory.
	if (stat->awaits_exec || (!stat->code_start && !procfs_has_exited(stat))) {
		count_waits(thread, look);
		account_start(&thread->account, look);
		return false;
	}
	thread->held = false;
	memcpy(thread->name, stat->name, sizeof(thread->name));
	watch_announce(thread, (struct thread_event){.forked = true});
	return true;
}

static void request_stop(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
			 uint64_t now_ns)
{
	const struct account *account = &thread->account;
	uint64_t interval_ns = MAX(NS_PER_S / poller->options->frequency_hz, SHORTEST_STOP_INTERVAL_NS);
	uint64_t running_ns = account->last.counters.running_ns;
	// Such a thread would otherwise spend each turn that it gets on stopping.
	bool is_starved = running_ns - thread->running_at_stop_ns < interval_ns / 4;
	// A process that is traced as it calls exec gets no setuid rights, and a new one is likely to call
	// it.
	bool is_new = stat->awaits_exec && account->tid == account->pid &&
		      running_ns < 2 * SHORTEST_STOP_INTERVAL_NS;

	if (now_ns < thread->next_stop_ns || is_starved || is_new || stat->kernel_thread || !poller->may_read)
		return;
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

void watch_stopped(void *context, const struct stop *stop, const struct registers *registers)
{
	struct poller *poller = context;
	struct watched_thread *thread = id_map_find(&poller->threads_by_id, stop->tid);
	struct raw_stack stack = {.registers = *registers};
	struct procfs_stat stat;
	struct look look = {0};

	if (!thread || thread->ended || !procfs_read_stat(stop->pid, stop->tid, &stat))
		return;
	program_follow(poller, thread, &stat, monotonic_ns());
	program_update_maps(poller, thread->process, monotonic_ns());
	if (poller->options->stacks.user_depth)
		sleeper_copy_stack(poller->sleeper, stop->pid, stop->tid, &stack);
	count_waits(thread, &look);
	if (!read_counters(thread, &look))
		return;
	// It blocked uninterruptibly before it could stop.
	if (account_is_waiting(&thread->account))
		report_call(poller, thread, account_end_wait(&thread->account, &look), false);

	uint64_t stopped_ns = account_stop(&thread->account, &look, stop, &stack);

	thread->next_stop_ns =
		MAX(thread->next_stop_ns,
		    look.time_ns + MIN(stopped_ns * 100 / STOPPED_PERCENT, LONGEST_STOP_INTERVAL_NS));
}

// Such a thread's wait would be over before it was read. If this one is longer, the next look finds it.
static bool switches_too_often(const struct account *account, const struct look *look)
{
	uint64_t arrivals = excess(look->counters.arrivals, account->last.counters.arrivals + 1);

	return arrivals * USUAL_READING_NS > excess(look->time_ns, account->last.time_ns);
}

static void look_closer(struct poller *poller, struct watched_thread *thread, const struct procfs_stat *stat,
			struct look look)
{
	struct account *account = &thread->account;
	bool is_stopping = stops_is_pending(&poller->stops, account->tid);
	bool is_blocked = stat->state != 'R' && (!is_stopping || stat->state == 'D');
	bool is_worth_reading = is_blocked && !switches_too_often(account, &look);

	if (is_worth_reading || account_is_waiting(account))
		count_waits(thread, &look);
	if (account_is_waiting(account))
		report_call(poller, thread, account_end_wait(account, &look), false);

	bool has_program = program_follow(poller, thread, stat, look.time_ns);

	if (is_worth_reading && begin_wait(poller, thread, look, has_program))
		return;
	account_awake(account, &look);
	if (poller->may_stop && has_program && !is_blocked && !is_stopping)
		request_stop(poller, thread, stat, look.time_ns);
}

void watch_look(struct poller *poller, struct watched_thread *thread)
{
	struct account *account = &thread->account;
	struct look look = account->last;
	struct procfs_stat stat;
	bool exists = read_counters(thread, &look);

	if (exists && account_still_waiting(account, &look)) {
		check_maps(poller, thread, look.time_ns);
		if (thread->wants_reading && poller->may_read)
			read_late(poller, thread, &look);
		return;
	}
	thread->ran = thread->process->ran = true;
	exists = exists && procfs_read_stat(account->pid, account->tid, &stat);
	// The thread may well live on, and its counters will make up for this look.
	if (!exists && (errno == EMFILE || errno == ENFILE))
		return;
	if (!exists || stat.start_ticks != thread->start_ticks) {
		look.counters = account->last.counters;
		end_thread(poller, thread, look);
	} else if (thread->held && !release_held(thread, &stat, &look)) {
		thread->ended = procfs_has_exited(&stat);
	} else if (procfs_has_exited(&stat)) {
		program_follow(poller, thread, &stat, account->last.time_ns);
		end_thread(poller, thread, look);
	} else {
		look_closer(poller, thread, &stat, look);
	}
}

void watch_finish(struct poller *poller, struct watched_thread *thread, uint64_t end_ns)
{
	struct account *account = &thread->account;
	struct look look = account->last;

	look.time_ns = end_ns;
	if (account_still_waiting(account, &look)) {
		report_call(poller, thread, account_open_wait(account), true);
	} else if (!thread->held) {
		read_counters(thread, &look);
		count_waits(thread, &look);
		look.time_ns = end_ns;
		account_close(account, &look);
	}
}
