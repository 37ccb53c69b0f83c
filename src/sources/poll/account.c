// Divides one thread's time by state, from its scheduler counters as seen now and then.
#include "sources/poll/account.h"

#include "base/cleanup.h"
#include "base/number.h"

#define USUAL_TICK_NS (4 * NS_PER_MS) // How far a running thread's counter lags, at CONFIG_HZ=250.
#define LONGEST_LAG_NS (50 * NS_PER_MS)
#define TOTALS_INTERVAL_NS (50 * NS_PER_MS)
#define LONGEST_GUESS_NS (10 * NS_PER_MS) // Of a vanished thread's life after the last look.

enum {
	CARRIED_INTERVALS = 8 // A short wait stands for the unseen ones of at most this many looks.
};

void account_start(struct account *account, const struct look *first)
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
	return excess(now->running_ns, before->running_ns) + excess(now->runnable_ns, before->runnable_ns);
}

// A thread that calls exec takes over its leader's ID, and brings its own counters along.
static void follow_replaced_counters(struct account *account, const struct look *look)
{
	const struct procfs_schedstat *now = &look->counters, *before = &account->last.counters;

	if (now->running_ns >= before->running_ns && now->arrivals >= before->arrivals &&
	    now->running_ns - before->running_ns <=
		    excess(look->time_ns, account->last.time_ns) + LONGEST_LAG_NS)
		return;
	account->counted = account->last.counters = *now;
	account->given_runnable_ns = now->runnable_ns;
	account->counted_waits = excess(look->waits, 1);
}

// Adds what the counters have grown by, as far as it fits before the look. Returns the time left over.
static uint64_t add_counted_time(struct account *account, const struct look *look)
{
	follow_replaced_counters(account, look);

	uint64_t left_ns = excess(look->time_ns, account->totals.since_ns);
	uint64_t running_ns = MIN(excess(look->counters.running_ns, account->counted.running_ns), left_ns);
	uint64_t runnable_ns =
		MIN(excess(look->counters.runnable_ns, account->counted.runnable_ns), left_ns - running_ns);

	add_time(account, STATE_RUNNING, running_ns);
	add_time(account, STATE_RUNNABLE, runnable_ns);
	account->counted.running_ns += running_ns;
	account->counted.runnable_ns += runnable_ns;
	return left_ns - running_ns - runnable_ns;
}

