// Finds each process's runtime among its mappings, and shows it the walker's frames.
#include "session/jit_walks.h"

#include "base/memory.h"
#include "runtimes/runtime.h"
#include "unwind/walk_state.h"

struct jit_checks {
	const struct runtime *runtime; // NULL if none of the first `mapping_count` mappings has a check.
	size_t mapping_count;
	enum frame_links links;
};

// The frames that a chain adds to a walk have no SP.
static bool linked_frame(void *context, uint32_t index, uint64_t *start, uint64_t *end)
{
	const struct walker *walker = context;

	*start = walker->frames[index].sp;
	*end = walker->frames[index + 1].sp;
	return walker->frames[index].cached_rule == &walker->jit_rule && *end > *start;
}

static bool read_word(void *context, uint64_t address, uint64_t *value)
{
	return stack_copy_read(&((struct walker *)context)->copy, address, sizeof(*value), value);
}

static bool returns_to_jit(void *context, uint64_t address)
{
	struct walk_frame caller;

	return walk_read_caller(context, address, sizeof(uint64_t), &caller) && !caller.mapping->binary;
}

static struct jit_checks *checks_of(struct jit_walks *walks, int32_t pid, struct address_space space)
{
	struct jit_checks *checks = id_map_find(&walks->by_pid, (uint32_t)pid);

	if (!checks) {
		checks = NEW(struct jit_checks);
		id_map_put(&walks->by_pid, (uint32_t)pid, checks);
	}
	for (size_t i = 0; !checks->runtime && checks->mapping_count != space.count && i < space.count; i++) {
		const struct binary *binary = space.mappings[i].binary;
		const struct runtime *runtime = binary ? runtime_of_path(binary_path(binary)) : NULL;

		if (runtime && (runtime->count_sure_frames || runtime->reaches_own_root))
			checks->runtime = runtime;
	}
	checks->mapping_count = space.count;
	return checks;
}

void jit_walks_check(struct jit_walks *walks, int32_t pid, const char *command, struct walker *walker,
		     struct walk *walk)
{
	struct jit_checks *checks = checks_of(walks, pid, walker->space);

	if (!checks->runtime)
		return;
	struct jit_walk shown = {pid,    command,      walk->count, walk->end == WALK_ROOT,
				 walker, linked_frame, read_word,   returns_to_jit};

	if (walk->end == WALK_NO_RULE && checks->runtime->reaches_own_root &&
	    checks->runtime->reaches_own_root(&shown))
		walk->end = WALK_ROOT;
	if (!checks->runtime->count_sure_frames)
		return;
	walks->doubted_count -= checks->links == FRAME_LINKS_DOUBTED;
	uint32_t sure_count = checks->runtime->count_sure_frames(&shown, &checks->links);

	walks->doubted_count += checks->links == FRAME_LINKS_DOUBTED;
	if (sure_count < walk->count) {
		walks->doubted_runtime = checks->runtime;
		*walk = (struct walk){.frames = walk->frames, .count = sure_count, .end = WALK_NO_RULE};
	}
}

void jit_walks_forget(struct jit_walks *walks, int32_t pid)
{
	free(id_map_find(&walks->by_pid, (uint32_t)pid));
	id_map_remove(&walks->by_pid, (uint32_t)pid);
}

char *jit_walks_note(const struct jit_walks *walks)
{
	if (!walks->doubted_count)
		return NULL;
	return format_string("%s's stacks are cut at compiled methods, whose callers cannot be found; %s",
			     walks->doubted_runtime->name, walks->doubted_runtime->frame_pointer_advice);
}

void jit_walks_free(struct jit_walks *walks)
{
	id_map_for_each (entry, &walks->by_pid)
		free(entry->pointer);
	id_map_free(&walks->by_pid);
}
