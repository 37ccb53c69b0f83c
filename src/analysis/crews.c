// Sums threads by process and by name.
#include "analysis/crews.h"

#include <ctype.h>

#include "base/number.h"

enum { LONG_TIME_DIVISOR = 20 }; // Of the selected range.

struct process {
	uint32_t leader; // The thread that names it.
	uint64_t end_ns;
	bool has_weight, is_member;
};

// What a thread was called in the selected time, as in struct crew.
struct naming {
	const char *name, *earlier_name;
	uint64_t start_ns;
};

struct gathering {
	const struct selection *selection;
	struct crews found;
	VECTOR(struct process) processes;
	VECTOR(uint32_t) process_of;   // By thread.
	VECTOR(struct naming) namings; // Likewise.
	struct intern_table process_index, thread_index;
	VECTOR(char) key;
};

// The slices in a row that have one name.
struct spell {
	string_id name;
	uint64_t start_ns, weight;
};

static struct naming naming_of(const struct selection *selection, uint32_t thread)
{
	const struct catalog *catalog = selection->profile->catalog;
	struct spell last = {.name = selection->profile->threads.items[thread].name}, longest = {0};
	struct naming naming = {0};

	for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++) {
		struct slice slice = selection_slice(selection, i);

		if (i == selection->first_slice[thread])
			naming.start_ns = last.start_ns = slice.start_ns;
		if (slice.name && slice.name != last.name)
			last = (struct spell){slice.name, slice.start_ns, 0};
		last.weight += slice.weight;
		if (last.weight > longest.weight)
			longest = last;
	}
	naming.name = catalog_text(catalog, last.name);
	if (longest.weight <= selection->threads[thread].weight / 2)
		return naming;
	naming.start_ns = longest.start_ns;
	if (longest.name != last.name && selection->in_ns &&
	    longest.weight >= (selection->to_ns - selection->from_ns) / LONG_TIME_DIVISOR)
		naming.earlier_name = catalog_text(catalog, longest.name);
	return naming;
}

// A thread that calls exec also becomes a second leader, but of the same process.
static bool reuses_pid(const struct profile *profile, const struct process *earlier,
		       const struct thread *thread)
{
	return thread->tid == thread->pid && profile->threads.items[earlier->leader].tid == thread->pid &&
	       earlier->end_ns < thread->start_ns &&
	       (thread->parent == NO_THREAD || profile->threads.items[thread->parent].pid != thread->pid);
}

static void take_census(struct gathering *gathering)
{
	const struct profile *profile = gathering->selection->profile;
	AUTO(id_map) struct id_map latest = {0}; // From a PID to its process's index plus one.

	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = &profile->threads.items[i];
		uint64_t known = id_map_get(&latest, (uint32_t)thread->pid);

		if (!known || reuses_pid(profile, &gathering->processes.items[known - 1], thread)) {
			vector_push(&gathering->processes, (struct process){.leader = i});
			known = gathering->processes.count;
			id_map_set(&latest, (uint32_t)thread->pid, known);
		}
		vector_push(&gathering->process_of, (uint32_t)known - 1);
		vector_push(&gathering->namings, naming_of(gathering->selection, i));

		struct process *process = &gathering->processes.items[known - 1];
		process->end_ns = MAX(process->end_ns, thread->end_ns);
		if (thread->pid == thread->tid)
			process->leader = i;
		if (gathering->selection->threads[i].weight) {
			gathering->found.process_count += !process->has_weight;
			gathering->found.thread_count++;
			process->has_weight = true;
		}
	}
}

// The key is a number and, unless `name` is NULL, the name with each number in it as 0.
static uint32_t find_crew(struct gathering *gathering, struct intern_table *index, uint64_t number,
			  const char *name)
{
	gathering->key.count = 0;
	vector_append(&gathering->key, (const char *)&number, sizeof(number));
	for (; name && *name; name++)
		if (!isdigit((unsigned char)name[0]) || !isdigit((unsigned char)name[1]))
			vector_push(&gathering->key, isdigit((unsigned char)*name) ? '0' : *name);
	return intern(index, gathering->key.items, gathering->key.count);
}

static void join(struct crew *crew, const char *name, const struct thread_total *total, uint64_t start_ns)
{
	crew->names_differ |= strcmp(crew->name, name) != 0;
	crew->start_ns = crew->total.weight ? MIN(crew->start_ns, start_ns) : start_ns;
	crew->threads++;
	thread_total_add(&crew->total, total);
}

static void add_thread(struct gathering *gathering, uint32_t member, size_t few)
{
	struct crews *found = &gathering->found;
	const struct thread *thread = &gathering->selection->profile->threads.items[member];
	const struct thread_total *total = &gathering->selection->threads[member];
	struct process *owner = &gathering->processes.items[gathering->process_of.items[member]];
	struct naming own = gathering->namings.items[member],
		      leader = gathering->namings.items[owner->leader];
	uint32_t process = found->process_count <= few
				   ? find_crew(gathering, &gathering->process_index, owner->leader, NULL)
				   : find_crew(gathering, &gathering->process_index, 0, leader.name);

	if (process == found->processes.count)
		vector_push(&found->processes, (struct crew){.name = leader.name,
							     .earlier_name = leader.earlier_name,
							     .id = thread->pid,
							     .index = process});
	found->processes.items[process].members += !owner->is_member;
	owner->is_member = true;
	join(&found->processes.items[process], leader.name, total, own.start_ns);

	uint32_t index = found->thread_count <= few
				 ? find_crew(gathering, &gathering->thread_index, member, NULL)
				 : find_crew(gathering, &gathering->thread_index, process, own.name);
	if (index == found->threads.count)
		vector_push(&found->threads, (struct crew){.name = own.name,
							   .earlier_name = own.earlier_name,
							   .id = thread->tid,
							   .parent = process,
							   .index = index});
	found->threads.items[index].members++;
	join(&found->threads.items[index], own.name, total, own.start_ns);
}

static int compare_by_weight(const void *left, const void *right)
{
	const struct crew *a = left, *b = right;

	return COMPARE(b->total.weight, a->total.weight) ?: COMPARE(a->index, b->index);
}

static int compare_by_running(const void *left, const void *right)
{
	const struct crew *a = left, *b = right;

	return COMPARE(b->total.state_weight[STATE_RUNNING], a->total.state_weight[STATE_RUNNING])
		       ?: compare_by_weight(a, b);
}

struct crews crews_find(const struct selection *selection, size_t few)
{
	struct gathering gathering = {.selection = selection};
	int (*compare)(const void *, const void *) =
		selection->query->view == VIEW_WALL ? compare_by_running : compare_by_weight;

	take_census(&gathering);
	for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++)
		if (selection->first_slice[thread] < selection->first_slice[thread + 1])
			add_thread(&gathering, thread, few);
	vector_sort(&gathering.found.processes, compare);
	vector_sort(&gathering.found.threads, compare);
	vector_free(&gathering.processes);
	vector_free(&gathering.process_of);
	vector_free(&gathering.namings);
	intern_table_free(&gathering.process_index);
	intern_table_free(&gathering.thread_index);
	vector_free(&gathering.key);
	return gathering.found;
}

void crews_free(struct crews *crews)
{
	vector_free(&crews->processes);
	vector_free(&crews->threads);
}
