// dwell import: converts a perf.data to a recording that carries its own names.
#include <argp.h>

#include "base/text.h"
#include "binary/symfs.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output_guard.h"
#include "cli/read_arguments.h"
#include "session/import.h"

struct arguments {
	const char *input, *output;
	struct read_options read;
	bool quiet;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &arguments->read;
	else if ((key == 'i' || key == ARGP_KEY_ARG) && arguments->input)
		argp_error(state, "name one perf.data; the reading commands merge several");
	else if (key == ARGP_KEY_END)
		arguments->input = arguments->input ?: "perf.data";
	else if (key == 'i' || key == ARGP_KEY_ARG)
		arguments->input = argument;
	else if (key == 'o')
		arguments->output = strcmp(argument, "-") == 0 ? "/dev/stdout" : argument;
	else if (key == 'q')
		arguments->quiet = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void print_summary(const char *output, const struct catalog *catalog, const struct profile_info *info)
{
	uint64_t samples = 0;

	vector_for_each (counter, &info->counters)
		samples += counter->samples;
	print_message("wrote %s samples to %s", format_count(samples).text, output);
	vector_for_each (note, &info->notes)
		print_message("%s", catalog_text(catalog, *note));
}

static bool run(const struct arguments *arguments, struct error *err)
{
	struct load_options options = {.read = arguments->read, .progress = status_progress()};
	AUTO(catalog) struct catalog *catalog = catalog_new();
	struct profile_info info = {0};
	bool done = output_guard_check(arguments->input, arguments->output, err) &&
		    import_perf_data(arguments->input, arguments->output, &options, catalog, &info, err);

	status_clear();
	if (done && !arguments->quiet)
		print_summary(arguments->output, catalog, &info);
	profile_info_free(&info);
	return done;
}

int command_import(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{"input", 'i', "FILE", 0, "The perf.data, or - for standard input (default perf.data)", 0},
		{"output", 'o', "FILE", 0, "The recording to write (default dwell.data)", 0},
		{"quiet", 'q', NULL, 0, "Print no summary", 0},
		{0},
	};
	static const struct argp_child children[] = {{&read_options_argp, 0, NULL, 0}, {0}};
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.args_doc = "[FILE]",
		.doc = "Converts a perf.data to a recording that opens anywhere, without the binaries.",
		.children = children,
	};
	struct arguments arguments = {.output = "dwell.data"};
	struct error err;

	command_line_parse(&argp, argc, argv, 0, &arguments);

	int status = run(&arguments, &err) ? EXIT_SUCCESS : print_error(&err);

	symfs_free(arguments.read.symfs);
	return status;
}
