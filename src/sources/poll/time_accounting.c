// Divides one thread's time by state, from its scheduler counters as seen now and then.
#include "sources/poll/time_accounting.h"

#include "base/cleanup.h"
#include "base/number.h"

#define USUAL_TICK_NS (4 * NS_PER_MS)   // How far a running thread's counter lags, at CONFIG_HZ=250.
#define LONGEST_LAG_NS (50 * NS_PER_MS) // Five ticks at CONFIG_HZ=100, which allows for a hypervisor's pause.
// How often an awake thread's totals are sent. The file is flushed only four times a second.
#define TOTALS_INTERVAL_NS (50 * NS_PER_MS)
// The most that a vanished thread is taken to have lived after its last poll: a usual round's longest pause.
#define LONGEST_GUESS_NS (10 * NS_PER_MS)

// A short wait's stack stands for the unseen waits of at most this many polls. Older ones may belong to
// another phase of the program, and get no stack.
enum { CARRIED_INTERVALS = 8 };

void account_start(struct account *account, const struct thread_poll *first)
{
	account->totals = (struct totals_event){.since_ns = first->time_ns, .state = STATE_RUNNING};
	account->counted = first->counters;
	account->given_runnable_ns = first->counters.runnable_ns;
	account->counted_waits = first->waits;
	account->last = *first;
	account->stamp_ns = account->ran_ns = first->time_ns;
}

void account_emit(struct account *account, struct event *event)
{
	event->pid = account->pid;
	event->tid = account->tid;
	event->cpu = -1;
	event->time_ns = account->stamp_ns = MAX(event->time_ns, account->stamp_ns);
	event_emit(account->sink, event);
}

static void emit_totals(struct account *account)
{
	account_emit(account, &(struct event){.type = EVENT_TOTALS,
					      .time_ns = account->totals.since_ns,
					      .totals = account->totals});
}

static void add_time(struct account *account, enum thread_state state, uint64_t ns)
{
	account->totals.state_ns[state] += ns;
	account->totals.since_ns += ns;
}

static uint64_t busy_ns(const struct procfs_schedstat *now, const struct procfs_schedstat *before)
{
	return saturating_sub(now->running_ns, before->running_ns) +
	       saturating_sub(now->runnable_ns, before->runnable_ns);
}

// A thread that calls exec takes over its leader's ID, and brings its own counters along.
static void follow_replaced_counters(struct account *account, const struct thread_poll *poll)
{
	const struct procfs_schedstat *now = &poll->counters, *before = &account->last.counters;

	if (now->running_ns >= before->running_ns && now->arrivals >= before->arrivals &&
	    now->running_ns - before->running_ns <=
		    saturating_sub(poll->time_ns, account->last.time_ns) + LONGEST_LAG_NS)
		return;
	account->counted = account->last.counters = *now;
	account->given_runnable_ns = now->runnable_ns;
	account->counted_waits = saturating_sub(poll->waits, 1);
}

// Adds what the counters have grown by, as far as it fits before the poll. Returns the time left over.
static uint64_t add_counted_time(struct account *account, const struct thread_poll *poll)
{
	follow_replaced_counters(account, poll);

	uint64_t left_ns = saturating_sub(poll->time_ns, account->totals.since_ns);
	uint64_t running_ns =
		MIN(saturating_sub(poll->counters.running_ns, account->counted.running_ns), left_ns);
	uint64_t runnable_ns = MIN(saturating_sub(poll->counters.runnable_ns, account->counted.runnable_ns),
				   left_ns - running_ns);

	add_time(account, STATE_RUNNING, running_ns);
	add_time(account, STATE_RUNNABLE, runnable_ns);
	account->counted.running_ns += running_ns;
	account->counted.runnable_ns += runnable_ns;
	return left_ns - running_ns - runnable_ns;
}

static uint64_t take_new_waits(struct account *account, const struct thread_poll *poll)
{
	uint64_t count = saturating_sub(poll->waits, account->counted_waits);

	account->counted_waits = poll->waits;
	account->counted.arrivals = poll->counters.arrivals;
	return count;
}

// Without a wait to explain it, time left over was taken by interrupts or a hypervisor while the thread ran.
static void add_left_over_time(struct account *account, uint64_t ns, uint64_t unseen_waits)
{
	uint64_t blocked_ns = unseen_waits ? ns : MIN(ns, account->end_doubt_ns);

	add_time(account, STATE_BLOCKED, blocked_ns);
	add_time(account, STATE_RUNNING, ns - blocked_ns);
	account->unseen_ns += blocked_ns;
	account->unseen_count += unseen_waits;
	account->end_doubt_ns = 0;
}

