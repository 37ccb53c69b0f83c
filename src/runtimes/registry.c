// The list of runtimes, and the questions that go to each in turn.
#include "runtimes/registry.h"

#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "runtimes/tasks.h"

// A runtime of which dwell knows only how to make it name its JIT code.
#define ADVICE_ONLY(title, prefix, advice)                                                                   \
	&(const struct runtime)                                                                              \
	{                                                                                                    \
		.name = (title), .file_prefixes = (const char *const[]){(prefix), NULL},                     \
		.jit_names_advice = (advice)                                                                 \
	}

static const struct runtime *const runtimes[] = {
	&cpython_runtime,
	&ruby_runtime,
	&php_runtime,
	&go_runtime,
	&hotspot_runtime,
	&v8_runtime,
	ADVICE_ONLY("Deno", "deno", "run deno with --v8-flags=--perf-basic-prof"),
	ADVICE_ONLY("Chromium", "chrom", "run it with --no-sandbox --js-flags=--perf-basic-prof"),
	ADVICE_ONLY(".NET", "dotnet", "set DOTNET_PerfMapEnabled=1"),
	&beam_runtime,
	ADVICE_ONLY("Julia", "julia", "set ENABLE_JITPROFILING=1"),
	ADVICE_ONLY("Wasmtime", "wasmtime", "run wasmtime with --profile=perfmap"),
};

const struct runtime *runtime_of_path(const char *path)
{
	const char *file = basename(path);

	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		for (const char *const *prefix = runtimes[i]->file_prefixes; prefix && *prefix; prefix++)
			if (starts_with(file, *prefix))
				return runtimes[i];
	return NULL;
}

struct family_rows runtimes_frame_families(size_t index)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->frame_families.rows && !index--)
			return runtimes[i]->frame_families;
	return (struct family_rows){0};
}

struct function_table *runtimes_open_function_table(struct binary *binary)
{
	struct function_table *table = NULL;

	for (size_t i = 0; i < COUNT_OF(runtimes) && !table; i++)
		if (runtimes[i]->open_function_table)
			table = runtimes[i]->open_function_table(binary);
	return table;
}

bool runtimes_recognise_interpreter(struct binary *binary, struct interpreter *interpreter)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
		*interpreter = (struct interpreter){.operations = runtimes[i]->interpreter};
		if (interpreter->operations && interpreter->operations->recognise(binary, interpreter))
			return true;
	}
	return false;
}

const struct task_operations *runtimes_tasks_in(const struct mapping *mapping,
						const struct interpreter *interpreter)
{
	for (size_t i = 0; i < COUNT_OF(runtimes) && mapping && mapping->binary; i++)
		if (runtimes[i]->tasks && runtimes[i]->tasks->runs_in(mapping, interpreter))
			return runtimes[i]->tasks;
	return NULL;
}

const struct task_vocabulary *runtimes_task_vocabulary(size_t index)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->tasks && runtimes[i]->tasks->vocabulary && !index--)
			return runtimes[i]->tasks->vocabulary;
	return NULL;
}

struct location runtimes_parse_jit_name(const char *name, struct jit_name *storage)
{
	struct location location;

	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->parse_jit_name && runtimes[i]->parse_jit_name(name, storage, &location))
			return location;
	snprintf(storage->function, sizeof(storage->function), "%s", name);
	return (struct location){.function = storage->function};
}

const char *runtimes_jit_names_advice(const char *program)
{
	const struct runtime *runtime = runtime_of_path(program);

	return runtime && runtime->jit_names_advice
		       ? runtime->jit_names_advice
		       : "have its runtime write /tmp/perf-PID.map or a jitdump file";
}
