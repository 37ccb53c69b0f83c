// Sums threads by process and by name.
#include "analysis/crews.h"

#include <ctype.h>

#include "base/number.h"

struct gathering {
	const struct selection *selection;
	struct crews found;
	struct id_map leaders; // From a PID to the index plus one of the thread that names the process.
	struct id_map counted; // PIDs that are members of a crew.
	struct intern_table process_index, thread_index;
	VECTOR(char) key;
};

static const char *name_of(const struct gathering *gathering, uint64_t thread)
{
	const struct profile *profile = gathering->selection->profile;

	return catalog_text(profile->catalog, profile->threads.items[thread].name);
}

static void take_census(struct gathering *gathering)
{
	const struct profile *profile = gathering->selection->profile;
	AUTO(id_map) struct id_map seen = {0};

	for (size_t i = 0; i < profile->threads.count; i++) {
		const struct thread *thread = &profile->threads.items[i];

		if (thread->pid == thread->tid || !id_map_get(&gathering->leaders, (uint32_t)thread->pid))
			id_map_set(&gathering->leaders, (uint32_t)thread->pid, i + 1);
		if (gathering->selection->threads[i].weight) {
			id_map_set(&seen, (uint32_t)thread->pid, 1);
			gathering->found.thread_count++;
		}
	}
	gathering->found.process_count = (uint32_t)seen.count;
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

static void add_thread(struct gathering *gathering, const struct slice *first, size_t few)
{
	struct crews *found = &gathering->found;
	const struct thread *thread = &gathering->selection->profile->threads.items[first->thread];
	const struct thread_total *total = &gathering->selection->threads[first->thread];
	uint32_t pid = (uint32_t)thread->pid;
	const char *name = name_of(gathering, id_map_get(&gathering->leaders, pid) - 1);
	uint32_t process = found->process_count <= few
				   ? find_crew(gathering, &gathering->process_index, pid, NULL)
				   : find_crew(gathering, &gathering->process_index, 0, name);

	if (process == found->processes.count)
		vector_push(&found->processes,
			    (struct crew){.name = name, .id = thread->pid, .index = process});
	found->processes.items[process].members += !id_map_get(&gathering->counted, pid);
	id_map_set(&gathering->counted, pid, 1);
	join(&found->processes.items[process], name, total, first->start_ns);

	name = name_of(gathering, first->thread);
	uint32_t index = found->thread_count <= few
				 ? find_crew(gathering, &gathering->thread_index, first->thread, NULL)
				 : find_crew(gathering, &gathering->thread_index, process, name);
	if (index == found->threads.count)
		vector_push(
			&found->threads,
			(struct crew){.name = name, .id = thread->tid, .parent = process, .index = index});
	found->threads.items[index].members++;
	join(&found->threads.items[index], name, total, first->start_ns);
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
	for (size_t thread = 0; thread < selection->profile->threads.count; thread++) {
		if (selection->first_slice[thread] == selection->first_slice[thread + 1])
			continue;

		struct slice first = selection_slice(selection, selection->first_slice[thread]);
		add_thread(&gathering, &first, few);
	}
	vector_sort(&gathering.found.processes, compare);
	vector_sort(&gathering.found.threads, compare);
	id_map_free(&gathering.leaders);
	id_map_free(&gathering.counted);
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