// A sum of short waits, which ends where the totals do.
static struct wait_part summed_part(const struct account *account, uint64_t weight_ns, uint64_t count)
{
	return (struct wait_part){.start_ns = account->totals.since_ns,
				  .end_ns = account->totals.since_ns,
				  .weight_ns = weight_ns,
				  .count = MIN(count, UINT32_MAX)};
}

static struct wait_part take_runnable_time(struct account *account)
{
	uint64_t ns = saturating_sub(account->counted.runnable_ns, account->given_runnable_ns);

	account->given_runnable_ns += ns;
	return summed_part(account, ns, 0);
}

static void emit_wait(struct account *account, struct wait_event wait, const struct raw_stack *stack)
{
	if (wait.blocked.weight_ns || wait.runnable.weight_ns)
		account_emit(account, &(struct event){.type = EVENT_WAIT,
						      .time_ns = wait.blocked.end_ns,
						      .stack = stack,
						      .wait = wait});
}

// Emits `ns` of the waits that no poll saw. They get the open wait's stack, or none if the thread is awake.
static void give_unseen_time(struct account *account, uint64_t ns, bool with_count)
{
	uint64_t count = with_count ? scale(account->unseen_count, ns, account->unseen_ns) : 0;
	uint64_t runnable_ns = scale(account->unseen_runnable_ns, ns, account->unseen_ns);

	emit_wait(account,
		  (struct wait_event){.blocked = summed_part(account, ns, count),
				      .runnable = summed_part(account, runnable_ns, count)},
		  NULL);
	account->unseen_ns -= ns;
	account->unseen_count -= count;
	account->unseen_runnable_ns -= runnable_ns;
}

// Each time in a CPU's queue followed either an unseen wait or a preemption. The unseen waits get their share
// by count.
static void share_runnable_time(struct account *account, uint64_t recent_ns, uint64_t unseen_waits,
				uint64_t stays)
{
	uint64_t queued_ns = saturating_sub(account->counted.runnable_ns, account->given_runnable_ns);
	uint64_t woken_ns = scale(MIN(queued_ns, recent_ns), unseen_waits, MAX(stays, unseen_waits));

	account->unseen_runnable_ns += woken_ns;
	account->given_runnable_ns += woken_ns;
}

void account_begin_wait(struct account *account, const struct thread_poll *poll)
{
	uint64_t interval_ns = saturating_sub(poll->time_ns, account->last.time_ns);
	struct procfs_schedstat before = account->counted;
	uint64_t left_ns = add_counted_time(account, poll);
	uint64_t waits = take_new_waits(account, poll) ?: 1;
	// Without a new arrival, no other wait can have ended since the last poll.
	uint64_t shares = poll->counters.arrivals == account->last.counters.arrivals ? 1 : waits;
	uint64_t elapsed_ns = MIN(left_ns, interval_ns) / shares;

	account->start_doubt_ns = shares > 1 ? elapsed_ns : MIN(elapsed_ns, account->end_doubt_ns);
	add_left_over_time(account, left_ns - elapsed_ns, waits - 1);
	share_runnable_time(account, saturating_sub(account->counted.runnable_ns, before.runnable_ns),
			    waits - 1, saturating_sub(poll->counters.arrivals, before.arrivals + 1));
	give_unseen_time(account, saturating_sub(account->unseen_ns, CARRIED_INTERVALS * interval_ns), true);
	account->first_interval_ns = MIN(left_ns, interval_ns) - elapsed_ns;
	account->seen_again = false;
	account->totals.state = STATE_BLOCKED;
	account->last = *poll;
	emit_totals(account);
}

bool account_still_waiting(struct account *account, const struct thread_poll *poll)
{
	if (!account_is_waiting(account) || poll->counters.arrivals != account->last.counters.arrivals)
		return false;
	// A thread that calls exec takes its leader's ID, and may have been on a CPU just as often. The first
	// poll of a wait may come before the kernel has added the last running time, but growth after a later
	// poll means another thread.
	uint64_t *running_ns = &account->last.counters.running_ns;
	if (poll->counters.running_ns < *running_ns ||
	    (account->seen_again && poll->counters.running_ns > *running_ns))
		return false;
	*running_ns = poll->counters.running_ns;
	account->last.time_ns = poll->time_ns;
	account->seen_again = true;
	return true;
}

struct measured_wait account_open_wait(const struct account *account)
{
	uint64_t blocked_ns = saturating_sub(account->last.time_ns, account->totals.since_ns);

