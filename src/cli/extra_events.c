// Parses the options that record more than time: counters, slow system calls and requests.
#include "base/number.h"
#include "cli/option_values.h"
#include "cli/record_options.h"

enum { OPTION_SYSCALLS = 0x590, OPTION_REQUESTS };

static const struct argp_option definitions[] = {
	{"event", 'e', "EVENT[,EVENT...]", 0, "Also sample these events, by perf's names", 11},
	{"count", 'c', "PERIOD", 0, "Sample the events of -e once in PERIOD times", 11},
	{"syscalls", OPTION_SYSCALLS, "MS", 0, "Also keep system calls of at least MS ms", 11},
	{"requests", OPTION_REQUESTS, "FUNCTION", OPTION_ARG_OPTIONAL,
	 "Time each request, for dwell latency: on accepted sockets, or each call of FUNCTION", 11},
	{0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct record_arguments *arguments = state->input;
	struct record_options *record = &arguments->options.record;

	switch (key) {
	case 'e':
		record_arguments_add_events(arguments, text);
		break;
	case 'c':
		record->counter_period = option_number(state, "-c", text, 1, INT64_MAX);
		break;
	case OPTION_SYSCALLS:
		record->syscalls = true;
		record->syscall_threshold_ns = option_time(state, "--syscalls", text, NS_PER_MS, true);
		break;
	case OPTION_REQUESTS:
		if (text && !*text)
			option_refuse(state, "--requests", text, "a function's name");
		record->requests = true;
		record->request_function = text;
		break;
	case ARGP_KEY_END:
		if (record->counter_period && !arguments->events.count)
			argp_error(state, "-c needs an event from -e; -F sets how often time is sampled");
		record->counters = arguments->events.items;
		record->counter_count = arguments->events.count;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp extra_events_argp = {.options = definitions, .parser = parse_option};
