// Matches a path against each runtime's list of the functions that park its tasks.
#include "analysis/waits/task_reasons.h"

#include "analysis/frame_families.h"
#include "runtimes/tasks.h"

static const struct {
	const char *name, *phrase;
} words[TASK_REASON_COUNT] = {
	[TASK_REASON_OTHER] = {"other", "parked"},
	[TASK_REASON_MUTEX] = {"mutex", "waiting for a mutex"},
	[TASK_REASON_SEND] = {"channel send", "waiting to send on a channel"},
	[TASK_REASON_RECEIVE] = {"channel receive", "waiting to receive from a channel"},
	[TASK_REASON_SELECT] = {"select", "waiting in a select"},
	[TASK_REASON_CONDITION] = {"condition", "waiting for a condition"},
	[TASK_REASON_JOIN] = {"wait group", "waiting for others to finish"},
	[TASK_REASON_ACCEPT] = {"network accept", "waiting for a connection"},
	[TASK_REASON_READ] = {"network read", "waiting to read from the network or a pipe"},
	[TASK_REASON_WRITE] = {"network write", "waiting to connect or write"},
	[TASK_REASON_SLEEP] = {"sleep", "sleeping"},
	[TASK_REASON_COLLECTOR] = {"garbage collector", "waiting for the garbage collector"},
};

const char *task_reason_name(enum task_reason reason)
{
	return words[reason].name;
}

const char *task_reason_phrase(enum task_reason reason)
{
	return words[reason].phrase;
}

static struct parking find_reason(const struct paths *paths, path_id path,
				  const struct task_vocabulary *vocabulary)
{
	for (path_id at = path; at; at = paths->nodes.items[at].caller)
		for (const struct task_reason_row *row = vocabulary->reasons; row->functions; row++)
			if (function_is_listed(path_function(paths, at), row->functions))
				return (struct parking){vocabulary->noun, row->reason, at};
	return (struct parking){vocabulary->noun, TASK_REASON_OTHER, path};
}

struct parking parking_of_path(const struct paths *paths, path_id path)
{
	const struct task_vocabulary *vocabulary;

	for (size_t i = 0; path && (vocabulary = runtimes_task_vocabulary(i)); i++)
		if (function_is_listed(path_function(paths, path), vocabulary->parking))
			return find_reason(paths, path, vocabulary);
	return (struct parking){.telling = path};
}