	return (struct measured_wait){account->totals.since_ns, blocked_ns, 0,
				      saturating_sub(blocked_ns, account->start_doubt_ns)};
}

static uint64_t latest_end_ns(const struct account *account, const struct thread_poll *poll)
{
	return MAX(saturating_sub(poll->time_ns, busy_ns(&poll->counters, &account->last.counters)),
		   account->totals.since_ns);
}

static struct measured_wait measure_wait(const struct account *account, const struct thread_poll *poll,
					 uint64_t later_waits)
{
	const struct thread_poll *last = &account->last;
	uint64_t start_ns = account->totals.since_ns;
	uint64_t latest_ns = latest_end_ns(account, poll);
	// A woken thread looks blocked until it gets a CPU, so the wait may have ended before the last poll.
	uint64_t earliest_ns = MAX(MIN(last->time_ns, latest_ns), start_ns);

	if (!later_waits)
		earliest_ns = MAX(earliest_ns, saturating_sub(latest_ns, USUAL_TICK_NS));

	uint64_t shares = account->seen_again || !later_waits ? 2 : later_waits + 1;
	uint64_t end_ns = earliest_ns + (latest_ns - earliest_ns) / shares;
	uint64_t runnable_ns = saturating_sub(poll->counters.runnable_ns, last->counters.runnable_ns);

	return (struct measured_wait){
		.start_ns = start_ns,
		.blocked_ns = end_ns - start_ns,
		.runnable_ns = MIN(runnable_ns, saturating_sub(poll->time_ns, end_ns)),
		.certain_ns = saturating_sub(earliest_ns - start_ns, account->start_doubt_ns)};
}

static struct wait_part part_of(uint64_t start_ns, uint64_t length_ns, bool exact)
{
	return (struct wait_part){start_ns, start_ns + length_ns, length_ns, 1, exact};
}

struct measured_wait account_end_wait(struct account *account, const struct thread_poll *poll)
{
	follow_replaced_counters(account, poll);
	account->ran_ns = poll->time_ns;

	uint64_t later_waits = saturating_sub(poll->waits, account->counted_waits),
		 threshold_ns = account->wait_threshold_ns;
	struct measured_wait measured = measure_wait(account, poll, later_waits);
	bool arrived_once = poll->counters.arrivals == account->last.counters.arrivals + 1;
	struct wait_event wait = {
		.blocked =
			part_of(measured.start_ns, measured.blocked_ns, measured.blocked_ns >= threshold_ns),
		.runnable = part_of(measured.start_ns + measured.blocked_ns, measured.runnable_ns,
				    arrived_once && measured.runnable_ns >= threshold_ns)};

	// A wait that one poll saw is a sample of those that none saw. A longer one is not, but it is likely
	// to have taken more than an even share of the interval that it began in.
	if (account->seen_again)
		give_unseen_time(account, MIN(account->first_interval_ns / 2, account->unseen_ns), false);
	else
		give_unseen_time(account, account->unseen_ns, true);
	add_time(account, STATE_BLOCKED, measured.blocked_ns);
	add_time(account, STATE_RUNNABLE, measured.runnable_ns);
	account->counted.runnable_ns += measured.runnable_ns;
	account->given_runnable_ns += measured.runnable_ns;
	account->totals.state = STATE_RUNNING;
	account->end_doubt_ns = saturating_sub(latest_end_ns(account, poll), wait.blocked.end_ns);
	emit_wait(account, wait, NULL);
	emit_totals(account);
	return measured;
}

static void notice_running(struct account *account, const struct thread_poll *poll)
{
	if (poll->counters.running_ns != account->last.counters.running_ns)
		account->ran_ns = poll->time_ns;
}

void account_awake(struct account *account, const struct thread_poll *poll)
{
	notice_running(account, poll);
	// Time that the counters do not explain is left for later, as they may only be lagging.
	if (saturating_sub(poll->time_ns, account->stamp_ns) >= TOTALS_INTERVAL_NS) {
		add_counted_time(account, poll);
		if (!account->is_sampled)
			emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)},
				  NULL);
		account->stamp_ns = poll->time_ns;
		emit_totals(account);
	}
	follow_replaced_counters(account, poll);
	account->last = *poll;
}

