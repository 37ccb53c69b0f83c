// Wires a recording to a segmenter, and describes its target.
#include "cli/live_run.h"

#include "cli/messages.h"
#include "os/command_line.h"
#include "os/procfs.h"

// As it could be typed in a shell.
static void describe_word(FILE *out, const char *before, const char *argument)
{
	AUTO_FREE char *shown =
		format_string("%.*s", (int)command_line_public_length(argument, strlen(argument)), argument);
	const char *word = shown;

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

void live_run_free(struct live_run *run)
{
	segmenter_free(run->segmenter);
	recording_free(run->recording);
	profile_free(run->head);
}

bool live_run_open(struct live_run *run, const struct recording_options *options, struct error *err)
{
	AUTO_FREE char *target = describe_target(options);

	run->options = options;
	run->head = profile_new();
	run->head->info.command = catalog_string(run->head->catalog, target);
	run->recording = recording_open(options, &run->status, err);
	return run->recording;
}

bool live_run_start(struct live_run *run, struct segmenter_options options, struct error *err)
{
	options.read = run->options->read;
	options.progress = run->options->progress;
	run->segmenter = segmenter_start(&options, err);
	return run->segmenter && recording_start(run->recording, run->head->catalog, &run->head->info,
						 segmenter_sink(run->segmenter), &run->status, err);
}

static enum pump_result end_round(void *context, struct error *err)
{
	struct live_run *run = context;

	if (!segmenter_update(run->segmenter, recording_session(run->recording), err))
		return PUMP_FAILED;
	return run->hook.run(run->hook.context, err);
}

bool live_run_record(struct live_run *run, struct round_hook hook, struct error *err)
{
	run->hook = hook;
	bool fine = recording_run(run->recording, (struct round_hook){end_round, run}, err);

	segmenter_finish(run->segmenter, recording_session(run->recording));
	return fine;
}

int live_run_wait(struct live_run *run, bool quiet)
{
	if (!quiet && recording_command_runs_on(run->recording))
		print_message("the recording has ended; waiting for the command, which runs on");
	return recording_wait(run->recording);
}
