// Finds a function's innermost place in each stack, and sums by its line.
#include "analysis/lines.h"

#include "base/number.h"

// What a stack has of the function.
struct place {
	uint32_t number; // The index of its line plus one, or 0.
	bool is_leaf;
};

static bool is_named(const struct function *function, const char *name)
{
	size_t size = strlen(name);

	return strncmp(function->name, name, size) == 0 &&
	       (!function->name[size] || function->name[size] == '(');
}

static uint32_t line_number(struct id_map *index, line_times *lines, const struct frame_function *at)
{
	uint64_t key = (uint64_t)at->file << 32 | at->line;

	if (!id_map_get(index, key)) {
		vector_push(lines, (struct line_time){.file = at->file, .line = at->line});
		id_map_set(index, key, lines->count);
	}
	return (uint32_t)id_map_get(index, key);
}

static struct place *find_places(struct paths *paths, const char *name, line_times *lines)
{
	const struct catalog *catalog = paths->catalog;
	struct place *places = allocate(catalog->stacks.count, sizeof(*places));
	AUTO(id_map) struct id_map index = {0};

	for (stack_id stack = 1; stack < catalog->stacks.count; stack++) {
		uint32_t count;
		const struct frame_function *at =
			paths_of_frame(paths, catalog->stacks.items[stack].frame, &count);

		places[stack] = places[catalog->stacks.items[stack].caller];
		for (uint32_t i = 0; i < count; i++) {
			const struct function *function = &paths->functions.items[at[i].function];

			if (is_named(function, name))
				places[stack] = (struct place){line_number(&index, lines, &at[i]), true};
			else if (function->kind == FUNCTION_USER || function->kind == FUNCTION_JIT)
				places[stack].is_leaf = false;
		}
	}
	return places;
}

static int compare_lines(const void *left, const void *right)
{
	const struct line_time *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static bool fail_for_name(const struct paths *paths, const char *name, struct error *err)
{
	error_set(err, "no selected stack has a function named '%s'", name);
	vector_for_each (function, &paths->functions) {
		if (function->named && !is_named(function, name) && strcasestr(function->name, name)) {
			error_advise(err, "did you mean '%s'?", function->name);
			break;
		}
	}
	return false;
}

bool lines_of_function(const struct selection *selection, const char *name, line_times *lines,
		       struct error *err)
{
	AUTO_FREE struct place *places = find_places(selection->paths, name, lines);
	size_t kept = 0;

	selection_for_each (slice, selection) {
		struct place place = places[slice->stack];

		if (!place.number)
			continue;
		lines->items[place.number - 1].weight += slice->weight;
		lines->items[place.number - 1].self_weight += place.is_leaf ? slice->weight : 0;
	}
	vector_for_each (line, lines)
		if (line->weight)
			lines->items[kept++] = *line;
	lines->count = kept;
	vector_sort(lines, compare_lines);
	return kept || fail_for_name(selection->paths, name, err);
}
