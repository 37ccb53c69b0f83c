// dwell stacks: every thread's state, wait and stack, now.
#include "base/number.h"
#include "cli/attach_options.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/record_options.h"
#include "views/thread_stacks.h"

struct arguments {
	struct record_arguments *shared;
	bool json;
};

enum { OPTION_JSON = 0x100 };

static const struct argp_option definitions[] = {
	{"pid", 'p', "PID|NAME[,...]", 0, "The processes to show; a name includes their descendants", 10},
	{"json", OPTION_JSON, NULL, 0, "Write JSON", 0},
	{0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct recording_options *options = &arguments->shared->options;
	struct stack_options *stacks = &options->record.stacks;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = arguments->shared;
		break;
	case 'p':
	case ARGP_KEY_ARG:
		attach_options_add(arguments->shared, text, state);
		break;
	case OPTION_JSON:
		arguments->json = true;
		break;
	case ARGP_KEY_END:
		if (!arguments->shared->pids.count)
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
	.args_doc = "-p PID|NAME[,...]",
	.doc = "Shows every thread's state, wait and stack, and any deadlock, without stopping the process.",
	.children = (const struct argp_child[]){{.argp = &stack_options_argp},
						{.argp = &children_option_argp},
						{0}},
};

static int show_stacks(const struct arguments *arguments)
{
	struct error err;
	AUTO(snapshot) struct snapshot *snapshot = snapshot_take(&arguments->shared->options, &err);

	if (!snapshot)
		return print_error(&err);
	if (arguments->json)
		stacks_write_json(stdout, snapshot);
	else
		stacks_print(stdout, snapshot, arguments->shared->options.read.shows_native);

	int status = finish_output();

	vector_for_each (note, &snapshot->info.notes)
		print_message("%s", catalog_text(snapshot->catalog, *note));
	return status;
}

int command_stacks(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	struct arguments arguments = {.shared = &shared};

	command_line_parse(&parser, argc, argv, 0, &arguments);
	return show_stacks(&arguments);
}
