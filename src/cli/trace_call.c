// Writes one slow system call, as text or JSON.
#include "analysis/call_text.h"
#include "analysis/wait_kinds.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/call_json.h"
#include "cli/trace_output.h"

static bool is_lower_bound(const struct call *call)
{
	return call->flags & (SPAN_BEGAN_EARLIER | SPAN_UNFINISHED);
}

static void print_result(const struct trace_output *output, const struct call *call)
{
	AUTO_FREE char *result = call_result_text(output->profile->catalog, call);

	if (call_error_name(call))
		fprintf(output->out, "%s%s (%s)%s", output->colour.red, result,
			strerrordesc_np(call_errno(call)) ?: "interrupted by a signal", output->colour.reset);
	else
		fputs(result, output->out);
}

static void print_split(const struct trace_output *output, const struct call *call)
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
	fprintf(output->out, "%s%s%s\n", call->flags & SPAN_BEGAN_EARLIER ? "; began earlier" : "",
		call->flags & SPAN_UNFINISHED ? "; still in progress" : "", output->colour.reset);
}

static void print_call(const struct trace_output *output, const struct call *call)
{
	const struct profile *profile = output->profile;
	FILE *out = output->out;

	fprintf(out, "%10.3f (%s%s%.3f ms%s): ",
		(double)excess(call->start_ns, profile->info.start_ns) / NS_PER_MS, output->colour.bold,
		is_lower_bound(call) ? ">= " : "", (double)call->duration_ns / NS_PER_MS,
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

static void write_call_json(const struct trace_output *output, const struct call *call)
{
	struct json json = {.out = output->out};

	json_object(&json, NULL);
	json_unsigned(&json, "time_ns", call->start_ns);
	call_write_json(&json, output->profile, call);
	frames_write_json(&json, output->paths, call->stack);
	json_end_object(&json);
}

void trace_write_call(const struct trace_output *output, const struct call *call)
{
	if (output->json)
		write_call_json(output, call);
	else
		print_call(output, call);
}
