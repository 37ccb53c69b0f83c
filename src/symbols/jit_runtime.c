// Tables of runtimes' habits.
#include "symbols/jit_runtime.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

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

struct location jit_runtime_location(const char *name, struct jit_name *storage)
{
	const char *text = skip_v8_tier(name), *path = text ? find_path(text) : NULL;
	char *function = storage->function.text, *file = storage->file.text;

	if (!path) {
		snprintf(function, NAME_BYTES_MAX, "%s", text && *text ? text : name);
		return (struct location){.function = function};
	}
	snprintf(file, NAME_BYTES_MAX, "%s", path + 1);
	uint32_t line = cut_position(file);
	if (path > text)
		snprintf(function, NAME_BYTES_MAX, "%.*s", (int)(path - text), text);
	else
		snprintf(function, NAME_BYTES_MAX, "(anonymous %.255s:%u)", basename(file), line);
	return (struct location){function, file, line};
}

const char *jit_runtime_advice(const char *program)
{
	static const struct {
		const char *program, *advice;
	} runtimes[] = {
		{"node", "run node with --perf-basic-prof --interpreted-frames-native-stack"},
		{"deno", "run deno with --v8-flags=--perf-basic-prof"},
		{"chrom", "run it with --no-sandbox --js-flags=--perf-basic-prof"},
		{"java",
		 "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
		 "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` before the recording ends"},
		{"dotnet", "set DOTNET_PerfMapEnabled=1"},
		{"beam", "run erl with +JPperf true"},
		{"ruby", "run ruby with --yjit-perf"},
		{"julia", "set ENABLE_JITPROFILING=1"},
		{"wasmtime", "run wasmtime with --profile=perfmap"},
	};

	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (starts_with(basename(program), runtimes[i].program))
			return runtimes[i].advice;
	return "have its runtime write /tmp/perf-PID.map or a jitdump file";
}
