// Parses the options that say what to record and how.
#include "cli/record_options.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/attach_options.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "config/config.h"
#include "os/cgroup.h"

enum { DEFAULT_FREQUENCY_HZ = 999, BUFFER_KIB_LEAST = 4, BUFFER_KIB_MOST = 1 << 20 };

static const uint64_t ONE_PERIOD = UINT64_MAX; // As a wait threshold, until the frequency is known.

enum {
	OPTION_CGROUP = 0x500,
	OPTION_FOR,
	OPTION_BACKEND,
	OPTION_CALL_GRAPH,
	OPTION_USER_DEPTH,
	OPTION_KERNEL_DEPTH,
	OPTION_WAIT_THRESHOLD,
	OPTION_NO_WAKERS,
	OPTION_WAKERS,
	OPTION_ALLOW_STOPS,
	OPTION_USER,
	OPTION_BUFFER,
	OPTION_NO_INLINE,
	OPTION_NO_RUNTIMES,
	OPTION_NATIVE,
};

static const struct argp_option stack_definitions[] = {
	{"backend", OPTION_BACKEND, "NAME", 0, "auto (the default), bpf, perf or poll", 11},
	{"user-depth", OPTION_USER_DEPTH, "N", 0, "Keep the innermost N user frames; 0 for none", 11},
	{"kernel-depth", OPTION_KERNEL_DEPTH, "N", 0, "Keep the innermost N kernel frames; 0 for none", 11},
	{"allow-stops", OPTION_ALLOW_STOPS, NULL, 0,
	 "Let poll stop running threads for their stacks, which can cut a read or write short", 11},
	{"no-inline", OPTION_NO_INLINE, NULL, 0, "Do not look up inlined frames", 11},
	{"native", OPTION_NATIVE, NULL, 0, "In printed stacks, also show an interpreter's own C frames", 11},
	{"no-runtimes", OPTION_NO_RUNTIMES, NULL, 0,
	 "Native frames only: do not read interpreters' frames or goroutines", 11},
	{0},
};

static const struct argp_option definitions[] = {
	{NULL, 0, NULL, 0, "What to record, if not a command:", 10},
	{"pid", 'p', "PID|NAME[,...]", 0, "Attach to these processes; a name includes their descendants", 0},
	{"all", 'a', NULL, 0, "Attach to the whole machine", 0},
	{"cgroup", OPTION_CGROUP, "PATH", 0, "Attach to a cgroup and those below it", 0},
	{"for", OPTION_FOR, "TIME", 0, "Stop after this long: 10, 10s, 500ms or 2m", 0},
	{NULL, 0, NULL, 0, "How to record:", 11},
	{"freq", 'F', "HZ", 0, "Samples a second (default 999)", 0},
	{"call-graph", OPTION_CALL_GRAPH, "MODE[,defer]", 0,
	 "auto (the default), dwarf, fp, sframe, lbr or pt; defer takes one user stack a system call", 0},
	{NULL, 'g', NULL, OPTION_HIDDEN, NULL, 0}, // perf's habit; stacks are always on.
	{"wait-threshold", OPTION_WAIT_THRESHOLD, "TIME", 0,
	 "Waits this long each get their own stack (default one sampling period; 0 for all)", 0},
	{"no-wakers", OPTION_NO_WAKERS, NULL, 0,
	 "Do not record who ends each wait: cheaper, but without blame and the critical path", 0},
	{"wakers", OPTION_WAKERS, NULL, 0, "Record who ends each wait (the default, except with --push)", 0},
	{"user", OPTION_USER, "NAME", 0, "Run the command as this user", 0},
	{"buffer", OPTION_BUFFER, "KIB", 0, "The size of each kernel buffer", 0},
	{NULL, 0, NULL, 0, "Output:", 12},
	{"output", 'o', "FILE", 0, "Where to write (default dwell.data; for trace, standard error)", 0},
	{"quiet", 'q', NULL, 0, "Print no summary", 0},
	{0},
};

static void set_defaults(struct recording_options *options)
{
	struct config config;
	struct error err;

	options->record = (struct record_options){
		.stacks = {.user_depth = USER_DEPTH_MAX, .kernel_depth = KERNEL_DEPTH_MAX},
		.frequency_hz = DEFAULT_FREQUENCY_HZ,
		.wait_threshold_ns = ONE_PERIOD,
	};
	options->call_graph_may_fall_back = true;
	options->progress = status_progress();
	if (!config_load(&config, &err))
		exit(print_error(&err));
	config_apply(&config, &options->backend, &options->record);
}

void record_arguments_free(struct record_arguments *arguments)
{
	vector_for_each (string, &arguments->strings)
		free(*string);
	vector_free(&arguments->strings);
	vector_free(&arguments->events);
	vector_free(&arguments->pids);
	vector_free(&arguments->tree_roots);
}

static char *keep(struct record_arguments *arguments, char *string)
{
	vector_push(&arguments->strings, string);
	return string;
}

void record_arguments_add_events(struct record_arguments *arguments, const char *list)
{
	char *name = keep(arguments, copy_string(list));
	bool in_terms = false; // As in cpu/event=1,umask=2/, where a comma separates no events.

	for (char *next = name;; next++) {
		bool at_end = !*next;

		in_terms ^= *next == '/';
		if (!at_end && (*next != ',' || in_terms))
			continue;
		*next = '\0';
		if (*name)
			vector_push(&arguments->events, name);
		if (at_end)
			return;
		name = next + 1;
	}
}

