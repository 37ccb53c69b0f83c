// Groups tasks by their stacks.
#include "views/task_stacks.h"

#include <ctype.h>

#include "analysis/waits/task_reasons.h"
#include "base/number.h"
#include "base/text.h"

enum { NAMES_SHOWN = 4 }; // They fit a line.

struct task_group {
	stack_id stack;
	size_t count;
	string_id names[NAMES_SHOWN];
};

static int compare_largest_first(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->stack, b->stack);
}

static void print_heading(FILE *out, const struct palette *colour, const struct catalog *catalog,
			  const struct task_group *group, struct parking parking)
{
	const char *noun = parking.noun ?: "task";

	fprintf(out, "\n  %s", colour->bold);
	if (group->count > 1)
		fprintf(out, "%s %ss: ", format_count(group->count).text, noun);
	else
		fprintf(out, "%c%s ", toupper(*noun), noun + 1);
	for (size_t i = 0; i < MIN(group->count, NAMES_SHOWN); i++) {
		fputs(i ? ", " : "", out);
		text_write_safe(out, catalog_text(catalog, group->names[i]), NULL);
	}
	fprintf(out, "%s%s\n    %s\n", group->count > NAMES_SHOWN ? ", ..." : "", colour->reset,
		parking.noun ? task_reason_phrase(parking.reason) : "suspended");
}

void tasks_print(FILE *out, const struct palette *colour, struct paths *paths,
		 const struct snapshot *snapshot, int32_t pid)
{
	AUTO(vector) VECTOR(struct task_group) groups = {0};
	AUTO(id_map) struct id_map numbers = {0};

	vector_for_each (task, &snapshot->tasks) {
		if (task->pid != pid)
			continue;
		uint64_t number = id_map_get(&numbers, task->stack);

		if (!number) {
			vector_push(&groups, (struct task_group){.stack = task->stack});
			id_map_set(&numbers, task->stack, number = groups.count);
		}
		struct task_group *group = &groups.items[number - 1];

		if (group->count < NAMES_SHOWN)
			group->names[group->count] = task->name;
		group->count++;
	}
	vector_sort(&groups, compare_largest_first);
	vector_for_each (group, &groups) {
		print_heading(out, colour, snapshot->catalog, group,
			      parking_of_path(paths, paths_of_stack(paths, group->stack)));
		frames_print(out, colour, paths, group->stack);
	}
}

void tasks_write_json(struct json *json, struct paths *paths, const struct snapshot *snapshot)
{
	json_array(json, "tasks");
	vector_for_each (task, &snapshot->tasks) {
		struct parking parking = parking_of_path(paths, paths_of_stack(paths, task->stack));

		json_object(json, NULL);
		json_signed(json, "pid", task->pid);
		json_string(json, "name", catalog_text(snapshot->catalog, task->name));
		json_string(json, "reason", parking.noun ? task_reason_name(parking.reason) : NULL);
		frames_write_json(json, paths, task->stack);
		json_end_object(json);
	}
	json_end_array(json);
}
