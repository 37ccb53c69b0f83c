// A slow system call and a split of time as JSON.
#include "cli/call_json.h"

#include "analysis/call_text.h"

void states_write_json(struct json *json, const uint64_t state_ns[STATE_COUNT])
{
	static const char *const keys[STATE_COUNT] = {"running_ns", "runnable_ns", "blocked_ns", "lost_ns"};

	for (int state = 0; state < STATE_COUNT; state++)
		json_unsigned(json, keys[state], state_ns[state]);
}

void call_write_json(struct json *json, const struct profile *profile, const struct call *call)
{
	const struct catalog *catalog = profile->catalog;
	const struct thread *thread = &profile->threads.items[call->thread];

	json_signed(json, "pid", thread->pid);
	json_signed(json, "tid", thread->tid);
	json_string(json, "comm", catalog_text(catalog, call->name));
	json_string(json, "syscall", catalog_text(catalog, call->syscall));
	json_string(json, "args", catalog_text(catalog, call->arguments));
	if (call_has_result(call))
		json_signed(json, "result", call->result);
	else
		json_string(json, "result", NULL);
	json_string(json, "error", call_error_name(call));
	json_unsigned(json, "duration_ns", call->duration_ns);
	json_bool(json, "began_earlier", call->flags & SPAN_BEGAN_EARLIER);
	json_bool(json, "unfinished", call->flags & SPAN_UNFINISHED);
	states_write_json(json, call->state_ns);
}
