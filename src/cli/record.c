// dwell record: records a command or running processes into a file.
#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"
#include "os/procfs.h"
#include "session/file_rotator.h"
#include "session/segmenter.h"

static const uint64_t ROTATE_LEAST_NS = 100 * NS_PER_MS;
static const uint64_t STATUS_INTERVAL_NS = 200 * NS_PER_MS;

struct arguments {
	struct record_arguments *shared;
	struct file_rotator_options rotator;
	uint64_t rotate_ns;
};

enum { OPTION_SYSCALLS = 0x100, OPTION_REQUESTS, OPTION_ROTATE, OPTION_KEEP };

static const struct argp_option definitions[] = {
	{"event", 'e', "EVENT[,EVENT...]", 0, "Also sample these events, by perf's names", 11},
	{"count", 'c', "PERIOD", 0, "Sample those once every PERIOD occurrences", 11},
	{"syscalls", OPTION_SYSCALLS, "MS", 0, "Also keep system calls slower than MS milliseconds", 11},
	{"requests", OPTION_REQUESTS, "FUNCTION", OPTION_ARG_OPTIONAL,
	 "Time each request, for dwell latency: on accepted sockets, or each call of FUNCTION", 11},
	{"rotate", OPTION_ROTATE, "TIME", 0, "Write a file for each interval, named FILE.DATE-TIME", 12},
	{"keep", OPTION_KEEP, "N", 0, "With --rotate, keep only the newest N finished files", 12},
	{0},
};

static bool names_folder(const char *path)
{
	struct stat status;

	return !*basename(path) || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct record_options *record = &arguments->shared->options.record;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments->shared;
		break;
	case 'e':
		record_arguments_add_events(arguments->shared, text);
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
	case OPTION_ROTATE:
		arguments->rotate_ns = option_time(state, "--rotate", text, NS_PER_S, false);
		if (arguments->rotate_ns < ROTATE_LEAST_NS)
			argp_error(state, "--rotate takes at least %s",
				   format_duration(ROTATE_LEAST_NS).text);
		break;
	case OPTION_KEEP:
		arguments->rotator.keep = option_number(state, "--keep", text, 1, UINT32_MAX);
		break;
	case ARGP_KEY_END:
		if (arguments->rotator.keep && !arguments->rotate_ns)
			argp_error(state, "--keep needs --rotate");
		if (record->counter_period && !arguments->shared->events.count)
			argp_error(state, "-c needs an event from -e; -F sets how often time is sampled");
		record->counters = arguments->shared->events.items;
		record->counter_count = arguments->shared->events.count;
		arguments->rotator.rotates = arguments->rotate_ns;
		arguments->rotator.path = arguments->shared->output ?: "dwell.data";
		if (strcmp(arguments->rotator.path, "-") == 0)
			arguments->rotator.path = "/dev/stdout";
		arguments->shared->options.takes_standard_output =
			strcmp(arguments->rotator.path, "/dev/stdout") == 0;
		if (arguments->rotate_ns && arguments->shared->options.takes_standard_output)
			argp_error(state, "--rotate writes files, so -o must name one");
		if (arguments->rotate_ns && names_folder(arguments->rotator.path))
			argp_error(state, "--rotate adds the time to a file's name, so -o must name a file, "
					  "as in DIR/dwell.data");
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
	.children = (const struct argp_child[]){{.argp = &record_argp}, {0}},
};

struct recorder {
	struct profile
		*head; // The session's catalog and info. Threads and intervals go straight to the file.
	struct recording *recording;
	struct file_rotator *rotator;
	struct segmenter *segmenter;
	uint64_t next_status_ns; // UINT64_MAX for no status line.
};

static void recorder_free(struct recorder *recorder)
{
	segmenter_free(recorder->segmenter);
	recording_free(recorder->recording);
	file_rotator_free(recorder->rotator);
	profile_free(recorder->head);
}
DEFINE_AUTO_VALUE(recorder)

static void show_status(struct recorder *recorder)
{
	const struct profile_info *info = &recorder->head->info;

	status_show("dwell: recording for %.1f s: %s stacks, %s%s. Ctrl-C stops.",
		    (double)(info->end_ns - info->start_ns) / NS_PER_S, format_count(info->stacks).text,
		    format_bytes(file_rotator_bytes(recorder->rotator)).text,
		    info->lost_records ? ", some lost" : "");
	recorder->next_status_ns = info->end_ns + STATUS_INTERVAL_NS;
}

static enum pump_result end_round(void *context, struct error *err)
{
	struct recorder *recorder = context;

