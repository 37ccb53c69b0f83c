// Runs a recording into a flight recorder, passes SIGUSR2 on, and tells of each file.
#include "cli/flight_recording.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/idle_options.h"
#include "cli/live_run.h"
#include "cli/messages.h"
#include "cli/option_values.h"
#include "session/segment_window.h"

struct flight {
	struct live_run run;
	struct flight_recorder *recorder;
	bool quiet;
	uint64_t files;
};

static void flight_free(struct flight *flight)
{
	live_run_free(&flight->run);
	flight_recorder_free(flight->recorder);
}
DEFINE_AUTO_VALUE(flight)

void option_trigger(const struct argp_state *state, const char *text, struct triggers *triggers)
{
	AUTO_FREE char *copy = copy_string(text);

	for (char *list = copy; list;) {
		char *time = strsep(&list, ",");
		const char *name = strsep(&time, ":");
		enum trigger_kind kind = 0;

		while (kind < TRIGGER_KIND_COUNT && strcmp(name, trigger_kind_name(kind)) != 0)
			kind++;
		if (kind == TRIGGER_KIND_COUNT || !time)
			option_refuse(state, "--trigger", text, "request:TIME, syscall:TIME or wait:TIME");
		else
			triggers->slower_than_ns[kind] =
				option_time(state, "--trigger", time, NS_PER_S, false);
	}
}

static void record_what_triggers_need(struct record_options *record, const struct triggers *triggers)
{
	uint64_t syscall_ns = triggers->slower_than_ns[TRIGGER_SYSCALL];

	record->requests |= triggers->slower_than_ns[TRIGGER_REQUEST] != 0;
	if (syscall_ns) {
		record->syscall_threshold_ns =
			record->syscalls ? MIN(record->syscall_threshold_ns, syscall_ns) : syscall_ns;
		record->syscalls = true;
	}
	// The idle rule goes by a wait's stack.
	for (int kind = 0; kind < TRIGGER_KIND_COUNT; kind++)
		if (triggers->slower_than_ns[kind]) {
			record->wait_threshold_ns =
				MIN(record->wait_threshold_ns, triggers->slower_than_ns[kind]);
			record->may_spare_target &= !record->requests && triggers->slower_than_ns[kind] >=
										 SPARING_THRESHOLD_MOST_NS;
		}
}

static void print_news(struct flight *flight)
{
	for (char *text; (text = flight_recorder_take_news(flight->recorder)); free(text)) {
		flight->files++;
		if (!flight->quiet)
			print_message("%s", text);
	}
}

static void pass_on_sigusr2(struct flight *flight)
{
	uint64_t now_ns = monotonic_ns();

	if (!recording_take_sigusr2(flight->run.recording))
		return;
	flight_recorder_ask(flight->recorder, now_ns);
	segmenter_cut_at(flight->run.segmenter, now_ns);
}

static enum pump_result end_round(void *context, struct error *err)
{
	struct flight *flight = context;

	pass_on_sigusr2(flight);
	print_news(flight);
	return flight_recorder_check(flight->recorder, err) ? PUMP_MORE : PUMP_FAILED;
}

static bool run(struct flight *flight, struct error *err)
{
	bool fine = live_run_record(&flight->run, (struct round_hook){end_round, flight}, err);

	pass_on_sigusr2(flight);
	flight_recorder_finish(flight->recorder);
	status_clear();
	print_news(flight);
	return fine && flight_recorder_check(flight->recorder, err);
}

static void print_summary(const struct flight *flight)
{
	struct losses lost = session_earlier_losses(recording_session(flight->run.recording));

	if (lost.records || lost.time_ns)
		print_message("%s and %s records were lost, and a trigger may have been among them; a larger "
			      "--buffer or a lower -F avoids that",
			      format_duration(lost.time_ns).text, format_count(lost.records).text);
	if (flight->files)
		print_message("wrote %s file%s; next: dwell report FILE", format_count(flight->files).text,
			      plural(flight->files));
	else
		print_message("nothing triggered the flight recorder, so it wrote no file");
}

int record_in_flight(struct record_arguments *arguments, struct flight_recorder_options options)
{
	AUTO(arena) struct arena texts = {0};
	AUTO(flight) struct flight flight = {.quiet = arguments->quiet, .run.status = EXIT_FAILURE};
	struct query defaults = {0};
	struct error err;

	idle_options_take_defaults(&defaults, &texts);
	options.triggers.idle = defaults.idle;
	options.triggers.not_idle = defaults.not_idle;
	record_what_triggers_need(&arguments->options.record, &options.triggers);
	arguments->options.takes_sigusr2 = true;
	if (!(flight.recorder = flight_recorder_new(&options, &err)) ||
	    !live_run_open(&flight.run, &arguments->options, &err) ||
	    !live_run_start(
		    &flight.run,
		    (struct segmenter_options){.length_ns = segment_length_for_window(options.last_ns),
					       .consumer = flight_recorder_consumer(flight.recorder)},
		    &err)) {
		print_error(&err);
		return flight.run.status;
	}
	if (!flight.quiet)
		print_message("holding the last %s; to write it now, run: kill -USR2 %d",
			      format_duration(options.last_ns).text, getpid());

	bool recorded = run(&flight, &err);
	if (!recorded)
		print_error(&err);
	else if (!flight.quiet)
		print_summary(&flight);

	int status = live_run_wait(&flight.run, flight.quiet);
	return recorded ? status : EXIT_FAILURE;
}
