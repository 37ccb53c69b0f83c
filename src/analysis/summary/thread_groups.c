// Sums threads by process and by name.
#include "analysis/summary/thread_groups.h"

#include <ctype.h>

#include "analysis/summary/command_text.h"
#include "analysis/summary/function_text.h"
#include "analysis/summary/outliers.h"
#include "base/number.h"

enum { LONG_TIME_DIVISOR = 20 }; // Of the selected range.

struct process {
	uint32_t leader; // The thread that names it.
	bool has_weight, is_member, stands_apart;
	struct thread_total total;
};

// What a thread was called in the selected time, as in struct thread_group.
struct naming {
	const char *name, *earlier_name;
	uint64_t start_ns;
};

struct gathering {
	const struct selection *selection;
	struct thread_groups found;
	VECTOR(struct process) processes;
	VECTOR(uint32_t) process_of;   // By thread.
	VECTOR(struct naming) namings; // Likewise.
	VECTOR(bool) stands_apart;     // Likewise.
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

static void list_processes(struct gathering *gathering)
{
	const struct profile *profile = gathering->selection->profile;
	AUTO(id_map) struct id_map numbers = {0}; // From a leader to its process's index plus one.

	for (uint32_t i = 0; i < profile->threads.count; i++) {
		uint32_t leader = profile->threads.items[i].leader;
		uint64_t known = id_map_get(&numbers, leader);

		if (!known) {
			vector_push(&gathering->processes, (struct process){.leader = leader});
			known = gathering->processes.count;
			id_map_set(&numbers, leader, known);
		}
		vector_push(&gathering->process_of, (uint32_t)known - 1);
		vector_push(&gathering->namings, naming_of(gathering->selection, i));

		struct process *process = &gathering->processes.items[known - 1];
		thread_total_add(&process->total, &gathering->selection->threads[i]);
		if (gathering->selection->threads[i].weight) {
			gathering->found.process_count += !process->has_weight;
			gathering->found.thread_count++;
			process->has_weight = true;
		}
	}
}

// The key is a number and, unless `name` is NULL, the name with each number in it as 0.
static uint32_t find_thread_group(struct gathering *gathering, struct intern_table *index, uint64_t number,
				  const char *name)
{
	gathering->key.count = 0;
	vector_append(&gathering->key, (const char *)&number, sizeof(number));
	for (; name && *name; name++)
		if (!isdigit((unsigned char)name[0]) || !isdigit((unsigned char)name[1]))
			vector_push(&gathering->key, isdigit((unsigned char)*name) ? '0' : *name);
	return intern(index, gathering->key.items, gathering->key.count);
}

static const char *command_of(const struct gathering *gathering, const struct process *process)
{
	const struct profile *profile = gathering->selection->profile;

	return catalog_text(profile->catalog, profile->threads.items[process->leader].command);
}

// Processes of one name are told apart by the role in their titles, as `postgres: checkpointer`.
static uint32_t find_process_group(struct gathering *gathering, struct intern_table *index,
				   const struct process *process)
{
	AUTO_FREE char *role = command_role(command_of(gathering, process));

	return find_thread_group(gathering, index, 0, role ?: gathering->namings.items[process->leader].name);
}

static void find_outlying_processes(struct gathering *gathering)
{
	AUTO(intern_table) struct intern_table index = {0};
	AUTO(vector) pool_members members = {0};

	vector_for_each (process, &gathering->processes)
		if (process->has_weight)
			vector_push(&members,
				    (struct pool_member){find_process_group(gathering, &index, process),
							 &process->total, &process->stands_apart});
	mark_outliers(&members, gathering->selection);
}

static void find_outlying_threads(struct gathering *gathering)
{
	const struct selection *selection = gathering->selection;
	AUTO(intern_table) struct intern_table index = {0};
	AUTO(vector) pool_members members = {0};

	vector_resize(&gathering->stands_apart, selection->profile->threads.count);
	for (uint32_t i = 0; i < selection->profile->threads.count; i++)
		if (selection->threads[i].weight)
			vector_push(&members,
				    (struct pool_member){find_thread_group(gathering, &index,
									   gathering->process_of.items[i],
									   gathering->namings.items[i].name),
							 &selection->threads[i],
							 &gathering->stands_apart.items[i]});
	mark_outliers(&members, selection);
}

static void join(struct thread_group *thread_group, const char *name, const struct thread_total *total,
		 uint64_t start_ns)
{
	thread_group->names_differ |= strcmp(thread_group->name, name) != 0;
	thread_group->start_ns =
		thread_group->total.weight ? MIN(thread_group->start_ns, start_ns) : start_ns;
	thread_group->threads++;
	thread_total_add(&thread_group->total, total);
}

static void add_thread(struct gathering *gathering, uint32_t member, size_t few)
{
	struct thread_groups *found = &gathering->found;
	const struct thread *thread = &gathering->selection->profile->threads.items[member];
	const struct thread_total *total = &gathering->selection->threads[member];
	struct process *owner = &gathering->processes.items[gathering->process_of.items[member]];
	struct naming own = gathering->namings.items[member],
		      leader = gathering->namings.items[owner->leader];
	uint32_t process = found->process_count <= few || owner->stands_apart
				   ? find_thread_group(gathering, &gathering->process_index,
						       owner->leader + UINT64_C(1), NULL)
				   : find_process_group(gathering, &gathering->process_index, owner);

	if (process == found->processes.count)
		vector_push(&found->processes, (struct thread_group){.name = leader.name,
								     .earlier_name = leader.earlier_name,
								     .command = command_of(gathering, owner),
								     .id = thread->pid,
								     .index = process});
	found->processes.items[process].members += !owner->is_member;
	found->processes.items[process].commands_differ |=
		strcmp(found->processes.items[process].command, command_of(gathering, owner)) != 0;
	owner->is_member = true;
	join(&found->processes.items[process], leader.name, total, own.start_ns);

	uint32_t index = found->thread_count <= few || gathering->stands_apart.items[member]
				 ? find_thread_group(gathering, &gathering->thread_index,
						     (uint64_t)(member + 1) << 32, NULL)
				 : find_thread_group(gathering, &gathering->thread_index, process, own.name);
	if (index == found->threads.count)
		vector_push(&found->threads, (struct thread_group){.name = own.name,
								   .earlier_name = own.earlier_name,
								   .command = "",
								   .id = thread->tid,
								   .parent = process,
								   .index = index});
	found->threads.items[index].members++;
	join(&found->threads.items[index], own.name, total, own.start_ns);
}

static int compare_by_weight(const void *left, const void *right)
{
	const struct thread_group *a = left, *b = right;

	return COMPARE(b->total.weight, a->total.weight) ?: COMPARE(a->index, b->index);
}

static int compare_by_running(const void *left, const void *right)
{
	const struct thread_group *a = left, *b = right;

	return COMPARE(b->total.state_weight[STATE_RUNNING], a->total.state_weight[STATE_RUNNING])
		       ?: compare_by_weight(a, b);
}

struct thread_groups thread_groups_find(const struct selection *selection, size_t few)
{
	struct gathering gathering = {.selection = selection};
	int (*compare)(const void *, const void *) =
		selection->query->view == VIEW_WALL ? compare_by_running : compare_by_weight;

