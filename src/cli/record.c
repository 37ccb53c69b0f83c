// dwell record: records a command or running processes into a file.
#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/flight_recording.h"
#include "cli/live_run.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/push_messages.h"
#include "cli/push_options.h"
#include "cli/record_summary.h"
#include "session/file_rotator.h"

static const uint64_t ROTATE_LEAST_NS = 100 * NS_PER_MS;
static const uint64_t PUSH_INTERVAL_NS = 15 * NS_PER_S; // That of Pyroscope's own agents.
static const uint64_t STATUS_INTERVAL_NS = 200 * NS_PER_MS;

struct arguments {
	struct record_arguments *shared;
	struct push_arguments *push;
	struct file_rotator_options rotator; // Its path is NULL where no file is written.
	uint64_t rotate_ns;
	struct flight_recorder_options flight;
	bool has_trigger;
};

enum { OPTION_ROTATE = 0x100, OPTION_KEEP, OPTION_LAST, OPTION_TRIGGER };

static const struct argp_option definitions[] = {
	{"rotate", OPTION_ROTATE, "TIME", 0, "Write a file for each interval, named FILE.DATE-TIME", 12},
	{"keep", OPTION_KEEP, "N", 0, "With --rotate or --last, keep only the newest N finished files", 12},
	{"last", OPTION_LAST, "TIME", 0,
	 "Flight recorder: hold this much in memory, and write FILE.DATE-TIME on a trigger or SIGUSR2", 12},
	{"trigger", OPTION_TRIGGER, "KIND:TIME", 0,
	 "With --last, write when a request, syscall or wait is slower than TIME, as in wait:200ms", 12},
	{0},
};