	if (!segmenter_update(recorder->segmenter, recording_session(recorder->recording), err) ||
	    !file_rotator_check(recorder->rotator, err))
		return PUMP_FAILED;
	if (recorder->head->info.end_ns >= recorder->next_status_ns)
		show_status(recorder);
	return PUMP_MORE;
}

static bool start(struct recorder *recorder, const struct arguments *arguments, int *status,
		  struct error *err)
{
	const struct recording_options *options = &arguments->shared->options;
	struct profile *head = recorder->head;

	// A command has the terminal to itself.
	if (arguments->shared->quiet || options->record.target.kind == TARGET_COMMAND)
		recorder->next_status_ns = UINT64_MAX;
	if (!(recorder->recording = recording_open(options, status, err)) ||
	    !(recorder->rotator = file_rotator_open(&arguments->rotator, head->catalog, &head->info, err)))
		return false;
	recorder->segmenter = segmenter_start(
		&(struct segmenter_options){arguments->rotate_ns, file_rotator_consumer(recorder->rotator),
					    options->read, options->progress},
		err);
	if (recorder->segmenter && recording_start(recorder->recording, head->catalog, &head->info,
						   segmenter_sink(recorder->segmenter), status, err))
		return true;
	file_rotator_abandon(recorder->rotator);
	return false;
}

static bool run(struct recorder *recorder, struct error *err)
{
	bool fine = recording_run(recorder->recording, (struct round_hook){end_round, recorder}, err);
	struct error later;

	// After a failure, still keep what can be kept, and report the first cause.
	segmenter_finish(recorder->segmenter, recording_session(recorder->recording));
	fine &= file_rotator_close(recorder->rotator, fine ? err : &later);
	status_clear();
	return fine;
}

// As it could be typed in a shell.
static void describe_word(FILE *out, const char *before, const char *word)
{
	fputs(before, out);
	if (*word && !strpbrk(word, " \t\n'\"\\$`!#&*;<>?|~()[]{}")) {
		fputs(word, out);
	} else if (strchr(word, '\'') && !strpbrk(word, "\"\\$`!")) {
		fprintf(out, "\"%s\"", word);
	} else {
		fputc('\'', out);
		for (; *word; word++)
			fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
		fputc('\'', out);
	}
}

static void describe_process(FILE *out, const char *prefix, int32_t pid)
{
	struct procfs_stat stat;

	fprintf(out, "%s%d", prefix, pid);
	if (procfs_read_stat(pid, pid, &stat))
		fprintf(out, " (%s)", stat.name);
}

static char *describe_target(const struct recording_options *options)
{
	const struct target *target = &options->record.target;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	if (target->kind == TARGET_ALL)
		fputs("the whole machine", out);
	else if (target->kind == TARGET_CGROUP)
		fprintf(out, "cgroup %s", target->cgroup);
	for (size_t i = 0; target->kind == TARGET_PROCESSES && i < target->pid_count; i++)
		describe_process(out, i ? "," : "process ", target->pids[i]);
	if (target->tree_root_count)
		fputs(" with descendants", out);
	for (size_t i = 0; target->kind == TARGET_COMMAND && options->command[i]; i++)
		describe_word(out, i ? " " : "", options->command[i]);
	fclose(out);
	return text;
}

static int record(const struct arguments *arguments)
{
	AUTO(recorder) struct recorder recorder = {.head = profile_new()};
	AUTO_FREE char *target = describe_target(&arguments->shared->options);
	bool quiet = arguments->shared->quiet;
	struct error err;
	int status;

	recorder.head->info.command = catalog_string(recorder.head->catalog, target);
	if (!start(&recorder, arguments, &status, &err)) {
		print_error(&err);
		return status;
	}
	bool recorded = run(&recorder, &err);
	if (!recorded)
		print_error(&err);
	else if (!quiet)
		print_record_summary(file_rotator_last_segment(recorder.rotator),
				     &(struct record_outcome){
					     file_rotator_path(recorder.rotator),
					     file_rotator_bytes(recorder.rotator),
					     arguments->rotate_ns ? arguments->rotator.path : NULL,
					     session_earlier_losses(recording_session(recorder.recording)),
					     arguments->shared->options.read.shows_native});
	if (recorded && !arguments->rotate_ns)
		warn_if_named_like_export(arguments->rotator.path);
	if (!quiet && recording_command_runs_on(recorder.recording))
		print_message("the recording has ended; waiting for the command, which runs on");
	status = recording_wait(recorder.recording);
	return recorded ? status : EXIT_FAILURE;
}

int command_record(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	struct arguments arguments = {.shared = &shared};

	command_line_parse_up_to_program(&parser, argc, argv, &arguments);
	return record(&arguments);
}
