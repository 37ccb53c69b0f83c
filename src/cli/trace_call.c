// Writes one slow system call, as text or JSON.
#include <inttypes.h>

#include "analysis/wait_kinds.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/trace_output.h"

enum {
	ERRNO_MAX = 4095,
	FIRST_RESTART_ERRNO = 512,
};

static bool has_result(const struct call *call)
{
	return !(call->flags & SPAN_UNFINISHED) && call->result != RESULT_UNKNOWN;
}

int trace_call_errno(const struct call *call)
{
	return has_result(call) && call->result < 0 && call->result >= -ERRNO_MAX ? (int)-call->result : 0;
}

// NULL for 0, and for a number without a name.
static const char *errno_name(int number)
{
	// The program never sees these: the kernel restarts the call, or turns them into EINTR.
	static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
					       "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
	unsigned restart = number - FIRST_RESTART_ERRNO;

	return restart < COUNT_OF(restarts) ? restarts[restart] : number ? strerrorname_np(number) : NULL;
}

static bool is_lower_bound(const struct call *call)
{
	return call->flags & (SPAN_BEGAN_EARLIER | SPAN_UNFINISHED);
}

static void print_result(const struct trace_output *output, const struct call *call)
{
	const char *syscall = catalog_text(output->profile->catalog, call->syscall);
	int number = trace_call_errno(call);

	if (!has_result(call))
		fputs("?", output->out);
	else if (errno_name(number))
		fprintf(output->out, "%s-1 %s (%s)%s", output->colour.red, errno_name(number),
			strerrordesc_np(number) ?: "interrupted by a signal", output->colour.reset);
	else if (starts_with(syscall, "mmap") || !strcmp(syscall, "mremap") || !strcmp(syscall, "brk"))
		fprintf(output->out, "%#" PRIx64, call->result);
	else
		fprintf(output->out, "%" PRId64, call->result);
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
	static const char *const state_keys[STATE_COUNT] = {"running_ns", "runnable_ns", "blocked_ns",
							    "lost_ns"};
	const struct catalog *catalog = output->profile->catalog;
	const struct thread *thread = &output->profile->threads.items[call->thread];
	struct json json = {.out = output->out};

	json_object(&json, NULL);
	json_unsigned(&json, "time_ns", call->start_ns);
	json_signed(&json, "pid", thread->pid);
	json_signed(&json, "tid", thread->tid);
	json_string(&json, "comm", catalog_text(catalog, call->name));
	json_string(&json, "syscall", catalog_text(catalog, call->syscall));
	json_string(&json, "args", catalog_text(catalog, call->arguments));
	if (has_result(call))
		json_signed(&json, "result", call->result);
	else
		json_string(&json, "result", NULL);
	json_string(&json, "error", errno_name(trace_call_errno(call)));
	json_unsigned(&json, "duration_ns", call->duration_ns);
	json_bool(&json, "began_earlier", call->flags & SPAN_BEGAN_EARLIER);
	json_bool(&json, "unfinished", call->flags & SPAN_UNFINISHED);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		json_unsigned(&json, state_keys[state], call->state_ns[state]);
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
