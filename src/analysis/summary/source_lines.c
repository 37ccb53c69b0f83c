// Finds a function's innermost frame in each stack, and sums by its line.
#include "analysis/summary/source_lines.h"

#include "analysis/selection/interpreter_folding.h"
#include "base/number.h"
#include "base/text.h"

// What a stack has of the function.
struct line_key {
	uint32_t number; // The index of its line plus one, or 0.
	bool is_leaf;
};

static bool is_short_for(const char *name, const char *whole)
{
	size_t size = strlen(name);

	return strncmp(whole, name, size) == 0 &&
	       (!whole[size] || whole[size] == '(' || starts_with(whole + size, " ("));
}

static bool is_named(const struct function *function, const char *name)
{
	return is_short_for(name, function->name) || is_short_for(name, function->plain_name);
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

static struct line_key *find_line_keys(struct paths *paths, const char *name, line_times *lines)
{
	const struct catalog *catalog = paths->catalog;
	struct line_key *keys = allocate(catalog->stacks.count, sizeof(*keys));
	AUTO(id_map) struct id_map index = {0};

	for (stack_id stack = 1; stack < catalog->stacks.count; stack++) {
		uint32_t count;
		const struct frame_function *at =
			paths_of_frame(paths, catalog->stacks.items[stack].frame, &count);

		keys[stack] = keys[catalog->stacks.items[stack].caller];
		for (uint32_t i = 0; i < count; i++) {
			const struct function *function = &paths->functions.items[at[i].function];

			if (is_named(function, name))
				keys[stack] = (struct line_key){line_number(&index, lines, &at[i]), true};
			else if ((function->kind == FUNCTION_USER && !is_interpreters_own(paths, function)) ||
				 function->kind == FUNCTION_JIT)
				keys[stack].is_leaf = false;
		}
	}
	return keys;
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
	AUTO_FREE struct line_key *keys = find_line_keys(selection->paths, name, lines);
	size_t kept = 0;

	selection_for_each (slice, selection) {
		struct line_key key = keys[slice->stack];

		if (!key.number)
			continue;
		lines->items[key.number - 1].weight += slice->weight;
		lines->items[key.number - 1].self_weight += key.is_leaf ? slice->weight : 0;
	}
	vector_for_each (line, lines)
		if (line->weight)
			lines->items[kept++] = *line;
	lines->count = kept;
	vector_sort(lines, compare_lines);
	return kept || fail_for_name(selection->paths, name, err);
}
