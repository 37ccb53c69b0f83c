// Groups incomplete stacks by the reason and binary that ended their walk.
#include "analysis/gaps.h"

#include "base/number.h"

struct advice {
	const char *reason, *fix;
};

static const struct advice for_walk[WALK_END_COUNT] = {
	[WALK_ROOT] = {"cut short", ""},
	[WALK_NO_RULE] = {"no unwind table or frame pointer",
			  "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
	[WALK_SHORT_COPY] = {"the stack was deeper than its copy",
			     "record with --backend bpf, which copies up to 1 MiB"},
	[WALK_UNREADABLE] = {"the stack's memory could not be read", ""},
	[WALK_DEPTH_LIMIT] = {"the depth limit was reached", "record with a larger --user-depth"},
	[WALK_TRACE_GAP] = {"a gap in the Intel PT trace", "--itrace=e lists the decoding errors"},
	[WALK_NO_USER_STACK] = {"no user stack was taken", ""},
	[WALK_NO_BINARY] = {"the binary that ran is missing or differs",
			    "for a perf.data, give --symfs a folder that holds that build"},
	[WALK_UNSUPPORTED] = {"code of another architecture", ""},
	[WALK_CHAIN_ENDED] = {"the recorded call chain stopped early",
			      "record with --call-graph dwarf, or build with -fno-omit-frame-pointer"},
};

static struct advice advice_for_label(const char *label, const char *backend)
{
	static const struct {
		const char *label;
		const char *backend; // NULL for any. The first row that fits wins.
		struct advice advice;
	} labels[] = {
		{LABEL_KERNEL,
		 NULL,
		 {"in the kernel, which could not be sampled", "'dwell check' shows how to allow it"}},
		{LABEL_RUNNING,
		 "poll",
		 {"running, with no sample", "record with --allow-stops, or else a higher -F"}},
		{LABEL_RUNNING, NULL, {"running, with no sample", "record with a higher -F"}},
		{LABEL_SHORT_WAITS,
		 "bpf",
		 {"waits too short to be sampled", "record with a lower --wait-threshold"}},
		// Elsewhere a lower threshold only turns them into waits whose stack could not be read.
		{LABEL_SHORT_WAITS,
		 NULL,
		 {"waits too short to be sampled", "record as root with --backend bpf"}},
		{LABEL_UNSAMPLED_WAIT, "bpf", {"waits that have no stack", ""}},
		{LABEL_UNSAMPLED_WAIT,
		 NULL,
		 {"waits whose stack could not be read", "record as root with --backend bpf"}},
		{LABEL_NO_STACK, NULL, {"both depths were 0", "record with a --user-depth above 0"}},
		{LABEL_LOST,
		 NULL,
		 {"lost, as a buffer overflowed", "record with a lower -F or a higher --wait-threshold"}},
	};

	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (strcmp(label, labels[i].label) == 0 && strcmp(backend, labels[i].backend ?: backend) == 0)
			return labels[i].advice;
	return (struct advice){"no stack was taken", ""};
}

// The two outermost frames of a stack.
struct base {
	frame_id root, next;
};

static struct base *find_bases(const struct catalog *catalog)
{
	struct base *bases = allocate(catalog->stacks.count, sizeof(*bases));

	for (stack_id stack = 1; stack < catalog->stacks.count; stack++) {
		struct stack_node node = catalog->stacks.items[stack];
		struct base outer = bases[node.caller];

		bases[stack] = !node.caller ? (struct base){node.frame, 0}
					    : (struct base){outer.root, outer.next ?: node.frame};
	}
	return bases;
}

// For each path, whether it reaches its root. Most do, and their slices then need no further look.
static bool *find_whole_paths(const struct paths *paths)
{
	bool *whole = allocate(paths->nodes.count, sizeof(*whole));

	for (path_id path = 1; path < paths->nodes.count; path++) {
		path_id caller = paths->nodes.items[path].caller;

		whole[path] = caller ? whole[caller] : path_function(paths, path)->kind != FUNCTION_LABEL;
	}
	return whole;
}

static string_id binary_of(const struct catalog *catalog, struct base base)
{
	struct frame_key next = catalog->frames.items[base.next].key;

	return next.kind == FRAME_USER || next.kind == FRAME_JIT ? catalog->modules.items[next.module].path
								 : 0;
}

static struct gap describe(const struct profile *profile, struct base base)
{
	const struct catalog *catalog = profile->catalog;
	const char *backend = catalog_text(catalog, profile->info.backend);
	struct frame_key root = catalog->frames.items[base.root].key;
	struct advice advice = root.kind == FRAME_LABEL
				       ? advice_for_label(catalog_function(catalog, base.root), backend)
				       : for_walk[root.address < WALK_END_COUNT ? root.address : 0];

	if (root.kind == FRAME_TRUNCATED && root.address == WALK_NO_RULE &&
	    catalog->frames.items[base.next].key.kind == FRAME_JIT)
		advice.fix =
			"have the runtime keep frame pointers, as Java does with -XX:+PreserveFramePointer";
	return (struct gap){advice.reason, catalog_text(catalog, binary_of(catalog, base)), advice.fix, 0};
}

static int compare_gaps(const void *left, const void *right)
{
	return COMPARE(((const struct gap *)right)->weight, ((const struct gap *)left)->weight);
}

struct gaps gaps_find(const struct selection *selection)
{
	const struct catalog *catalog = selection->profile->catalog;
	AUTO_FREE struct base *bases = find_bases(catalog);
	AUTO(id_map) struct id_map index = {0};
	AUTO_FREE bool *whole = find_whole_paths(selection->paths);
	struct gaps gaps = {.whole_weight = selection->total.weight};

	for (size_t i = 0; i < selection->picks.count; i++) {
		if (whole[selection->picks.items[i].path])
			continue;

		struct slice slice = selection_slice(selection, i);
		struct base base = bases[slice.stack];
		uint64_t key = (uint64_t)base.root << 32 | binary_of(catalog, base);
		if (!id_map_get(&index, key)) {
			vector_push(&gaps.all, describe(selection->profile, base));
			id_map_set(&index, key, gaps.all.count);
		}
		gaps.all.items[id_map_get(&index, key) - 1].weight += slice.weight;
		gaps.whole_weight -= slice.weight;
	}
	vector_sort(&gaps.all, compare_gaps);
	return gaps;
}

void gaps_free(struct gaps *gaps)
{
	vector_free(&gaps->all);
}
