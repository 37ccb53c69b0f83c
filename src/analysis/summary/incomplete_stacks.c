// Groups incomplete stacks by the reason and binary that ended their walk.
#include "analysis/summary/incomplete_stacks.h"

#include "base/number.h"
#include "model/options.h"

struct advice {
	const char *reason, *fix;
};

// What is known of a group of cut stacks. Advice is given only where this bears out its premise.
struct cut {
	enum walk_end end;
	struct frame_key last; // The outermost frame that was found, or zeros.
	uint32_t depth;        // The frames of one of them, the kernel's included.
	bool is_perf_data, copies_whole_stacks;
};

static const char *only_if(bool premise, const char *fix)
{
	return premise ? fix : "";
}

static struct advice advice_for_cut(struct cut cut)
{
	bool bpf_would_help = !cut.is_perf_data && !cut.copies_whole_stacks;

	switch (cut.end) {
	case WALK_NO_RULE:
		return (struct advice){cut.last.kind == FRAME_JIT
					       ? "the caller of JIT code could not be found"
					       : "no credible caller was found",
				       ""};
	case WALK_NO_TABLE:
		return (struct advice){"no unwind table or frame pointer",
				       "build it with -fasynchronous-unwind-tables or "
				       "-fno-omit-frame-pointer; assembly needs .cfi directives"};
	case WALK_LOST_REGISTER:
		return (struct advice){"the unwind table needs a register that was not captured",
				       only_if(bpf_would_help,
					       "record as root with --backend bpf, which captures them all")};
	case WALK_CONTEXT_SWITCH:
		return (struct advice){"an exception or a switch of coroutines was replacing the stack", ""};
	case WALK_STALE_MAPPINGS:
		return (struct advice){"records of mappings were lost, so it is not known which code ran",
				       ""};
	case WALK_SHORT_COPY:
		return (struct advice){"the stack was deeper than its copy",
				       only_if(!cut.copies_whole_stacks,
					       "record with --backend bpf, which copies up to 1 MiB")};
	case WALK_UNREADABLE:
		return (struct advice){"the stack's memory could not be read", ""};
	case WALK_DEPTH_LIMIT:
		return (struct advice){
			"the depth limit was reached",
			only_if(cut.depth < USER_DEPTH_MAX, "record with a larger --user-depth")};
	case WALK_TRACE_GAP:
		return (struct advice){"a gap in the Intel PT trace",
				       only_if(cut.is_perf_data, "--itrace=e lists the decoding errors")};
	case WALK_NO_USER_STACK:
		return (struct advice){"no user stack was taken", ""};
	case WALK_NO_BINARY:
		if (cut.last.kind == FRAME_USER && !cut.last.module)
			return (struct advice){"code outside every known mapping", ""};
		return (struct advice){
			"the binary that ran is missing or differs",
			only_if(cut.is_perf_data,
				"for a perf.data, give --symfs a folder that holds that build")};
	case WALK_INTERPRETER_UNREAD:
		return (struct advice){"the interpreter's own frames were not read",
				       only_if(bpf_would_help, "record as root with --backend bpf")};
	case WALK_INTERPRETER_TORN:
		return (struct advice){"the interpreter's own frames changed while they were read", ""};
	case WALK_INTERPRETER_UNKNOWN:
		return (struct advice){"dwell cannot read the frames of this version of the interpreter", ""};
	case WALK_JIT_GONE:
		return (struct advice){"JIT code was replaced, or its process ended, before it was read", ""};
	case WALK_JIT_UNSETTLED:
		return (struct advice){"JIT code was in the middle of building or removing a frame", ""};
	case WALK_FRAMES_ON_HEAP:
		return (struct advice){"a virtual thread's outer frames were still on the heap", ""};
	case WALK_UNSUPPORTED:
		return (struct advice){"code of another architecture", ""};
	case WALK_CHAIN_ENDED:
		return (struct advice){"the recorded call chain stopped early",
				       only_if(cut.last.kind != FRAME_JIT, "record with --call-graph dwarf")};
	default:
		return (struct advice){"cut short", ""};
	}
}