static uint64_t take_new_waits(struct account *account, const struct look *look)
{
	uint64_t count = excess(look->waits, account->counted_waits);

	account->counted_waits = look->waits;
	account->counted.arrivals = look->counters.arrivals;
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

// A sum of short stays that ends where the totals do.
static struct wait_part summed_part(const struct account *account, uint64_t weight_ns, uint64_t count)
{
	return (struct wait_part){.start_ns = account->totals.since_ns,
				  .end_ns = account->totals.since_ns,
				  .weight_ns = weight_ns,
				  .count = MIN(count, UINT32_MAX)};
}

static struct wait_part take_runnable_time(struct account *account)
{
	uint64_t ns = excess(account->counted.runnable_ns, account->given_runnable_ns);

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

// Hands out some of the unseen waits: to the open wait's stack, or outside a wait to none.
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

// Each of the thread's stays in a CPU's queue followed either an unseen wait or a preemption.
static void share_runnable_time(struct account *account, uint64_t recent_ns, uint64_t unseen_waits,
				uint64_t stays)
{
	uint64_t queued_ns = excess(account->counted.runnable_ns, account->given_runnable_ns);
	uint64_t woken_ns = scale(MIN(queued_ns, recent_ns), unseen_waits, MAX(stays, unseen_waits));

	account->unseen_runnable_ns += woken_ns;
	account->given_runnable_ns += woken_ns;
}

void account_begin_wait(struct account *account, const struct look *look)
{
	uint64_t interval_ns = excess(look->time_ns, account->last.time_ns);
	struct procfs_schedstat before = account->counted;
	uint64_t left_ns = add_counted_time(account, look);
	uint64_t waits = take_new_waits(account, look) ?: 1;
	// Without a new arrival, no other wait can have ended since the last look.
	uint64_t shares = look->counters.arrivals == account->last.counters.arrivals ? 1 : waits;
	uint64_t elapsed_ns = MIN(left_ns, interval_ns) / shares;

	account->start_doubt_ns = shares > 1 ? elapsed_ns : MIN(elapsed_ns, account->end_doubt_ns);
	add_left_over_time(account, left_ns - elapsed_ns, waits - 1);
	share_runnable_time(account, excess(account->counted.runnable_ns, before.runnable_ns), waits - 1,
			    excess(look->counters.arrivals, before.arrivals + 1));
	give_unseen_time(account, excess(account->unseen_ns, CARRIED_INTERVALS * interval_ns), true);
	account->first_interval_ns = MIN(left_ns, interval_ns) - elapsed_ns;
	account->seen_again = false;
	account->totals.state = STATE_BLOCKED;
	account->last = *look;
	emit_totals(account);
}

bool account_still_waiting(struct account *account, const struct look *look)
{
	if (!account_is_waiting(account) || look->counters.arrivals != account->last.counters.arrivals)
		return false;
	// A thread that calls exec takes its leader's ID, and may have been on a CPU just as often. The first
	// look may have been too early for the whole running time, but a later one was not.
	uint64_t *running_ns = &account->last.counters.running_ns;
	if (look->counters.running_ns < *running_ns ||
	    (account->seen_again && look->counters.running_ns > *running_ns))
		return false;
	*running_ns = look->counters.running_ns;
	account->last.time_ns = look->time_ns;
	account->seen_again = true;
	return true;
}

struct measured_wait account_open_wait(const struct account *account)
{
	uint64_t blocked_ns = excess(account->last.time_ns, account->totals.since_ns);

	return (struct measured_wait){account->totals.since_ns, blocked_ns, 0,
				      excess(blocked_ns, account->start_doubt_ns)};
}

static uint64_t latest_end_ns(const struct account *account, const struct look *look)
{
	return MAX(excess(look->time_ns, busy_ns(&look->counters, &account->last.counters)),
		   account->totals.since_ns);
}

static struct measured_wait measure_wait(const struct account *account, const struct look *look,
					 uint64_t later_waits)
{
	const struct look *last = &account->last;
	uint64_t start_ns = account->totals.since_ns;
	uint64_t latest_ns = latest_end_ns(account, look);
	// Looks cannot tell a woken thread from a blocked one until it gets a CPU, so that may precede the
	// last.
	uint64_t earliest_ns = MAX(MIN(last->time_ns, latest_ns), start_ns);

	if (!later_waits)
		earliest_ns = MAX(earliest_ns, excess(latest_ns, USUAL_TICK_NS));

	uint64_t shares = account->seen_again || !later_waits ? 2 : later_waits + 1;
	uint64_t end_ns = earliest_ns + (latest_ns - earliest_ns) / shares;
	uint64_t runnable_ns = excess(look->counters.runnable_ns, last->counters.runnable_ns);

	return (struct measured_wait){.start_ns = start_ns,
				      .blocked_ns = end_ns - start_ns,
				      .runnable_ns = MIN(runnable_ns, excess(look->time_ns, end_ns)),
				      .certain_ns = excess(earliest_ns - start_ns, account->start_doubt_ns)};
}

static struct wait_part part_of(uint64_t start_ns, uint64_t length_ns, bool exact)
{
	return (struct wait_part){start_ns, start_ns + length_ns, length_ns, 1, exact};
}

struct measured_wait account_end_wait(struct account *account, const struct look *look)
{
	follow_replaced_counters(account, look);
	account->ran_ns = look->time_ns;

	uint64_t later_waits = excess(look->waits, account->counted_waits),
		 threshold_ns = account->wait_threshold_ns;
	struct measured_wait measured = measure_wait(account, look, later_waits);
	bool arrived_once = look->counters.arrivals == account->last.counters.arrivals + 1;
	struct wait_event wait = {
		.blocked =
			part_of(measured.start_ns, measured.blocked_ns, measured.blocked_ns >= threshold_ns),
		.runnable = part_of(measured.start_ns + measured.blocked_ns, measured.runnable_ns,
				    arrived_once && measured.runnable_ns >= threshold_ns)};

	// A wait that one look saw is a sample of those that none saw. A longer one is not, but it is likely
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
	account->end_doubt_ns = excess(latest_end_ns(account, look), wait.blocked.end_ns);
	emit_wait(account, wait, NULL);
	emit_totals(account);
	return measured;
}

static void notice_running(struct account *account, const struct look *look)
{
	if (look->counters.running_ns != account->last.counters.running_ns)
		account->ran_ns = look->time_ns;
}

void account_awake(struct account *account, const struct look *look)
{
	notice_running(account, look);
	// What is left over stays open: it may be the counters' lag.
	if (excess(look->time_ns, account->stamp_ns) >= TOTALS_INTERVAL_NS) {
		add_counted_time(account, look);
		if (!account->is_sampled)
			emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)},
				  NULL);
		account->stamp_ns = look->time_ns;
		emit_totals(account);
	}
	follow_replaced_counters(account, look);
	account->last = *look;
}

