// Names services from what a recording holds, and sums a selection by them.
#include "analysis/summary/services.h"

#include "base/number.h"
#include "base/text.h"

const char *grouping_name(enum grouping grouping)
{
	static const char *const names[GROUPING_COUNT] = {"service", "container", "cgroup"};

	return names[grouping];
}

// The innermost unit, if it is a service. An instance, as in `sshd@7-10.0.0.1:22.service`, and the number
// that systemd-run makes up would give each run a name of its own. A scope, such as a login's, holds any
// programs.
static char *unit_name(const char *cgroup)
{
	AUTO_FREE char *copy = copy_string(cgroup);
	char *service = NULL;

	for (char *rest = copy, *folder; (folder = strsep(&rest, "/"));) {
		char *type = strrchr(folder, '.');

		if (type && strcmp(type, ".scope") == 0)
			service = NULL;
		if (!type || strcmp(type, ".service") != 0)
			continue;
		*type = '\0';
		service = starts_with(folder, "run-") ? NULL : strsep(&folder, "@");
	}
	return service && *service ? copy_string(service) : NULL;
}

static char *service_name(const struct catalog *catalog, const struct thread *leader)
{
	const char *cgroup = catalog_text(catalog, leader->cgroup);

	if (leader->container)
		return copy_string(catalog_text(catalog, leader->container));
	// Only the kernel's own threads are recorded with a cgroup but no command line.
	if (!leader->command && strcmp(cgroup, "/") == 0)
		return copy_string("kernel");
	return unit_name(cgroup)
		       ?: copy_string(leader->name ? catalog_text(catalog, leader->name) : "unknown");
}

static char *name_of_set(const struct catalog *catalog, const struct thread *leader, enum grouping grouping)
{
	if (grouping == BY_SERVICE)
		return service_name(catalog, leader);
	return copy_string(catalog_text(catalog, grouping == BY_CGROUP ? leader->cgroup : leader->container));
}

struct process_sets process_sets_find(const struct profile *profile, enum grouping grouping)
{
	const struct thread *threads = profile->threads.items;
	struct process_sets sets = {0};

	vector_resize(&sets.of_thread, profile->threads.count);
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (threads[i].leader != i)
			continue;
		AUTO_FREE char *name = name_of_set(profile->catalog, &threads[i], grouping);

		sets.of_thread.items[i] = intern(&sets.names, name, strlen(name));
	}
	for (uint32_t i = 0; i < profile->threads.count; i++)
		sets.of_thread.items[i] = sets.of_thread.items[threads[i].leader];
	return sets;
}

void process_sets_free(struct process_sets *sets)
{
	intern_table_free(&sets->names);
	vector_free(&sets->of_thread);
}

static int compare_totals(const void *left, const void *right)
{
	const struct set_total *a = left, *b = right;

	return COMPARE(b->total.state_weight[STATE_RUNNING], a->total.state_weight[STATE_RUNNING])
		       ?: COMPARE(b->total.weight, a->total.weight) ?: COMPARE(a->index, b->index);
}

set_totals set_totals_find(const struct process_sets *sets, const struct selection *selection)
{
	AUTO(id_map) struct id_map counted = {0}; // Leaders.
	set_totals totals = {0};

	for (uint32_t i = 0; i < sets->names.values.count; i++)
		vector_push(&totals,
			    (struct set_total){.name = sets->names.values.items[i].bytes, .index = i});
	for (uint32_t i = 0; totals.count && i < sets->of_thread.count; i++) {
		struct set_total *set = &totals.items[sets->of_thread.items[i]];
		uint32_t leader = selection->profile->threads.items[i].leader;

		if (!selection->threads[i].weight)
			continue;
		set->processes += !id_map_get(&counted, leader);
		id_map_set(&counted, leader, true);
		thread_total_add(&set->total, &selection->threads[i]);
	}
	vector_sort(&totals, compare_totals);
	while (totals.count && !totals.items[totals.count - 1].total.weight)
		totals.count--;
	return totals;
}
