// dwell stacks: every thread's state, wait and stack, now.
#include "base/number.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/stacks_output.h"
#include "cli/terminal.h"
#include "config/config.h"

struct arguments {
	struct record_arguments shared;
	bool json;
};

enum {
	OPTION_JSON = 0x100,
	OPTION_BACKEND,
	OPTION_ALLOW_STOPS,
	OPTION_USER_DEPTH,
	OPTION_KERNEL_DEPTH,
	OPTION_NO_INLINE,
};

static const struct argp_option definitions[] = {
	{"pid", 'p', "PID[,PID...]", 0, "The processes to show", 0},
	{"json", OPTION_JSON, NULL, 0, "Write JSON", 0},
	{"user-depth", OPTION_USER_DEPTH, "N", 0, "Show the innermost N user frames; 0 for none", 0},
	{"kernel-depth", OPTION_KERNEL_DEPTH, "N", 0, "Show the innermost N kernel frames; 0 for none", 0},
	{"no-inline", OPTION_NO_INLINE, NULL, 0, "Do not look up inlined frames", 0},
	{"backend", OPTION_BACKEND, "NAME", 0,
	 "What samples running threads: auto (the default), bpf, perf or poll", 0},
	{"allow-stops", OPTION_ALLOW_STOPS, NULL, 0,
	 "Let poll stop running threads for their stacks, which can cut a read or write short", 0},
	{0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct recording_options *options = &arguments->shared.options;
	struct stack_options *stacks = &options->record.stacks;

	switch (key) {
	case 'p':
	case ARGP_KEY_ARG:
		if (!record_arguments_add_pids(&arguments->shared, text))
			argp_error(state, "-p takes process IDs with commas between them, not '%s'", text);
		break;
	case OPTION_JSON:
		arguments->json = true;
		break;
	case OPTION_USER_DEPTH:
		stacks->user_depth = option_number(state, "--user-depth", text, 0, USER_DEPTH_MAX);
		break;
	case OPTION_KERNEL_DEPTH:
		stacks->kernel_depth = option_number(state, "--kernel-depth", text, 0, USER_DEPTH_MAX);
		stacks->kernel_depth = MIN(stacks->kernel_depth, KERNEL_DEPTH_MAX);
		break;
	case OPTION_NO_INLINE:
		options->read.no_inline = true;
		break;
	case OPTION_BACKEND:
		if (!parse_backend(text, &options->backend))
			argp_error(state, "--backend takes %s, not '%s'", config_key_values(CONFIG_BACKEND),
				   text);
		break;
	case OPTION_ALLOW_STOPS:
		options->record.allow_stops = true;
		break;
	case ARGP_KEY_END:
		if (!arguments->shared.pids.count)
			argp_error(state, "name a process with -p PID");
		// A configured way of recording may need registers or hardware that a sleeper does not offer.
		stacks->call_graph = CALL_GRAPH_AUTO;
		stacks->defer = false;
		options->record.wait_threshold_ns = NS_PER_S;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp parser = {
	.options = definitions,
	.parser = parse_option,
	.args_doc = "-p PID[,PID...]",
	.doc = "Shows every thread's state, wait and stack, and any deadlock, without stopping the process.",
};

static int show_stacks(const struct arguments *arguments)
{
	struct error err;
	AUTO(snapshot) struct snapshot *snapshot = snapshot_take(&arguments->shared.options, &err);

	if (!snapshot)
		return print_error(&err);
	if (arguments->json)
		stacks_write_json(stdout, snapshot);
	else
		stacks_print(stdout, snapshot);

	int status = finish_output();

	vector_for_each (note, &snapshot->info.notes)
		print_message("%s", catalog_text(snapshot->catalog, *note));
	return status;
}

int command_stacks(int argc, char **argv)
{
	struct arguments arguments = {0};
	struct error err;

	if (!record_arguments_init(&arguments.shared, &err))
		return print_error(&err);
	argp_parse(&parser, argc, argv, 0, NULL, &arguments);

	int status = show_stacks(&arguments);

	record_arguments_free(&arguments.shared);
	return status;
}
