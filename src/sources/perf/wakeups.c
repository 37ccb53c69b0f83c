// Ties each wait to the wake-up that ended it, for as long as that is cheap.
#include "sources/perf/wakeups.h"

#include "base/number.h"
#include "os/procfs.h"

// A burst of BURST_RECORDS once a second stays well within the budget.
#define OUTER_PAUSE_NS NS_PER_S

enum {
	// The start of every tracepoint's data.
	TRACE_FLAGS_OFFSET = 2,
	TRACE_FLAGS_OF_INTERRUPTS = 0x08 | 0x10 | 0x40, // Hard, soft and non-maskable.

	// A recorded thread's own wake-up ("inner") costs a stack copy, and any other ("outer") only a kernel
	// chain. Each rate costs a few percent of a CPU. The burst lets a few thousand threads be woken at
	// once.
	INNER_PER_CPU_SECOND = 4000,
	OUTER_PER_CPU_SECOND = 10000,
	BURST_RECORDS = 3000,
};

void wakes_count(struct wakes *wakes, enum ring_kind ring_kind, uint64_t records)
{
	*(ring_kind == RING_WAKES ? &wakes->inner_records : &wakes->outer_records) += records;
}

// Whether the waker's stack is worth unwinding. A short wait without a stack of its own is only added to a
// sum.
static bool may_be_shown(const struct wakes *wakes, const struct tracked_thread *woken, uint64_t time_ns)
{
	return (woken->wait_is_sampled && time_ns >= woken->shown_from_ns) || !woken->is_unread ||
	       saturating_sub(time_ns, woken->since_ns) >= wakes->plan->options->wait_threshold_ns;
}

static enum waker_kind kind_of(const struct perf_record *record, const struct tracked_thread *waker,
			       const struct raw_stack *stack)
{
	struct cursor flags = record->raw;

	cursor_seek(&flags, TRACE_FLAGS_OFFSET);
	if (cursor_u8(&flags) & TRACE_FLAGS_OF_INTERRUPTS)
		return stack->kernel_count ? WAKER_UNKNOWN : WAKER_INTERRUPT;
	return waker ? WAKER_THREAD : WAKER_OUTSIDER;
}

static struct tracked_thread *find_woken(const struct wakes *wakes, const struct planned_event *planned,
					 const struct perf_record *record)
{
	struct cursor tid = record->raw;

	cursor_seek(&tid, planned->field_offset);

	struct tracked_thread *woken = thread_table_find_live(wakes->threads, (int32_t)cursor_u32(&tid));

	// A thread may be woken before it has left its CPU.
	return woken && woken->state == STATE_BLOCKED ? woken : NULL;
}

void wakes_take(struct wakes *wakes, const struct planned_event *planned, const struct perf_record *record,
		struct event *event, struct sample_stack *stack)
{
	struct tracked_thread *woken = find_woken(wakes, planned, record);
	const struct tracked_thread *waker = thread_table_find(wakes->threads, event->tid);
	bool is_inner = planned->kind == PLAN_WAKES;
	struct raw_stack *raw = &stack->raw;
	struct event wake = *event;
	struct procfs_stat stat;

	wakes_count(wakes, planned->ring_kind, 1);
	if (!woken || is_inner != (wakes->hears_inner && waker && !waker->exited))
		return;
	wake.type = EVENT_WAKE;
	wake.wake = (struct wake_event){.woken_tid = woken->tid, .kind = kind_of(record, waker, raw)};
	if (wake.wake.kind != WAKER_THREAD || !is_inner)
		*raw = (struct raw_stack){.kernel = raw->kernel,
					  .kernel_count = raw->kernel_count,
					  .kernel_only = wake.wake.kind != WAKER_THREAD || waker->exited};
	if (!may_be_shown(wakes, woken, wake.time_ns))
		wake.stack = NULL;
	else if (wake.wake.kind == WAKER_OUTSIDER && procfs_read_stat(wake.pid, wake.tid, &stat))
		wake.text = stat.name;
	thread_table_set_state(wakes->threads, woken, wake.time_ns, STATE_RUNNABLE);
	event_emit(wakes->sink, &wake);
}

static bool is_over_budget(const struct wakes *wakes, uint64_t *records, uint64_t per_cpu_second,
			   uint64_t elapsed_ns)
{
	*records = saturating_sub(*records, event_fds_budget(wakes->event_fds, per_cpu_second, elapsed_ns));
	return *records > BURST_RECORDS;
}

void wakes_keep_to_budget(struct wakes *wakes, uint64_t now_ns, uint64_t elapsed_ns)
{
	if (wakes->hears_inner &&
	    is_over_budget(wakes, &wakes->inner_records, INNER_PER_CPU_SECOND, elapsed_ns)) {
		wakes->hears_inner = false;
		event_fds_retire_wakes(wakes->event_fds);
		event_emit_note(
			wakes->sink, now_ns,
			"wake-ups became frequent, so later wakers have no user stack; --backend bpf has "
			"no such limit");
	}
	if (wakes->outer_resumes_ns && now_ns >= wakes->outer_resumes_ns) {
		wakes->outer_resumes_ns = wakes->outer_records = 0;
		event_fds_enable(wakes->event_fds, PLAN_OUTER_WAKES, true);
	}
	if (!wakes->outer_resumes_ns &&
	    is_over_budget(wakes, &wakes->outer_records, OUTER_PER_CPU_SECOND, elapsed_ns)) {
		wakes->outer_resumes_ns = now_ns + OUTER_PAUSE_NS;
		event_fds_enable(wakes->event_fds, PLAN_OUTER_WAKES, false);
		event_emit_passing_note(
			wakes->sink, now_ns,
			"at times the machine had too many wake-ups to follow: waits then have no waker, "
			"and the wait for a CPU after them counts as blocked");
	}
}