	list_processes(&gathering);
	find_outlying_processes(&gathering);
	find_outlying_threads(&gathering);
	for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++)
		if (selection->first_slice[thread] < selection->first_slice[thread + 1])
			add_thread(&gathering, thread, few);
	vector_sort(&gathering.found.processes, compare);
	vector_sort(&gathering.found.threads, compare);
	vector_free(&gathering.processes);
	vector_free(&gathering.process_of);
	vector_free(&gathering.namings);
	vector_free(&gathering.stands_apart);
	intern_table_free(&gathering.process_index);
	intern_table_free(&gathering.thread_index);
	vector_free(&gathering.key);
	return gathering.found;
}

char *thread_group_label(const struct thread_groups *thread_groups, const struct thread_group *group,
			 size_t width)
{
	char *role = group->commands_differ ? command_role(group->command) : NULL;
	const char *sibling = "";

	if (role)
		return role;
	if (group->members == 1 && group->earlier_name)
		return format_string("%s, then %s", group->earlier_name, group->name);
	if (!*group->command || group->commands_differ)
		return group->names_differ ? name_pattern(group->name) : copy_string(group->name);
	vector_for_each (other, &thread_groups->processes)
		if (!*sibling && strcmp(other->name, group->name) == 0 &&
		    strcmp(other->command, group->command) != 0)
			sibling = other->command;
	return command_text(group->name, group->command, sibling, width);
}

void thread_groups_free(struct thread_groups *thread_groups)
{
	vector_free(&thread_groups->processes);
	vector_free(&thread_groups->threads);
}
