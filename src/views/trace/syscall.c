// Writes one slow system call, as text or JSON.
#include "analysis/summary/syscall_text.h"
#include "analysis/waits/target_totals.h"
#include "analysis/waits/wait_kinds.h"
#include "base/number.h"
#include "base/text.h"
#include "views/syscall_json.h"
#include "views/trace/trace_output.h"

static bool is_lower_bound(const struct slow_syscall *call)
{
	return call->flags & (INTERVAL_BEGAN_EARLIER | INTERVAL_UNFINISHED);
}

static void print_result(const struct trace_output *output, const struct slow_syscall *call)
{
	AUTO_FREE char *result = syscall_result_text(output->profile->catalog, call);

	if (syscall_error_name(call))
		fprintf(output->out, "%s%s (%s)%s", output->colour.red, result,
			strerrordesc_np(syscall_errno(call)) ?: "interrupted by a signal",
			output->colour.reset);
	else
		fputs(result, output->out);
}

static void print_split(const struct trace_output *output, const struct slow_syscall *call)
{
	const char *separator = "";

	fprintf(output->out, "    %s", output->colour.yellow);
	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		if (state == STATE_LOST && !call->state_ns[state])
			continue;
		fprintf(output->out, "%s%s %s", separator, state_name(state),
			format_duration(call->state_ns[state]).text);
		separator = ", ";
	}
	if (call->target) {
		const struct catalog *catalog = output->profile->catalog;
		AUTO_FREE char *phrase = target_phrase(catalog, &catalog->targets.items[call->target]);

		fputs("; waited for ", output->out);
		text_write_safe(output->out, phrase, NULL);
	}
	fprintf(output->out, "%s%s%s\n", call->flags & INTERVAL_BEGAN_EARLIER ? "; began earlier" : "",
		call->flags & INTERVAL_UNFINISHED ? "; still in progress" : "", output->colour.reset);
}

static void print_syscall(const struct trace_output *output, const struct slow_syscall *call)
{
	const struct profile *profile = output->profile;
	FILE *out = output->out;

	fprintf(out, "%10.3f (%s%s%.3f ms%s): ",
		(double)saturating_sub(call->start_ns, profile->info.start_ns) / NS_PER_MS,
		output->colour.bold, is_lower_bound(call) ? ">= " : "", (double)call->duration_ns / NS_PER_MS,
		output->colour.reset);
	text_write_safe(out, catalog_text(profile->catalog, call->name), NULL);
	fprintf(out, "/%d %s%s%s(", profile->threads.items[call->thread].tid, output->colour.bold,
		catalog_text(profile->catalog, call->syscall), output->colour.reset);
	text_write_safe(out, catalog_text(profile->catalog, call->arguments), NULL);
	fputs(") = ", out);
	print_result(output, call);
	fputc('\n', out);
	print_split(output, call);
	frames_print(out, &output->colour, output->paths, call->stack);
}

static void write_call_json(const struct trace_output *output, const struct slow_syscall *call)
{
	struct json json = {.out = output->out};

	json_object(&json, NULL);
	json_unsigned(&json, "time_ns", call->start_ns);
	syscall_write_json(&json, output->profile, call);
	frames_write_json(&json, output->paths, call->stack);
	json_end_object(&json);
}

void trace_write_syscall(const struct trace_output *output, const struct slow_syscall *call)
{
	if (output->json)
		write_call_json(output, call);
	else
		print_syscall(output, call);
}
