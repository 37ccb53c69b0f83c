// Reads the stacks of waits from outside while they last: the longest first, within a budget of time.
#include "sources/perf/watcher.h"

#include "base/number.h"

#define TURN_NS (2 * NS_PER_MS) // The rings are drained between turns.
// A wait is read once it has lasted this long. One that was sampled gains only its call and a deeper copy.
#define YOUNGEST_NS (50 * NS_PER_US)
#define YOUNGEST_SAMPLED_NS NS_PER_MS
#define LAST_TURN_NS (2 * NS_PER_S)
// Readings may take one part in this many of a CPU's time, after a burst that covers a large attach.
#define BUDGET_SHARE 4
#define BURST_NS (4 * NS_PER_S)

enum { ATTEMPTS_MAX = 3 };

// A sample on the way into the same wait has all the registers, and kernel frames even for an ordinary user.
static bool enrich(struct raw_stack *stack, const struct member *member)
{
	const struct raw_stack *sampled = &member->kept.raw;
	const uint64_t *ours = stack->registers.value, *theirs = sampled->registers.value;

	if (!member->wait_is_sampled || ours[REGISTER_SP] != theirs[REGISTER_SP] ||
	    ours[REGISTER_IP] != theirs[REGISTER_IP])
		return false;
	stack->registers = sampled->registers;
	stack->user = sampled->user;
	stack->user_count = sampled->user_count;
	if (sampled->kernel_count) {
		stack->kernel = sampled->kernel;
		stack->kernel_count = sampled->kernel_count;
		stack->kernel_names = NULL;
	}
	return true;
}

static void use_reading(struct census *census, struct member *member, const struct sleeper_reading *reading)
{
	const struct record_options *options = census->calls->options;
	struct event event = reading->event;
	struct raw_stack stack = *event.stack;
	bool is_sampled_wait = enrich(&stack, member);

	event.stack = &stack;
	member->read_ns = event.time_ns;
	if (member->state == STATE_LOST) {
		roster_set_state(&census->roster, member, event.wait_stack.began_ns, STATE_BLOCKED);
		roster_set_unread(&census->roster, member, false);
	}
	if (!options->syscalls_only)
		event_emit(census->sink, &event);
	if (!options->syscalls)
		return;
	calls_seen_blocked(census->calls, member, &reading->call);
	if (is_sampled_wait)
		return;
	kept_stack_set(&member->kept, event.time_ns, &stack);
	member->wait_is_sampled = false;
}

static void read_wait(struct census *census, struct member *member)
{
	struct sleeper_reading reading;

	roster_set_unread(&census->roster, member, false);
	switch (sleeper_read(census->sleeper, member->pid, member->tid, &reading)) {
	case SLEEPER_READ:
		use_reading(census, member, &reading);
		break;
	case SLEEPER_AWAKE:
		// Most likely it has woken, but it may not quite have left its CPU. And one that was exiting
		// at attach writes no records, so only a reading will tell that it is gone.
		if ((member->is_unheard && member->state == STATE_RUNNING) ||
		    ++member->failed_readings < ATTEMPTS_MAX)
			roster_set_unread(&census->roster, member, true);
		break;
	case SLEEPER_GONE:
		// Its exit should be in a ring. If that has not come by the next round, it was lost.
		if (++member->failed_readings < ATTEMPTS_MAX)
			roster_set_unread(&census->roster, member, true);
		else
			census_exit(census, member, monotonic_ns());
		break;
	case SLEEPER_REFUSED:
		sleeper_note_refusal(census->sleeper, member->pid, census->sink, monotonic_ns());
		break;
	}
}

// Tries each wait that is due at `now_ns` once. Returns false if time ran out.
static bool read_waits(struct watcher *watcher, uint64_t now_ns, uint64_t deadline_ns)
{
	struct member_list *unread = &watcher->census->roster.unread;
	const struct member *last = TAILQ_LAST(unread, member_list);

	for (struct member *member = TAILQ_FIRST(unread), *next; member; member = next) {
		next = member == last ? NULL : TAILQ_NEXT(member, link);
		if (excess(now_ns, member->since_ns) <
		    (member->wait_is_sampled ? YOUNGEST_SAMPLED_NS : YOUNGEST_NS))
			continue;
		if (monotonic_ns() > deadline_ns)
			return false;
		read_wait(watcher->census, member);
	}
	return true;
}

bool watcher_read(struct watcher *watcher)
{
	uint64_t now_ns = monotonic_ns();

	if (TAILQ_EMPTY(&watcher->census->roster.unread))
		return false;
	if (now_ns < watcher->paused_until_ns) {
		event_emit_note(
			watcher->census->sink, monotonic_ns(),
			"too many threads wait at once for all to be read, so more of the shorter waits "
			"have no stack; --backend bpf has no such limit");
		return false;
	}

	uint64_t began_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool finished = read_waits(watcher, now_ns, now_ns + TURN_NS);

	watcher->paused_until_ns = MAX(watcher->paused_until_ns, excess(now_ns, BURST_NS)) +
				   (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns) * BUDGET_SHARE;
	return !finished;
}

void watcher_read_rest(struct watcher *watcher)
{
	read_waits(watcher, UINT64_MAX, monotonic_ns() + LAST_TURN_NS);
}
