// Folded stacks: `THREAD-NAME;root;...;leaf WEIGHT`, one line for each distinct stack.
#include "base/number.h"
#include "base/text.h"
#include "export/export.h"

struct folded_line {
	const char *thread_name;
	path_id path;
	uint64_t weight;
};

typedef VECTOR(struct folded_line) folded_lines;

static int compare_lines(const void *left, const void *right)
{
	const struct folded_line *a = left, *b = right;

	return strcmp(a->thread_name, b->thread_name) ?: COMPARE(a->path, b->path);
}

static folded_lines sum_lines(const struct selection *selection)
{
	AUTO(id_map) struct id_map weights = {0};
	folded_lines lines = {0};

	selection_for_each (slice, selection) {
		uint64_t key = (uint64_t)slice->name << 32 | slice->path;

		id_map_set(&weights, key, id_map_get(&weights, key) + slice->weight);
	}
	id_map_for_each (entry, &weights) {
		const char *name = catalog_text(selection->profile->catalog, entry->key >> 32);

		vector_push(&lines, (struct folded_line){*name ? name : "[unnamed]", (path_id)entry->key,
							 entry->value});
	}
	vector_sort(&lines, compare_lines);
	return lines;
}

// What a function adds to a line, as new text.
static char *frame_text(const struct function *function)
{
	AUTO_FREE char *name = text_safe(function->name, ";");
	const char *mark = function_mark(function);
	char *text = allocate(strlen(name) + strlen(mark) + sizeof(";"), 1);

	stpcpy(stpcpy(stpcpy(text, ";"), name), mark);
	return text;
}

bool export_folded(FILE *out, const struct selection *selection, struct error *err)
{
	const struct paths *paths = selection->paths;
	AUTO(vector) folded_lines lines = sum_lines(selection);
	AUTO(vector) VECTOR(function_id) functions = {0};
	// Escaped once, as each is written many times.
	AUTO_FREE char **names = allocate(paths->functions.count, sizeof(*names));

	(void)err;
	vector_for_each (line, &lines) {
		uint64_t weight = line->weight;

		if (selection->counter == WALL_TIME || strcmp(selection->event, TASKS_EVENT_NAME) == 0)
			weight = (weight + NS_PER_US / 2) / NS_PER_US;
		if (!weight)
			continue;
		for (path_id path = line->path; path; path = paths->nodes.items[path].caller)
			vector_push(&functions, paths->nodes.items[path].function);
		text_write_safe(out, line->thread_name, ";");
		while (functions.count) {
			function_id id = functions.items[--functions.count];

			names[id] = names[id] ?: frame_text(&paths->functions.items[id]);
			fputs_unlocked(names[id], out);
		}
		fprintf(out, " %lu\n", weight);
	}
	for (size_t i = 0; i < paths->functions.count; i++)
		free(names[i]);
	return true;
}