static struct advice advice_for_label(const char *label, uint32_t abilities)
{
	static const struct {
		const char *label;
		uint32_t needs; // Abilities of the back end. The first row that fits wins.
		struct advice advice;
	} labels[] = {
		{LABEL_KERNEL,
		 0,
		 {"in the kernel, which could not be sampled", "'dwell check' shows how to allow it"}},
		{LABEL_RUNNING,
		 ABILITY_RUNNING_STACKS,
		 {"running, with no sample", "record with a higher -F"}},
		{LABEL_RUNNING,
		 0,
		 {"running, with no sample", "record with --allow-stops, or else a higher -F"}},
		{LABEL_SHORT_WAITS,
		 ABILITY_KERNEL_WAIT_STACKS,
		 {"waits too short to be sampled", "record with a lower --wait-threshold"}},
		// Elsewhere a lower threshold only turns them into waits whose stack could not be read.
		{LABEL_SHORT_WAITS,
		 0,
		 {"waits too short to be sampled", "record as root with --backend bpf"}},
		{LABEL_UNSAMPLED_WAIT, ABILITY_KERNEL_WAIT_STACKS, {"waits that have no stack", ""}},
		{LABEL_UNSAMPLED_WAIT,
		 0,
		 {"waits whose stack could not be read", "record as root with --backend bpf"}},
		{LABEL_NO_STACK, 0, {"both depths were 0", "record with a --user-depth above 0"}},
		{LABEL_LOST,
		 0,
		 {"lost, as a buffer overflowed", "record with a lower -F or a higher --wait-threshold"}},
	};

	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (strcmp(label, labels[i].label) == 0 && (abilities & labels[i].needs) == labels[i].needs)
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

static uint32_t depth_of(const struct catalog *catalog, stack_id stack)
{
	uint32_t depth = 0;

	for (; stack; stack = catalog->stacks.items[stack].caller)
		depth++;
	return depth;
}

static struct incomplete_reason describe(const struct profile *profile, struct base base, stack_id stack)
{
	const struct catalog *catalog = profile->catalog;
	struct frame_key root = catalog->frames.items[base.root].key;
	struct cut cut = {.end = (enum walk_end)root.address,
			  .last = catalog->frames.items[base.next].key,
			  .depth = depth_of(catalog, stack),
			  .is_perf_data = profile_is_perf_data(profile),
			  .copies_whole_stacks = profile->info.abilities & ABILITY_KERNEL_WAIT_STACKS};
	struct advice advice =
		root.kind == FRAME_LABEL
			? advice_for_label(catalog_function(catalog, base.root), profile->info.abilities)
			: advice_for_cut(cut);

	return (struct incomplete_reason){advice.reason, catalog_text(catalog, binary_of(catalog, base)),
					  advice.fix, 0};
}

static int compare_reasons(const void *left, const void *right)
{
	return COMPARE(((const struct incomplete_reason *)right)->weight,
		       ((const struct incomplete_reason *)left)->weight);
}

struct incomplete_stacks incomplete_stacks_find(const struct selection *selection)
{
	const struct catalog *catalog = selection->profile->catalog;
	AUTO_FREE struct base *bases = find_bases(catalog);
	AUTO(id_map) struct id_map index = {0};
	AUTO_FREE bool *whole = find_whole_paths(selection->paths);
	struct incomplete_stacks incomplete = {.whole_weight = selection->total.weight};

	for (size_t i = 0; i < selection->picks.count; i++) {
		if (whole[selection->picks.items[i].path])
			continue;

		struct slice slice = selection_slice(selection, i);
		struct base base = bases[slice.stack];
		uint64_t key = (uint64_t)base.root << 32 | binary_of(catalog, base);
		if (!id_map_get(&index, key)) {
			vector_push(&incomplete.all, describe(selection->profile, base, slice.stack));
			id_map_set(&index, key, incomplete.all.count);
		}
		incomplete.all.items[id_map_get(&index, key) - 1].weight += slice.weight;
		incomplete.whole_weight -= slice.weight;
	}
	vector_sort(&incomplete.all, compare_reasons);
	return incomplete;
}

void incomplete_stacks_free(struct incomplete_stacks *incomplete)
{
	vector_free(&incomplete->all);
}
