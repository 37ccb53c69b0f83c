// A JVM is cleared by the flag on its command line, or by a stack that only the flag explains.
#include "session/java_guard.h"

#include "base/file.h"
#include "base/memory.h"
#include "unwind/hotspot.h"

#define FLAG "-XX:+PreserveFramePointer"
#define OPPOSITE_FLAG "-XX:-PreserveFramePointer"

enum { COMMAND_BYTES_MAX = 4 << 20 };

enum verdict { UNKNOWN, SUSPECTED, CLEARED };

static bool has_flag(const char *command, size_t size)
{
	return memmem(command, size, FLAG, strlen(FLAG)) &&
	       !memmem(command, size, OPPOSITE_FLAG, strlen(OPPOSITE_FLAG));
}

static bool was_given_flag(int32_t pid, const char *command)
{
	if (command)
		return has_flag(command, strlen(command));
	size_t size = 0;
	AUTO_FREE char *path = format_string("/proc/%d/cmdline", pid);
	AUTO_FREE char *words = file_read_path(path, COMMAND_BYTES_MAX, &size, NULL);

	return words && has_flag(words, size);
}

static void set_verdict(struct java_guard *guard, int32_t pid, enum verdict verdict)
{
	guard->suspects -= id_map_get(&guard->by_pid, (uint32_t)pid) == SUSPECTED;
	guard->suspects += verdict == SUSPECTED;
	id_map_set(&guard->by_pid, (uint32_t)pid, verdict);
}

void java_guard_check(struct java_guard *guard, int32_t pid, const char *command, struct walker *walker,
		      struct walk *walk)
{
	enum verdict verdict = (enum verdict)id_map_get(&guard->by_pid, (uint32_t)pid);

	if (verdict == CLEARED)
		return;
	if (walk->end == WALK_ROOT && hotspot_shows_linked_method(walker)) {
		set_verdict(guard, pid, CLEARED);
		return;
	}
	uint32_t sure_count = hotspot_count_sure_frames(walker);

	if (sure_count == walk->count)
		return;
	if (verdict == UNKNOWN) {
		verdict = was_given_flag(pid, command) ? CLEARED : SUSPECTED;
		set_verdict(guard, pid, verdict);
	}
	if (verdict == SUSPECTED)
		*walk = (struct walk){.frames = walk->frames, .count = sure_count, .end = WALK_NO_RULE};
}

void java_guard_forget(struct java_guard *guard, int32_t pid)
{
	id_map_remove(&guard->by_pid, (uint32_t)pid);
}

const char *java_guard_advice(const struct java_guard *guard)
{
	return guard->suspects ? "Java's stacks are cut at compiled methods, whose callers cannot be found; "
				 "run java with " FLAG
			       : NULL;
}

void java_guard_free(struct java_guard *guard)
{
	id_map_free(&guard->by_pid);
}