static bool names_folder(const char *path)
{
	struct stat status;

	return !*basename(path) || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static void check_pushed_alone(const struct arguments *arguments, struct argp_state *state)
{
	const struct record_options *record = &arguments->shared->options.record;

	if (arguments->rotator.keep || record->counter_count || record->syscalls || record->requests)
		argp_error(state, "only wall time is pushed, so --keep, -e, --syscalls and --requests need "
				  "files; add -o");
}

// Of the options that write a series of files.
static void check_series(const struct arguments *arguments, struct argp_state *state)
{
	const char *rotates = arguments->push->url ? "--push" : "--rotate";
	const char *option = arguments->rotate_ns ? rotates : arguments->flight.last_ns ? "--last" : NULL;

	if (arguments->rotate_ns && arguments->flight.last_ns)
		argp_error(state, "%s %s everything and --last only what is slow; give one of them", rotates,
			   arguments->push->url ? "sends" : "writes");
	if (arguments->has_trigger && !arguments->flight.last_ns)
		argp_error(state, "--trigger needs --last, which says how much to keep, as in --last 10s");
	if (arguments->rotator.keep && !option)
		argp_error(state, "--keep needs --rotate or --last");
	if (!arguments->rotator.path) {
		check_pushed_alone(arguments, state);
		return;
	}
	if (option && arguments->shared->options.takes_standard_output)
		argp_error(state, "%s writes files, so -o must name one", option);
	if (option && names_folder(arguments->rotator.path))
		argp_error(state,
			   "%s adds the time to a file's name, so -o must name a file, as in DIR/dwell.data",
			   option);
}

static void choose_output(struct arguments *arguments)
{
	const char *path = arguments->shared->output ?: arguments->push->url ? NULL : "dwell.data";

	if (arguments->push->url && !arguments->rotate_ns)
		arguments->rotate_ns = PUSH_INTERVAL_NS;
	arguments->rotator.rotates = arguments->rotate_ns;
	arguments->rotator.path = path && strcmp(path, "-") == 0 ? "/dev/stdout" : path;
	arguments->shared->options.takes_standard_output =
		path && strcmp(arguments->rotator.path, "/dev/stdout") == 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = arguments->shared;
		state->child_inputs[2] = arguments->push;
		break;
	case OPTION_ROTATE:
		arguments->rotate_ns = option_time(state, "--rotate", text, NS_PER_S, false);
		if (arguments->rotate_ns < ROTATE_LEAST_NS)
			argp_error(state, "--rotate takes at least %s",
				   format_duration(ROTATE_LEAST_NS).text);
		break;
	case OPTION_KEEP:
		arguments->rotator.keep = option_number(state, "--keep", text, 1, UINT32_MAX);
		break;
	case OPTION_LAST:
		arguments->flight.last_ns = option_time(state, "--last", text, NS_PER_S, false);
		break;
	case OPTION_TRIGGER:
		option_trigger(state, text, &arguments->flight.triggers);
		arguments->has_trigger = true;
		break;
	case ARGP_KEY_END:
		choose_output(arguments);
		check_series(arguments, state);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp parser = {
	.options = definitions,
	.parser = parse_option,
	.args_doc = "-- CMD...\n-p PID | -a | --cgroup PATH [-- sleep SECONDS]",
	.doc = "Records where every thread's time goes, running or waiting, into dwell.data.",
	.children =
		(const struct argp_child[]){
			{.argp = &record_argp}, {.argp = &extra_events_argp}, {.argp = &push_argp}, {0}},
};

struct recorder {
	struct live_run run;
	struct file_rotator *rotator;  // NULL if no file is written.
	struct push_messages messages; // Its pusher is NULL without --push.
	uint64_t next_status_ns;       // UINT64_MAX for no status line.
};

static void recorder_free(struct recorder *recorder)
{
	live_run_free(&recorder->run);
	pusher_free(recorder->messages.pusher);
	file_rotator_free(recorder->rotator);
}
DEFINE_AUTO_VALUE(recorder)

static void show_status(struct recorder *recorder)
{
	const struct profile_info *info = &recorder->run.head->info;
	uint64_t bytes = recorder->rotator ? file_rotator_bytes(recorder->rotator)
					   : pusher_status(recorder->messages.pusher).accepted_bytes;

	status_show("dwell: recording for %.1f s: %s stacks, %s%s%s. Ctrl-C stops.",
		    (double)(info->end_ns - info->start_ns) / NS_PER_S, format_count(info->stacks).text,
		    format_bytes(bytes).text, recorder->rotator ? "" : " pushed",
		    info->lost_records ? ", some lost" : "");
	recorder->next_status_ns = info->end_ns + STATUS_INTERVAL_NS;
}

static enum pump_result end_round(void *context, struct error *err)
{
	struct recorder *recorder = context;

	if (recorder->rotator && !file_rotator_check(recorder->rotator, err))
		return PUMP_FAILED;
	if (recorder->messages.pusher)
		push_messages_update(&recorder->messages);
	if (recorder->run.head->info.end_ns >= recorder->next_status_ns)
		show_status(recorder);
	return PUMP_MORE;
}

static bool open_consumers(struct recorder *recorder, const struct arguments *arguments,
			   struct segment_consumer *consumer, struct error *err)
{
	struct profile *head = recorder->run.head;
	struct push_messages *messages = &recorder->messages;

	*messages = (struct push_messages){.server = arguments->push->options.server.name,
					   .quiet = arguments->shared->quiet,
					   .has_files = arguments->rotator.path};
	if (arguments->push->url && !(messages->pusher = pusher_start(&arguments->push->options, err)))
		return false;
	if (arguments->rotator.path) {
		recorder->rotator = file_rotator_open(&arguments->rotator, head->catalog, &head->info, err);
		if (!recorder->rotator)
			return false;
		*consumer = file_rotator_consumer(recorder->rotator);
	}
	if (messages->pusher)
		*consumer = pusher_consumer(messages->pusher, *consumer);
	return true;
}

static bool start(struct recorder *recorder, const struct arguments *arguments, struct error *err)
{
	const struct recording_options *options = &arguments->shared->options;
	struct segmenter_options segments = {.length_ns = arguments->rotate_ns,
					     .are_files = arguments->rotator.path};

	// A command has the terminal to itself.
	if (arguments->shared->quiet || options->record.target.kind == TARGET_COMMAND)
		recorder->next_status_ns = UINT64_MAX;
	if (!live_run_open(&recorder->run, options, err) ||
	    !open_consumers(recorder, arguments, &segments.consumer, err))
		return false;
	if (live_run_start(&recorder->run, segments, err))
		return true;
	if (recorder->rotator)
		file_rotator_abandon(recorder->rotator);
	return false;
}

static void print_files_summary(const struct recorder *recorder, const struct arguments *arguments)
{
	if (!arguments->shared->quiet)
		print_record_summary(
			file_rotator_last_segment(recorder->rotator),
			&(struct record_outcome){
				file_rotator_path(recorder->rotator), file_rotator_bytes(recorder->rotator),
				arguments->rotate_ns ? arguments->rotator.path : NULL,
				session_earlier_losses(recording_session(recorder->run.recording)),
				arguments->shared->options.read.shows_native});
	if (!arguments->rotate_ns)
		warn_if_named_like_export(arguments->rotator.path);
}

static int record(const struct arguments *arguments)
{
	AUTO(recorder) struct recorder recorder = {0};
	struct error err, later;

	if (!start(&recorder, arguments, &err)) {
		print_error(&err);
		return recorder.run.status;
	}
	bool recorded = live_run_record(&recorder.run, (struct round_hook){end_round, &recorder}, &err);

	// After a failure, still keep what can be kept, and report the first cause.
	if (recorder.rotator)
		recorded &= file_rotator_close(recorder.rotator, recorded ? &err : &later);
	status_clear();
	if (!recorded)
		print_error(&err);
	else if (recorder.rotator)
		print_files_summary(&recorder, arguments);
	if (recorder.messages.pusher) {
		pusher_finish(recorder.messages.pusher);
		recorded &= push_messages_finish(&recorder.messages);
	}

	int status = live_run_wait(&recorder.run, arguments->shared->quiet);
	return recorded ? status : EXIT_FAILURE;
}

int command_record(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	AUTO(push_arguments) struct push_arguments push = {.shared = &shared};
	struct arguments arguments = {.shared = &shared, .push = &push};

	command_line_parse_up_to_program(&parser, argc, argv, &arguments);
	if (!arguments.flight.last_ns)
		return record(&arguments);
	arguments.flight.path = arguments.rotator.path;
	arguments.flight.keep = arguments.rotator.keep;
	return record_in_flight(&shared, arguments.flight);
}
