// dwell latency: how long requests took, and what made the slow ones slow.
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/read_arguments.h"
#include "views/latency/latency_output.h"

enum { OPTION_JSON = 256 };

struct latency_arguments {
	struct read_arguments read_arguments;
	bool json;
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "What to show:", 1},
	{"json", OPTION_JSON, NULL, 0, "Write JSON", 0},
	{0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct latency_arguments *arguments = state->input;

	(void)argument;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->read_arguments;
		return 0;
	case OPTION_JSON:
		arguments->json = true;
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
		return fail(err, "this recording has no requests; record as root with --requests");
	AUTO(request_groups)
	struct request_groups groups = request_groups_find(profile, &arguments->read_arguments.query);
	(arguments->json ? latency_write_json : latency_print)(stdout, profile, &groups);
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
