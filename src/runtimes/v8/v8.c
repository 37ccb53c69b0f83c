// Node.js as a runtime: what its frames mean, and how to take a perf map's `JS:*parse /app/a.js:12:3` apart.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "runtimes/registry.h"
#include "runtimes/v8/names.h"
#include "runtimes/v8/reader.h"

// The text after V8's kind of code and its mark of the tier; NULL for anything else.
static const char *skip_v8_tier(const char *name)
{
	static const char *const kinds[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (starts_with(name, kinds[i])) {
			name += strlen(kinds[i]);
			return name + strspn(name, "~^+*'");
		}
	return NULL;
}

// Both the function (`get size`) and the path may hold spaces.
static const char *find_path(const char *text)
{
	static const char *const starts[] = {" /", " file:", " node:"};

	for (const char *space = text; (space = strchr(space, ' ')); space++)
		for (size_t i = 0; i < COUNT_OF(starts); i++)
			if (starts_with(space, starts[i]))
				return space;
	return strrchr(text, ' ');
}

// Cuts `:LINE:COLUMN` or `:LINE` off, and returns the line.
static uint32_t cut_position(char *path)
{
	uint64_t line = 0;

	for (int numbers = 0; numbers < 2; numbers++) {
		char *colon = strrchr(path, ':');

		if (!colon || !isdigit((unsigned char)colon[1]) ||
		    !parse_number(colon + 1, 0, UINT32_MAX, &line))
			break;
		*colon = '\0';
	}
	return line;
}

static bool parse_jit_name(const char *name, struct jit_name *storage, struct location *location)
{
	const char *text = skip_v8_tier(name), *path = text ? find_path(text) : NULL;
	char *function = storage->function, *file = storage->file;

	if (!text || !*text)
		return false;
	*location = (struct location){.function = function};
	if (!path) {
		snprintf(function, JIT_NAME_PART_BYTES, "%s", text);
		return true;
	}
	snprintf(file, JIT_NAME_PART_BYTES, "%s", v8_script_path(path + 1));
	location->file = file;
	location->line = cut_position(file);
	AUTO_FREE char *own_name = format_string("%.*s", (int)(path - text), text);

	v8_format_name(function, JIT_NAME_PART_BYTES, own_name, *file ? file : NULL, location->line);
	return true;
}

static const struct family_names families[] = {
	{FAMILY_SYSTEM, .binaries = "node nodejs libnode*", .sources = "node:*"},
	// A pause, on the thread that runs JavaScript.
	{FAMILY_COLLECTOR,
	 .user = "v8::internal::Heap::CollectGarbage v8::internal::Heap::PerformGarbageCollection "
		 "v8::internal::IncrementalMarking::Step v8::internal::IncrementalMarking::Start"},
	// The collector's jobs, on other threads.
	{FAMILY_COLLECTOR,
	 .user = "v8::internal::ConcurrentMarking::* v8::internal::Sweeper::* "
		 "v8::internal::ScavengerCollector::* v8::internal::ScavengerJobTask::* "
		 "*::ScavengerJobTask::Run v8::internal::Scavenger::* v8::internal::PageEvacuationJob::* "
		 "v8::internal::Evacuator::* v8::internal::PointersUpdatingJob::*"},
	{FAMILY_RUNS_CALLBACKS, .user = "node::SpinEventLoop node::SpinEventLoopInternal"},
	{FAMILY_POOL_JOB,
	 .user = "node::ThreadPoolWork::ScheduleWork *::DoThreadPoolWork uv__queue_work uv__fs_work "
		 "uv__getaddrinfo_work uv__getnameinfo_work"},
	// execSync() and its like wait in an event loop of their own.
	{FAMILY_LIBRARY_NEED, .user = "node::SyncProcessRunner::*"},
};

const struct runtime v8_runtime = {
	.name = "Node.js",
	.frame_families = {families, COUNT_OF(families)},
	.file_prefixes = (const char *const[]){"node", "libnode.so", NULL},
	.open_jit_reader = v8_open_reader,
	.parse_jit_name = parse_jit_name,
	.jit_names_advice = "run node with --perf-basic-prof --interpreted-frames-native-stack",
};