void account_sample(struct account *account, const struct thread_poll *poll, const struct raw_stack *stack)
{
	struct event sample = {.type = EVENT_SAMPLE, .time_ns = poll->time_ns, .stack = stack};

	add_counted_time(account, poll);
	account->is_sampled = true;
	sample.sample =
		(struct sample_event){.running = true, .running_ns = account->totals.state_ns[STATE_RUNNING]};
	account_emit(account, &sample);
	emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)}, stack);
	emit_totals(account);
}

uint64_t account_stop(struct account *account, const struct thread_poll *poll, const struct stop *stop,
		      const struct raw_stack *stack)
{
	static const char *const stop_frames[] = {"ptrace_stop"};
	bool was_off_cpu = poll->counters.arrivals != account->last.counters.arrivals;
	uint64_t left_ns = add_counted_time(account, poll);
	uint64_t stopped_ns = MIN(left_ns, saturating_sub(poll->time_ns, stop->asked_ns));
	uint64_t unseen_waits = saturating_sub(take_new_waits(account, poll), 1);
	struct event sample = {.type = EVENT_SAMPLE, .time_ns = poll->time_ns, .stack = stack};

	add_left_over_time(account, left_ns - stopped_ns, unseen_waits);
	add_time(account, STATE_BLOCKED, stopped_ns);
	account->ran_ns = poll->time_ns;
	account->last = *poll;
	sample.sample =
		(struct sample_event){.running = true, .running_ns = account->totals.state_ns[STATE_RUNNING]};
	// A thread that was asleep, or woken and waiting for a CPU, does not show where it ran.
	if (stop->stopped_in == STOP_IN_USER_CODE ||
	    (stop->stopped_in == STOP_AFTER_CALL && !(was_off_cpu && unseen_waits)))
		account_emit(account, &sample);

	emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)}, stack);

	struct raw_stack stopped = *stack;

	stopped.kernel_names = stop_frames;
	stopped.kernel_count = COUNT_OF(stop_frames);
	emit_wait(account, (struct wait_event){.blocked = summed_part(account, stopped_ns, 1)}, &stopped);
	emit_totals(account);
	return stopped_ns;
}

// Of a thread's last stretch, in which its running time has not grown, how much it waited for a CPU. The
// counters show such a wait only once it is over, and running time only at a tick or a switch.
static uint64_t uncounted_runnable_ns(const struct account *account, const struct thread_poll *poll,
				      uint64_t left_ns)
{
	uint64_t quiet_ns = saturating_sub(poll->time_ns, account->ran_ns);
	bool is_in_first_turn = poll->counters.arrivals && !poll->counters.running_ns;

	if (quiet_ns > LONGEST_LAG_NS)
		return MIN(quiet_ns, left_ns);
	if (is_in_first_turn || poll->waits != account->counted_waits)
		return 0;
	// A brief thread is not taken to have run for longer unseen than it is known to have run.
	return saturating_sub(MIN(quiet_ns, saturating_sub(left_ns, account->end_doubt_ns)),
			      poll->counters.running_ns);
}

void account_close(struct account *account, const struct thread_poll *poll)
{
	notice_running(account, poll);

	uint64_t left_ns = add_counted_time(account, poll);
	uint64_t starved_ns = uncounted_runnable_ns(account, poll, left_ns);

	add_time(account, STATE_RUNNABLE, starved_ns);
	account->counted.runnable_ns += starved_ns;
	add_left_over_time(account, left_ns - starved_ns, take_new_waits(account, poll));
	give_unseen_time(account, account->unseen_ns, true);
	emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)}, NULL);
	emit_totals(account);
}

uint64_t account_exit_time(const struct account *account, const struct thread_poll *poll)
{
	uint64_t earliest_ns =
		MIN(account->last.time_ns + busy_ns(&poll->counters, &account->last.counters), poll->time_ns);
	uint64_t guess_ns = MIN((poll->time_ns - earliest_ns) / 2, LONGEST_GUESS_NS);

	// Half an interval for each of thousands of brief threads would come to more than the CPUs have.
	if (!account_is_waiting(account) && poll->waits == account->counted_waits)
		guess_ns = MIN(guess_ns, poll->counters.running_ns);
	return earliest_ns + guess_ns;
}

bool account_can_bridge_gap(const struct account *account, const struct thread_poll *poll)
{
	return account_is_waiting(account) + saturating_sub(poll->waits, account->counted_waits) <= 1;
}

void account_lose_gap(struct account *account, const struct thread_poll *poll)
{
	add_time(account, STATE_LOST, add_counted_time(account, poll));
	take_new_waits(account, poll);
	account->end_doubt_ns = 0;
	account->ran_ns = poll->time_ns;
	account->last = *poll;
	emit_totals(account);
}