static void choose_target(struct record_arguments *arguments, enum target_kind kind, struct argp_state *state)
{
	struct target *target = &arguments->options.record.target;

	if (target->kind != TARGET_COMMAND && (target->kind != kind || kind == TARGET_CGROUP))
		argp_error(state, "give only one of -p, -a and --cgroup");
	target->kind = kind;
}

// As from `-p $(pidof NAME)`.
static bool is_another_pid(const struct record_options *record, const char *word,
			   const struct argp_state *state)
{
	uint64_t pid;

	return record->target.kind == TARGET_PROCESSES && !state->quoted &&
	       parse_number(word, 1, INT32_MAX, &pid);
}

static void check_complete(struct recording_options *options, struct argp_state *state)
{
	struct record_options *record = &options->record;

	if (record->target.kind == TARGET_COMMAND && !options->command)
		argp_error(state, "give a command after --, or attach with -p, -a or --cgroup");
	if (options->user && !options->command)
		argp_error(state, "--user needs a command to run");
	// A process that was running already may be serving users. A request's time needs each of its waits.
	record->may_spare_target = record->wait_threshold_ns == ONE_PERIOD &&
				   record->target.kind != TARGET_COMMAND && !record->requests;
	if (record->wait_threshold_ns == ONE_PERIOD)
		record->wait_threshold_ns = NS_PER_S / record->frequency_hz;
}

static error_t parse_stack_option(int key, char *text, struct argp_state *state)
{
	struct recording_options *options = &((struct record_arguments *)state->input)->options;
	struct record_options *record = &options->record;

	switch (key) {
	case ARGP_KEY_INIT:
		set_defaults(options);
		break;
	case OPTION_BACKEND:
		if (!parse_backend(text, &options->backend))
			option_refuse(state, "--backend", text, config_key_values(CONFIG_BACKEND));
		break;
	case OPTION_USER_DEPTH:
		record->stacks.user_depth = option_number(state, "--user-depth", text, 0, USER_DEPTH_MAX);
		break;
	case OPTION_KERNEL_DEPTH:
		record->stacks.kernel_depth = MIN(
			option_number(state, "--kernel-depth", text, 0, USER_DEPTH_MAX), KERNEL_DEPTH_MAX);
		break;
	case OPTION_ALLOW_STOPS:
		record->allow_stops = true;
		break;
	case OPTION_NATIVE:
		options->read.shows_native = true;
		break;
	case OPTION_NO_RUNTIMES:
		record->stacks.no_runtimes = true;
		break;
	case OPTION_NO_INLINE:
		options->read.no_inline = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp stack_options_argp = {.options = stack_definitions, .parser = parse_stack_option};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct record_arguments *arguments = state->input;
	struct recording_options *options = &arguments->options;
	struct record_options *record = &options->record;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = arguments;
		break;
	case 'p':
		choose_target(arguments, TARGET_PROCESSES, state);
		attach_options_add(arguments, text, state);
		break;
	case 'a':
		choose_target(arguments, TARGET_ALL, state);
		break;
	case OPTION_CGROUP:
		choose_target(arguments, TARGET_CGROUP, state);
		record->target.cgroup = keep(arguments, cgroup_find(text, &err));
		if (!record->target.cgroup)
			exit(print_error(&err));
		break;
	case OPTION_FOR:
		options->duration_ns = option_time(state, "--for", text, NS_PER_S, false);
		break;
	case 'F':
		record->frequency_hz = option_number(state, "-F", text, 1, FREQUENCY_MAX_HZ);
		arguments->has_frequency = true;
		break;
	case OPTION_CALL_GRAPH:
		if (!parse_call_graph(text, &record->stacks))
			option_refuse(state, "--call-graph", text, config_key_values(CONFIG_RECORD_MODE));
		options->call_graph_may_fall_back = false;
		break;
	case 'g':
		break;
	case OPTION_WAIT_THRESHOLD:
		record->wait_threshold_ns = option_time(state, "--wait-threshold", text, NS_PER_S, true);
		break;
	case OPTION_NO_WAKERS:
	case OPTION_WAKERS:
		record->no_wakers = key == OPTION_NO_WAKERS;
		arguments->has_wakers_choice = true;
		break;
	case OPTION_USER:
		options->user = text;
		break;
	case OPTION_BUFFER:
		record->buffer_bytes =
			option_number(state, "--buffer", text, BUFFER_KIB_LEAST, BUFFER_KIB_MOST) << 10;
		break;
	case 'o':
		arguments->output = text;
		break;
	case 'q':
		arguments->quiet = true;
		break;
	case ARGP_KEY_ARG:
		if (is_another_pid(record, text, state)) {
			attach_options_add(arguments, text, state);
			break;
		}
		options->command = &state->argv[state->next - 1];
		state->next = state->argc;
		break;
	case ARGP_KEY_END:
		check_complete(options, state);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_child children[] = {
	{.argp = &stack_options_argp}, {.argp = &children_option_argp}, {0}};
const struct argp record_argp = {.options = definitions, .parser = parse_option, .children = children};
