// Decides how a perf.data tells wall time.
#include "sources/perfdata/event_roles.h"

#include "base/number.h"
#include "base/text.h"
#include "model/catalog.h"

enum {
	// A sample stands for no more running time than this many periods.
	LONGEST_SAMPLE_PERIODS = 4
};

typedef bool event_test(const struct file_event *event);

static bool is_software(const struct file_event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_clock(const struct file_event *event)
{
	return event->attr.sample_period &&
	       (is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK));
}

// On a hybrid processor the upper half of `config` is the kind of core.
static bool is_cycles(const struct file_event *event)
{
	return event->attr.sample_period && event->attr.type == PERF_TYPE_HARDWARE &&
	       (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool is_tracepoint(const struct file_event *event, const char *name)
{
	const char *own = event->format ? event->format->name : event->name;

	return event->attr.type == PERF_TYPE_TRACEPOINT && starts_with(own, name) &&
	       strchr(":/", own[strlen(name)]);
}

static bool is_sched_switch(const struct file_event *event)
{
	return is_tracepoint(event, "sched:sched_switch");
}

static bool has_fields_of_every_sample(const struct file_event *event)
{
	return event->format && (event->attr.sample_type & PERF_SAMPLE_RAW) && !event->attr.freq &&
	       event->attr.sample_period <= 1;
}

static bool tells_every_switch(const struct file_event *event)
{
	return is_sched_switch(event) && has_fields_of_every_sample(event);
}

static bool is_context_switches(const struct file_event *event)
{
	return is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static bool is_sched_waking(const struct file_event *event)
{
	return is_tracepoint(event, "sched:sched_waking") && has_fields_of_every_sample(event);
}

static bool is_sched_wakeup(const struct file_event *event)
{
	return is_tracepoint(event, "sched:sched_wakeup") && has_fields_of_every_sample(event);
}

static bool is_off_cpu(const struct file_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && starts_with(event->name, "offcpu-time");
}

static bool has_switch_records(const struct file_event *event)
{
	return event->attr.context_switch && event->attr.sample_id_all &&
	       (event->attr.sample_type & PERF_SAMPLE_TIME);
}

static struct file_event *find(const struct description *description, event_test *test)
{
	vector_for_each (event, &description->events)
		if (test(event))
			return event;
	return NULL;
}

// Only one event may play a role, or its time would count twice.
static struct file_event *assign(struct description *description, enum event_role role, event_test *best,
				 event_test *second_best)
{
	struct file_event *event = find(description, best);

	if (!event && second_best)
		event = find(description, second_best);
	if (event)
		event->role = role;
	return event;
}

static void assign_running(struct description *description, struct source_info *info)
{
	const struct file_event *chosen = assign(description, ROLE_RUNNING, is_clock, is_cycles);

	if (!chosen)
		return;
	vector_for_each (event, &description->events)
		if (is_cycles(chosen) && is_cycles(event) && event->attr.config != chosen->attr.config)
			event->role = ROLE_RUNNING;
	if (chosen->attr.freq)
		info->period_ns = NS_PER_S / chosen->attr.sample_freq;
	else if (is_clock(chosen))
		info->period_ns = MIN(chosen->attr.sample_period, UINT32_MAX * NS_PER_US);
	info->longest_sample_ns = LONGEST_SAMPLE_PERIODS * info->period_ns;
	info->gap_label = chosen->attr.exclude_kernel ? LABEL_KERNEL : NULL;
}

static enum wall_time choose(const struct description *description)
{
	bool has_wait_stacks = find(description, is_sched_switch) || find(description, is_context_switches);
	bool has_switches = find(description, has_switch_records);

	if (has_switches && has_wait_stacks)
		return WALL_TIME_SWITCH_RECORDS;
	if (!description->follows_tasks && find(description, tells_every_switch))
		return WALL_TIME_TRACEPOINT;
	if (find(description, is_off_cpu))
		return WALL_TIME_OFF_CPU;
	return has_switches ? WALL_TIME_SWITCH_RECORDS : WALL_TIME_NONE;
}

enum wall_time roles_assign(struct description *description, struct source_info *info, const char **note)
{
	enum wall_time kind = choose(description);

	*note = NULL;
	if (kind == WALL_TIME_NONE) {
		if (find(description, is_sched_switch))
			*note = "sched_switch samples alone do not tell when a thread resumed; "
				"for wall time, add --switch-events to perf record";
		return kind;
	}
	info->has_wall_time = true;
	assign_running(description, info);
	if (kind == WALL_TIME_OFF_CPU) {
		assign(description, ROLE_OFF_CPU, is_off_cpu, NULL);
		info->sums = true;
		*note = "perf record --off-cpu measures only finished sleeps: running time is estimated from "
			"samples, and the rest of each thread's life shows as lost";
		return kind;
	}
	if (kind == WALL_TIME_TRACEPOINT)
		assign(description, ROLE_SCHED_SWITCH, tells_every_switch, NULL);
	else if (!assign(description, ROLE_WAIT_STACK, is_sched_switch, is_context_switches))
		*note = "waits have no stacks; for those, add -e sched:sched_switch -g to perf record";
	info->has_wakers = assign(description, ROLE_WAKE, is_sched_waking, is_sched_wakeup);
	return kind;
}
