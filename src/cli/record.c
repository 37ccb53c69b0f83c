// dwell record: records a command or running processes into a file.
#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/option_values.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"
#include "cli/terminal.h"
#include "os/procfs.h"
#include "session/archive.h"

static const uint64_t ROTATE_LEAST_NS = 100 * NS_PER_MS;
static const uint64_t STATUS_INTERVAL_NS = 200 * NS_PER_MS;

struct arguments {
	struct record_arguments *shared;
	struct archive_options archive;
};

enum { OPTION_SYSCALLS = 0x100, OPTION_ROTATE, OPTION_KEEP };

static const struct argp_option definitions[] = {
	{"event", 'e', "EVENT[,EVENT...]", 0, "Also sample these events, by perf's names", 11},
	{"count", 'c', "PERIOD", 0, "Sample those once every PERIOD occurrences", 11},
	{"syscalls", OPTION_SYSCALLS, "MS", 0, "Also keep system calls slower than MS milliseconds", 11},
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
	case OPTION_ROTATE:
		arguments->archive.rotate_ns = option_time(state, "--rotate", text, NS_PER_S, false);
		if (arguments->archive.rotate_ns < ROTATE_LEAST_NS)
			argp_error(state, "--rotate takes at least %s",
				   format_duration(ROTATE_LEAST_NS).text);
		break;
	case OPTION_KEEP:
		arguments->archive.keep = option_number(state, "--keep", text, 1, UINT32_MAX);
		break;
	case ARGP_KEY_END:
		if (arguments->archive.keep && !arguments->archive.rotate_ns)
			argp_error(state, "--keep needs --rotate");
		if (record->counter_period && !arguments->shared->events.count)
			argp_error(state, "-c needs an event from -e; -F sets how often time is sampled");
		record->counters = arguments->shared->events.items;
		record->counter_count = arguments->shared->events.count;
		arguments->archive.path = arguments->shared->output ?: "dwell.data";
		if (strcmp(arguments->archive.path, "-") == 0)
			arguments->archive.path = "/dev/stdout";
		arguments->shared->options.takes_standard_output =
			strcmp(arguments->archive.path, "/dev/stdout") == 0;
		if (arguments->archive.rotate_ns && arguments->shared->options.takes_standard_output)
			argp_error(state, "--rotate writes files, so -o must name one");
		if (arguments->archive.rotate_ns && names_folder(arguments->archive.path))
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

static void show_status(const struct profile_info *info, const struct archive *archive)
{
	status_show("dwell: recording for %.1f s: %s stacks, %s%s. Ctrl-C stops.",
		    (double)(info->end_ns - info->start_ns) / NS_PER_S, format_count(info->stacks).text,
		    format_bytes(archive_bytes(archive)).text, info->lost_records ? ", some lost" : "");
}

static bool run(const struct arguments *arguments, struct recording *recording, struct archive *archive,
		const struct profile_info *info, struct error *err)
{
	// A command has the terminal to itself.
	bool shows_status =
		!arguments->shared->quiet && arguments->shared->options.record.target.kind != TARGET_COMMAND;
	enum pump_result result = PUMP_MORE;
	uint64_t next_status_ns = 0;

	while (result == PUMP_MORE) {
		result = recording_step(recording, err);
		if (result == PUMP_MORE && !archive_keep_up(archive, recording_session(recording), err))
			result = PUMP_FAILED;
		if (shows_status && info->end_ns >= next_status_ns) {
			show_status(info, archive);
			next_status_ns = info->end_ns + STATUS_INTERVAL_NS;
		}
	}
	// After a failure, still keep what can be kept, and report the first cause.
	struct error later;
	bool fine = result == PUMP_DONE;
	fine &= recording_finish(recording, fine ? err : &later);
	fine &= archive_close(archive, fine ? err : &later);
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
	for (size_t i = 0; target->kind == TARGET_COMMAND && options->command[i]; i++)
		describe_word(out, i ? " " : "", options->command[i]);
	fclose(out);
	return text;
}

static int record(const struct arguments *arguments)
{
	AUTO(profile) struct profile *head = profile_new(); // Threads and spans go straight to the file.
	AUTO_FREE char *target = describe_target(&arguments->shared->options);
	struct error err;
	int status;

	head->info.command = catalog_string(head->catalog, target);
	AUTO(archive) struct archive *archive = NULL;
	AUTO(recording)
	struct recording *recording = recording_open(&arguments->shared->options, &status, &err);
	if (recording)
		archive = archive_open(&arguments->archive, head->catalog, &head->info, &err);
	if (!archive ||
	    !recording_start(recording, head->catalog, &head->info, archive_sink(archive), &status, &err)) {
		if (archive)
			archive_abandon(archive);
		print_error(&err);
		return status;
	}
	bool recorded = run(arguments, recording, archive, &head->info, &err);
	if (!recorded)
		print_error(&err);
	else if (!arguments->shared->quiet)
		print_record_summary(head,
				     &(struct record_outcome){
					     archive_path(archive), archive_bytes(archive),
					     arguments->archive.rotate_ns ? arguments->archive.path : NULL,
					     session_earlier_losses(recording_session(recording))});
	if (!arguments->shared->quiet && recording_command_runs_on(recording))
		print_message("the recording has ended; waiting for the command, which runs on");
	status = recording_wait(recording);
	return recorded ? status : EXIT_FAILURE;
}

int command_record(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	struct arguments arguments = {.shared = &shared};

	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
	return record(&arguments);
}
