// dwell latency: how long requests took, and what made the slow ones slow.
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/read_arguments.h"
#include "views/latency/latency_output.h"

enum { OPTION_JSON = 256 };
enum { GROUPS_SHOWN = 3, SLOWEST_SHOWN = 5, SLOWEST_IN_JSON = 20 };

struct latency_arguments {
	struct read_arguments read_arguments;
	bool json;
	size_t limit;
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "What to show:", 1},
	{"limit", 'n', "N", 0, "Explain up to N addresses, and list the N slowest requests of each", 0},
	{"json", OPTION_JSON, NULL, 0, "Write JSON", 0},
	{0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct latency_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->read_arguments;
		return 0;
	case 'n':
		arguments->limit = option_number(state, "--limit", argument, 1, UINT32_MAX);
		return 0;
	case OPTION_JSON:
		arguments->json = true;
		return 0;
	case ARGP_KEY_END:
		if (arguments->read_arguments.query.event)
			argp_error(state, "latency is wall time; leave out --event");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static bool run(const struct latency_arguments *arguments, struct error *err)
{
	AUTO(profile) struct profile *profile = read_arguments_load(&arguments->read_arguments, err);

	if (!profile)
		return false;
	if (!profile_times_requests(profile))
		return fail(err, "this recording has no requests; record as root, with --requests");

	AUTO(selection) struct selection *selection =
		selection_new(profile, &arguments->read_arguments.query, err);
	if (!selection)
		return false;

	struct latency_options wanted = {
		.groups = arguments->json ? SIZE_MAX : arguments->limit ?: GROUPS_SHOWN,
		.slowest = arguments->limit ?: arguments->json ? SLOWEST_IN_JSON : SLOWEST_SHOWN};
	AUTO(collapsed_paths) struct collapsed_paths collapsed_paths = {.paths = selection->paths};
	AUTO(latency) struct latency latency = latency_find(selection, &collapsed_paths, wanted);
	(arguments->json ? latency_write_json : latency_print)(stdout, selection, &latency);
	return true;
}

int command_latency(int argc, char **argv)
{
	const struct argp_child children[] = {{.argp = &read_arguments_argp}, {0}};
	const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.args_doc = "[FILE...]",
		.doc = "Shows how long requests took, and what made the slow ones slow. The "
		       "recording needs --requests.",
		.children = children};
	struct latency_arguments arguments = {0};
	struct error err;

	command_line_parse(&argp, argc, argv, 0, &arguments);

	bool done = run(&arguments, &err);
	read_arguments_free(&arguments.read_arguments);
	return done ? finish_output() : print_error(&err);
}
