// dwell stacks: every thread's state, wait and stack, now.
#include "base/number.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/stacks_output.h"
#include "cli/terminal.h"

struct arguments {
	struct record_arguments *shared;
	bool json;
};

enum { OPTION_JSON = 0x100 };

static const struct argp_option definitions[] = {
	{"pid", 'p', "PID[,PID...]", 0, "The processes to show", 0},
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
		state->child_inputs[0] = arguments->shared;
		break;
	case 'p':
	case ARGP_KEY_ARG:
		record_arguments_add_pids(arguments->shared, text, state);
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
	.args_doc = "-p PID[,PID...]",
	.doc = "Shows every thread's state, wait and stack, and any deadlock, without stopping the process.",
	.children = (const struct argp_child[]){{.argp = &stack_options_argp}, {0}},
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
		stacks_print(stdout, snapshot);

	int status = finish_output();

	vector_for_each (note, &snapshot->info.notes)
		print_message("%s", catalog_text(snapshot->catalog, *note));
	return status;
}

int command_stacks(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	struct arguments arguments = {.shared = &shared};

	argp_parse(&parser, argc, argv, 0, NULL, &arguments);
	return show_stacks(&arguments);
}
