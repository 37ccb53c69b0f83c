// A slow system call and a split of time as JSON.
#include "views/syscall_json.h"

#include "analysis/summary/syscall_text.h"
#include "views/target_json.h"

void states_write_json(struct json *json, const uint64_t state_ns[STATE_COUNT])
{
	static const char *const keys[STATE_COUNT] = {"running_ns", "runnable_ns", "blocked_ns", "lost_ns"};

	for (int state = 0; state < STATE_COUNT; state++)
		json_unsigned(json, keys[state], state_ns[state]);
}

void syscall_write_json(struct json *json, const struct profile *profile, const struct slow_syscall *call)
{
	const struct catalog *catalog = profile->catalog;
	const struct thread *thread = &profile->threads.items[call->thread];

	json_signed(json, "pid", thread->pid);
	json_signed(json, "tid", thread->tid);
	json_string(json, "comm", catalog_text(catalog, call->name));
	json_string(json, "syscall", catalog_text(catalog, call->syscall));
	json_string(json, "args", catalog_text(catalog, call->arguments));
	target_write_json(json, catalog, call->target);
	if (syscall_has_result(call))
		json_signed(json, "result", call->result);
	else
		json_string(json, "result", NULL);
	json_string(json, "error", syscall_error_name(call));
	json_unsigned(json, "duration_ns", call->duration_ns);
	json_bool(json, "began_earlier", call->flags & INTERVAL_BEGAN_EARLIER);
	json_bool(json, "unfinished", call->flags & INTERVAL_UNFINISHED);
	states_write_json(json, call->state_ns);
}
