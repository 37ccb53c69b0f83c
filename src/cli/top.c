// dwell top: a live view of the last few seconds.
#include <locale.h>

#include "base/number.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/idle_options.h"
#include "cli/live_run.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/read_arguments.h"
#include "cli/record_options.h"
#include "cli/top_display.h"
#include "views/terminal.h"

// Long enough for the idle rule to see waits recur, and short enough to follow a change.
static const uint64_t DEFAULT_LAST_NS = 5 * NS_PER_S;
// The whole of it is analysed again each second.
static const uint64_t LAST_MAX_NS = 60 * NS_PER_S;

struct arguments {
	struct record_arguments *shared;
	struct read_arguments *reading; // Only for what is idle.
	uint64_t last_ns;
};

enum { OPTION_LAST = 0x100 };

static const struct argp_option definitions[] = {
	{"last", OPTION_LAST, "TIME", 0, "Show this much of the past (default 5s, at most 1m)", 12},
	{0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = arguments->shared;
		state->child_inputs[2] = arguments->reading;
		break;
	case OPTION_LAST:
		arguments->last_ns = option_time(state, "--last", text, NS_PER_S, false);
		if (arguments->last_ns > LAST_MAX_NS)
			argp_error(state, "--last takes at most 1m; for more, use dwell record --last");
		break;
	case ARGP_KEY_END:
		if (arguments->shared->output && strcmp(arguments->shared->output, "-") == 0)
			argp_error(state, "-o names the files that the key w writes, so it cannot be '-'");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp parser = {
	.options = definitions,
	.parser = parse_option,
	.args_doc = "-p PID | -a | --cgroup PATH [-- sleep SECONDS]\n-- CMD...",
	.doc = "Shows live where the threads' time goes, running or waiting. Off a terminal, it prints a "
	       "table "
	       "each second.\vKeys: Up and Down select a row, Enter opens its stacks, s sorts, / filters by "
	       "frame "
	       "and t by thread, p pauses, w writes a recording to FILE.DATE-TIME, and q quits.",
	.children = (const struct argp_child[]){{.argp = &record_argp},
						{.argp = &extra_events_argp},
						{.argp = &idle_options_argp},
						{0}},
};

struct top {
	struct live_run run;
	struct latest_profile *latest;
	struct top_display *display;
};

static void top_free(struct top *top)
{
	live_run_free(&top->run);
	latest_profile_free(top->latest);
}
DEFINE_AUTO_VALUE(top)

static enum pump_result end_round(void *context, struct error *err)
{
	(void)err;
	return top_display_has_ended(((struct top *)context)->display) ? PUMP_DONE : PUMP_MORE;
}

static bool start(struct top *top, const struct arguments *arguments, struct error *err)
{
	const struct recording_options *options = &arguments->shared->options;
	struct top_display_options showing = {.query = arguments->reading->query,
					      .output = arguments->shared->output ?: "dwell.data"};

	showing.query.no_inline = options->read.no_inline;
	showing.query.shows_native = options->read.shows_native;
	return live_run_open(&top->run, options, err) &&
	       (showing.latest = top->latest = latest_profile_new(arguments->last_ns, err)) &&
	       live_run_start(&top->run,
			      (struct segmenter_options){.length_ns = NS_PER_S,
							 .consumer = latest_profile_consumer(top->latest)},
			      err) &&
	       (top->display = top_display_start(&showing, err));
}

static int show(const struct arguments *arguments)
{
	AUTO(top) struct top top = {0};
	struct error err;

	if (!start(&top, arguments, &err)) {
		print_error(&err);
		return top.run.status;
	}
	bool recorded = live_run_record(&top.run, (struct round_hook){end_round, &top}, &err);
	bool has_quit = top_display_has_ended(top.display), printed = top_display_stop(top.display);

	if (!recorded)
		print_error(&err);
	if (has_quit)
		recording_end_command(top.run.recording);

	int status = live_run_wait(&top.run, arguments->shared->quiet);
	return !recorded || !printed ? EXIT_FAILURE : has_quit ? EXIT_SUCCESS : status;
}

int command_top(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	AUTO(read_arguments) struct read_arguments reading = {0};
	struct arguments arguments = {&shared, &reading, DEFAULT_LAST_NS};

	command_line_parse_up_to_program(&parser, argc, argv, &arguments);
	// For the widths of characters. The portable build can load none of this machine's locales, but has
	// that one.
	setlocale(LC_CTYPE, IS_PORTABLE ? "C.UTF-8" : "");
	shared.options.progress = (struct progress){0};
	shared.options.takes_standard_output = true;
	shared.options.takes_terminal = terminal_has_escapes(stdout);
	return show(&arguments);
}
