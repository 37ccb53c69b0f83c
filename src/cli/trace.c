// dwell trace: prints slow system calls as they end, with their stacks.
#include <errno.h>
#include <fcntl.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "cli/record_options.h"
#include "os/output.h"
#include "sources/syscall.h"
#include "views/trace/trace_output.h"

struct arguments {
	struct record_arguments *shared;
	bool json, wants_summary, summary_only;
};

enum { OPTION_DURATION = 0x100, OPTION_JSON };

static const struct argp_option definitions[] = {
	{"duration", OPTION_DURATION, "MS", 0,
	 "Show only calls that take at least MS milliseconds (default 0)", 1},
	{"event", 'e', "CALL[,CALL...]", 0, "Show only these system calls", 1},
	{"summary", 's', NULL, 0, "Show only counts, totals and percentiles, for each call and calling path",
	 12},
	{"with-summary", 'S', NULL, 0, "Show each call, and that summary at the end", 12},
	{"json", OPTION_JSON, NULL, 0, "Write a JSON object a line", 12},
	{0},
};

static void select_syscalls(struct arguments *arguments, struct argp_state *state)
{
	struct record_options *record = &arguments->shared->options.record;

	vector_for_each (name, &arguments->shared->events)
		if (syscall_number(*name, ARCHITECTURE_NATIVE) < 0 &&
		    syscall_number(*name, ARCHITECTURE_NATIVE_32_BIT) < 0)
			argp_error(state,
				   "-e takes names of system calls, as in syscalls(2), and '%s' is not one",
				   *name);
	record->syscalls = record->syscalls_only = true;
	record->syscall_names = arguments->shared->events.items;
	record->syscall_name_count = arguments->shared->events.count;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments->shared;
		break;
	case OPTION_DURATION:
		arguments->shared->options.record.syscall_threshold_ns =
			option_time(state, "--duration", text, NS_PER_MS, true);
		break;
	case 'e':
		// As strace has it.
		record_arguments_add_events(arguments->shared,
					    starts_with(text, "trace=") ? text + strlen("trace=") : text);
		break;
	case 's':
	case 'S':
		arguments->wants_summary = true;
		arguments->summary_only = key == 's';
		break;
	case OPTION_JSON:
		arguments->json = true;
		break;
	case ARGP_KEY_END:
		select_syscalls(arguments, state);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp parser = {
	.options = definitions,
	.parser = parse_option,
	.args_doc = "--duration MS -- CMD...\n--duration MS -p PID | -a | --cgroup PATH",
	.doc = "Prints slow system calls as they end, with their stacks, on standard error.",
	.children = (const struct argp_child[]){{.argp = &record_argp}, {0}},
};

struct tracer {
	const struct arguments *arguments;
	struct recording *recording;
	struct profile *profile; // Its calls are those that are still to be written.
	struct trace_output output;
	struct syscall_summary summary;
	uint64_t call_count;
	int write_errno;
};

static void ignore_interval(void *context, const struct interval *interval)
{
	(void)context, (void)interval;
}

static int compare_ends(const void *left, const void *right)
{
	const struct slow_syscall *a = left, *b = right;

	return COMPARE(a->start_ns + a->duration_ns, b->start_ns + b->duration_ns)
		       ?: COMPARE(a->thread, b->thread);
}

static bool flush_output(struct tracer *tracer)
{
	if (!tracer->write_errno && (fflush(tracer->output.out) != 0 || ferror(tracer->output.out)))
		tracer->write_errno = errno ?: EIO;
	return !tracer->write_errno;
}

// False once the output has failed.
static bool write_new_syscalls(struct tracer *tracer)
{
	struct profile *profile = tracer->profile;

	vector_sort(&profile->syscalls, compare_ends);
	vector_for_each (call, &profile->syscalls) {
		session_name_stack(recording_session(tracer->recording), call->stack);
		status_clear();
		if (tracer->arguments->wants_summary)
			syscall_summary_add(&tracer->summary, tracer->output.paths, call);
		if (tracer->arguments->summary_only)
			continue;
		trace_write_syscall(&tracer->output, call);
		// Whole, so that the command's own output cannot land in the middle of a line.
		if (!flush_output(tracer))
			return false;
	}
	tracer->call_count += TAKE_AS(profile->syscalls.count, 0);
	return true;
}

static enum pump_result end_round(void *context, struct error *err)
{
	struct tracer *tracer = context;
	struct held_binaries held = session_binaries(recording_session(tracer->recording));

	(void)err;
	if (held_binaries_are_many(held))
		held_binaries_name_now(held, &tracer->arguments->shared->options.read);
	return write_new_syscalls(tracer) ? PUMP_MORE : PUMP_DONE;
}

static bool run(struct tracer *tracer, struct error *err)
{
	bool fine = recording_run(tracer->recording, (struct round_hook){end_round, tracer}, err);

	session_name_all(recording_session(tracer->recording));
	status_clear();
	if (!tracer->write_errno && write_new_syscalls(tracer) && tracer->arguments->wants_summary) {
		fputs(tracer->output.json || tracer->arguments->summary_only ? "" : "\n", tracer->output.out);
		trace_summary_write(&tracer->summary, &tracer->output);
	}
	// A reader that has seen enough, such as head, is no failure.
	if (flush_output(tracer) || tracer->write_errno == EPIPE || !fine)
		return fine;
	return fail(err, "writing %s: %s", tracer->arguments->shared->output ?: "standard error",
		    strerror(tracer->write_errno));
}

static void print_no_syscalls(const struct arguments *arguments)
{
	uint64_t threshold_ns = arguments->shared->options.record.syscall_threshold_ns;
	const char *which = arguments->shared->events.count ? " that -e names" : "";

	if (threshold_ns)
		print_message("no system call%s took %s or more", which, format_duration(threshold_ns).text);
	else
		print_message("no system call%s was seen", which);
	vector_for_each (name, &arguments->shared->events)
		if (strcmp(*name, "open") == 0)
			print_message("glibc's open() makes the call openat; try -e openat");
		else if (ARCHITECTURE_NATIVE == ARCHITECTURE_ARM64 &&
			 syscall_number(*name, ARCHITECTURE_ARM64) < 0)
			print_message("on arm64 only 32-bit programs have the call %s; trace without -e to "
				      "see what takes its place, such as ppoll, pselect6 or epoll_pwait",
				      *name);
}

static void print_notes(const struct tracer *tracer)
{
	const struct profile *profile = tracer->profile;

	if (!tracer->call_count && !tracer->write_errno && !tracer->output.json)
		print_no_syscalls(tracer->arguments);
	vector_for_each (note, &profile->info.notes)
		print_message("%s", catalog_text(profile->catalog, *note));
	if (profile->info.lost_records)
		print_message("%s records were lost, so calls may be missing; raise --duration or --buffer",
			      format_count(profile->info.lost_records).text);
	if (recording_command_runs_on(tracer->recording))
		print_message("tracing has ended; waiting for the command, which runs on");
}

static FILE *open_output(const char *path, struct error *err)
{
	if (path && strcmp(path, "-") != 0)
		return output_create(path, err);

	// A stream of its own, as stderr writes every character by itself.
	int fd = fcntl(path ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (!out)
		error_set_errno(err, "opening standard %s", path ? "output" : "error");
	return out;
}

static int trace(const struct arguments *arguments)
{
	AUTO(profile) struct profile *profile = profile_new();
	AUTO(paths)
	struct paths *paths = paths_new(profile->catalog, arguments->shared->options.read.no_inline);
	struct profile_sink sink = profile_sink(profile);
	struct error err;
	int status;

	paths->shows_native = arguments->shared->options.read.shows_native;
	AUTO(recording)
	struct recording *recording = recording_open(&arguments->shared->options, &status, &err);
	AUTO_FILE FILE *out = recording ? open_output(arguments->shared->output, &err) : NULL;

	sink.interval = ignore_interval;
	if (!out || !recording_start(recording, profile->catalog, &profile->info, sink, &status, &err)) {
		print_error(&err);
		return status;
	}

	struct tracer tracer = {.arguments = arguments,
				.recording = recording,
				.profile = profile,
				.output = {out, terminal_palette(out), arguments->json, profile, paths}};
	bool traced = run(&tracer, &err);

	syscall_summary_free(&tracer.summary);
	if (!traced)
		print_error(&err);
	else if (!arguments->shared->quiet)
		print_notes(&tracer);
	status = recording_wait(recording);
	return traced ? status : EXIT_FAILURE;
}

int command_trace(int argc, char **argv)
{
	AUTO(record_arguments) struct record_arguments shared = {0};
	struct arguments arguments = {.shared = &shared};

	command_line_parse_up_to_program(&parser, argc, argv, &arguments);
	return trace(&arguments);
}
