// Sums slices by their targets, and puts targets into words.
#include "analysis/waits/target_totals.h"

#include "base/number.h"

static int compare_totals(const void *left, const void *right)
{
	const struct target_total *a = left, *b = right;

	return COMPARE(role_awaits_work(a->target.role), role_awaits_work(b->target.role)) ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->target.name, b->target.name);
}

// Targets that differ only in their PID are one: a build's thousand compilers are all `cc1`.
static void add_total(target_total_list *list, struct intern_table *index, struct target_total more)
{
	struct wait_target key = more.target;

	key.pid = 0;
	uint32_t number = intern(index, &key, sizeof(key));
	if (number >= list->count) {
		vector_push(list, more);
		return;
	}
	struct target_total *total = &list->items[number];
	total->weight += more.weight;
	total->count += more.count;
	if (total->target.pid != more.target.pid)
		total->target.pid = 0;
}

void target_totals_combine(target_total_list *list)
{
	AUTO(intern_table) struct intern_table index = {0};
	AUTO(vector) target_total_list parts = *list;

	*list = (target_total_list){0};
	vector_for_each (part, &parts)
		add_total(list, &index, *part);
	vector_sort(list, compare_totals);
}

struct target_totals target_totals_find(const struct selection *selection)
{
	const struct catalog *catalog = selection->profile->catalog;
	AUTO_FREE struct target_total *by_id = allocate(catalog->targets.count, sizeof(*by_id));
	AUTO(intern_table) struct intern_table blocked = {0};
	AUTO(intern_table) struct intern_table cpu_queue = {0};
	struct target_totals totals = {0};

	if (catalog->targets.count == 1)
		return totals;
	selection_for_each (slice, selection) {
		// Outside the wall view, a slice may be in another state than the interval that it came from.
		target_id id = slice->state == slice->interval->state ? slice->interval->target : 0;

		by_id[id].weight += slice->weight;
		by_id[id].count += slice->count;
	}
	for (target_id id = 1; id < catalog->targets.count; id++) {
		bool is_queue = is_for_cpu(catalog->targets.items[id].kind);

		by_id[id].target = catalog->targets.items[id];
		if (by_id[id].weight)
			add_total(is_queue ? &totals.cpu_queue : &totals.blocked,
				  is_queue ? &cpu_queue : &blocked, by_id[id]);
	}
	vector_sort(&totals.blocked, compare_totals);
	vector_sort(&totals.cpu_queue, compare_totals);
	return totals;
}

void target_totals_free(struct target_totals *totals)
{
	vector_free(&totals->blocked);
	vector_free(&totals->cpu_queue);
}

const char *target_kind_name(enum wait_target_kind kind)
{
	static const char *const names[FOR_KIND_COUNT] = {"unknown", "file",      "socket", "pipe",
							  "lock",    "throttled", "busy",   "wake-up"};

	return names[kind];
}

const char *socket_role_name(enum socket_role role)
{
	static const char *const names[ROLE_COUNT] = {NULL, "listening", "awaiting request", "owing reply",
						      "awaiting reply"};

	return names[role];
}

// As "cron (812)".
static char *process_text(const char *name, int32_t pid)
{
	if (!*name)
		return copy_string("another process");
	return pid ? format_string("%s (%d)", name, pid) : copy_string(name);
}

char *target_phrase(const struct catalog *catalog, const struct wait_target *target)
{
	static const char *const by_role[ROLE_COUNT] = {"the socket", "a connection to", "a request to",
							"a client of", "a reply from"};
	const char *name = catalog_text(catalog, target->name);
	AUTO_FREE char *process = process_text(
		target->kind == FOR_FILE_LOCK ? catalog_text(catalog, target->holder) : name, target->pid);

	switch (target->kind) {
	case FOR_SOCKET:
		return format_string("%s %s", by_role[target->role], name);
	case FOR_PIPE:
		return format_string("a pipe shared with %s", process);
	case FOR_FILE_LOCK:
		return format_string("the lock on %s, held by %s", name, process);
	case FOR_CPU_QUOTA:
		return format_string("the CPU quota of the cgroup %s", name);
	case FOR_BUSY_CPU:
		return format_string("a CPU that %s was using", process);
	case FOR_CPU_WAKE_UP:
		return copy_string("an idle CPU to wake up");
	default:
		return copy_string(name);
	}
}
