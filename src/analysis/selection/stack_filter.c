// Matches each frame once, and remembers the result for each stack.
#include "analysis/selection/stack_filter.h"

#include "analysis/selection/call_paths.h"

enum match { MATCH_KNOWN = 1, MATCH_FOCUS = 2, MATCH_IGNORE = 4 };

struct stack_filter {
	const struct query *query;
	struct paths
		*paths; // Its own, so that exports do not list the functions of stacks that were dropped.
	VECTOR(uint8_t) of_frame, of_stack; // Bits of enum match.
	VECTOR(stack_id) pending;
};

struct stack_filter *stack_filter_new(const struct query *query, const struct catalog *catalog)
{
	if (!query->focus.count && !query->ignore.count)
		return NULL;

	struct stack_filter *filter = NEW(struct stack_filter);
	filter->query = query;
	filter->paths = paths_new(catalog, query->no_inline);
	return filter;
}

void stack_filter_free(struct stack_filter *filter)
{
	if (!filter)
		return;
	paths_free(filter->paths);
	vector_free(&filter->of_frame);
	vector_free(&filter->of_stack);
	vector_free(&filter->pending);
	free(filter);
}

static bool matches_whole(const regex_t *regex, const char *text)
{
	regmatch_t found;

	return *text && regexec(regex, text, 1, &found, 0) == 0 && !found.rm_so && !text[found.rm_eo];
}

// pprof also searches within paths. But then `--focus parse` would keep all of a program called `parser`.
static bool matches_file(const regex_t *regex, const char *path)
{
	return matches_whole(regex, path) || matches_whole(regex, module_short_name(path));
}

static bool matches_frame(struct paths *paths, const regex_t *regex, frame_id frame)
{
	const struct catalog *catalog = paths->catalog;
	module_id module = catalog->frames.items[frame].key.module;
	uint32_t count;

	for (const struct frame_function *at = paths_of_frame(paths, frame, &count); count--; at++)
		if (function_matches(&paths->functions.items[at->function], regex) ||
		    matches_file(regex, catalog_text(catalog, at->file)))
			return true;
	return matches_file(regex, catalog_text(catalog, catalog->modules.items[module].path));
}

static uint8_t match_frame(struct stack_filter *filter, frame_id frame)
{
	if (frame >= filter->of_frame.count)
		vector_resize(&filter->of_frame, filter->paths->catalog->frames.count);

	uint8_t *match = &filter->of_frame.items[frame];
	if (*match)
		return *match;
	*match = MATCH_KNOWN;
	vector_for_each (pattern, &filter->query->focus)
		*match |= matches_frame(filter->paths, pattern->regex, frame) ? MATCH_FOCUS : 0;
	vector_for_each (pattern, &filter->query->ignore)
		*match |= matches_frame(filter->paths, pattern->regex, frame) ? MATCH_IGNORE : 0;
	return *match;
}

bool stack_filter_allows(struct stack_filter *filter, stack_id stack)
{
	if (!filter)
		return true;

	const struct stack_node *stacks = filter->paths->catalog->stacks.items;
	if (stack >= filter->of_stack.count)
		vector_resize(&filter->of_stack, filter->paths->catalog->stacks.count);
	for (; stack && !filter->of_stack.items[stack]; stack = stacks[stack].caller)
		vector_push(&filter->pending, stack);

	uint8_t match = filter->of_stack.items[stack];
	while (filter->pending.count) {
		stack = filter->pending.items[--filter->pending.count];
		match |= match_frame(filter, stacks[stack].frame);
		filter->of_stack.items[stack] = match;
	}
	return !(match & MATCH_IGNORE) && ((match & MATCH_FOCUS) || !filter->query->focus.count);
}