uint64_t account_stop(struct account *account, const struct look *look, const struct stop *stop,
		      const struct raw_stack *stack)
{
	static const char *const stop_frames[] = {"ptrace_stop"};
	bool was_off_cpu = look->counters.arrivals != account->last.counters.arrivals;
	uint64_t left_ns = add_counted_time(account, look);
	uint64_t stopped_ns = MIN(left_ns, excess(look->time_ns, stop->asked_ns));
	uint64_t unseen_waits = excess(take_new_waits(account, look), 1);
	struct event sample = {.type = EVENT_SAMPLE, .time_ns = look->time_ns, .stack = stack};

	add_left_over_time(account, left_ns - stopped_ns, unseen_waits);
	add_time(account, STATE_BLOCKED, stopped_ns);
	account->ran_ns = look->time_ns;
	account->last = *look;
	sample.sample =
		(struct sample_event){.running = true, .running_ns = account->totals.state_ns[STATE_RUNNING]};
	// A thread that was asleep, or woken and waiting for a CPU, does not show where it ran.
	if (stop->place == STOP_IN_USER_CODE ||
	    (stop->place == STOP_AFTER_CALL && !(was_off_cpu && unseen_waits)))
		account_emit(account, &sample);

	emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)}, stack);

	struct raw_stack stopped = *stack;

	stopped.kernel_names = stop_frames;
	stopped.kernel_count = COUNT_OF(stop_frames);
	emit_wait(account, (struct wait_event){.blocked = summed_part(account, stopped_ns, 1)}, &stopped);
	emit_totals(account);
	return stopped_ns;
}

void account_close(struct account *account, const struct look *look)
{
	notice_running(account, look);

	uint64_t left_ns = add_counted_time(account, look), idle_ns = excess(look->time_ns, account->ran_ns);
	// The counters show a wait for a CPU only once it is over.
	uint64_t starved_ns = idle_ns > LONGEST_LAG_NS ? MIN(idle_ns, left_ns) : 0;

	add_time(account, STATE_RUNNABLE, starved_ns);
	account->counted.runnable_ns += starved_ns;
	add_left_over_time(account, left_ns - starved_ns, take_new_waits(account, look));
	give_unseen_time(account, account->unseen_ns, true);
	emit_wait(account, (struct wait_event){.runnable = take_runnable_time(account)}, NULL);
	emit_totals(account);
}

uint64_t account_exit_time(const struct account *account, const struct look *look)
{
	uint64_t earliest_ns =
		MIN(account->last.time_ns + busy_ns(&look->counters, &account->last.counters), look->time_ns);

	return earliest_ns + MIN((look->time_ns - earliest_ns) / 2, LONGEST_GUESS_NS);
}
