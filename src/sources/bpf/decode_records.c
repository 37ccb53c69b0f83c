// Decodes the records that carry stacks.
#include "sources/bpf/decode_records.h"

#include "base/number.h"
#include "base/text.h"
#include "os/command_line.h"
#include "os/procfs.h"
#include "sources/bpf/arch/unpack.h"
#include "sources/bpf/decode_targets.h"
#include "sources/bpf/interpreter_records.h"

// Pages older than this belong to a record that was dropped.
static const uint64_t GATHERING_LIFE_NS = 100 * NS_PER_MS;

void decoder_free(struct decoder *decoder)
{
	vector_for_each (gathering, &decoder->gatherings) {
		vector_free(&gathering->pieces);
		vector_free(&gathering->bytes);
		vector_free(&gathering->interpreted);
	}
	vector_free(&decoder->gatherings);
	id_map_for_each (entry, &decoder->execs)
		free(entry->pointer);
	id_map_free(&decoder->execs);
	id_map_free(&decoder->last_syscalls);
	thread_tracker_free(&decoder->tracker);
}

static struct gathering *find_gathering(struct decoder *decoder, int32_t tid, uint64_t time_ns)
{
	vector_for_each (gathering, &decoder->gatherings)
		if (gathering->time_ns == time_ns && gathering->tid == tid)
			return gathering;
	return NULL;
}

static struct gathering *begin_gathering(struct decoder *decoder, int32_t tid, uint64_t time_ns)
{
	size_t slot = 0;

	while (slot < decoder->gatherings.count &&
	       decoder->gatherings.items[slot].time_ns + GATHERING_LIFE_NS > time_ns)
		slot++;
	if (slot == decoder->gatherings.count)
		vector_resize(&decoder->gatherings, slot + 1);
	struct gathering *gathering = &decoder->gatherings.items[slot];
	gathering->tid = tid;
	gathering->time_ns = time_ns;
	gathering->pieces.count = gathering->bytes.count = gathering->interpreted.count = 0;
	gathering->suspended_task = (struct task_stack){0};
	return gathering;
}

static void gather(struct decoder *decoder, const struct page_record *page)
{
	struct gathering *gathering = find_gathering(decoder, page->tid, page->time_ns)
					      ?: begin_gathering(decoder, page->tid, page->time_ns);
	struct stack_piece *last =
		gathering->pieces.count ? &gathering->pieces.items[gathering->pieces.count - 1] : NULL;

	if (page->type == RECORD_TASK_STACK) {
		gathering->suspended_task = (struct task_stack){page->address, page->address + page->size};
		return;
	}
	if (last && last->address + last->size == page->address)
		last->size += page->size;
	else
		vector_push(&gathering->pieces,
			    (struct stack_piece){.address = page->address, .size = page->size});
	vector_append(&gathering->bytes, page->bytes, page->size);
}

static void gather_interpreted(struct decoder *decoder, const struct interpreted_record *record)
{
	const struct interpreted_stack *stack = bpf_interpreters_name_stack(decoder->interpreters, record);
	struct gathering *gathering = find_gathering(decoder, record->tid, record->time_ns)
					      ?: begin_gathering(decoder, record->tid, record->time_ns);

	if (stack)
		vector_append(&gathering->interpreted, stack, stack->size);
}

static struct raw_stack stack_without_copy(const struct capture *capture, const void *kernel)
{
	struct raw_stack stack = {
		.kernel = kernel,
		.kernel_count = capture->kernel_count,
		.kernel_only = capture->user == USER_NONEXISTENT,
		.copy_is_cut = capture->user == USER_CUT,
		.cookie = capture->user == USER_DEFERRED ? capture->cookie : 0,
	};

	if (capture->user == USER_COPIED || capture->user == USER_CUT)
		stack.registers = unpack_registers(&capture->registers);
	return stack;
}

// Valid until the next page is gathered.
static struct raw_stack take_stack(struct decoder *decoder, const struct stack_record *record)
{
	struct raw_stack stack = stack_without_copy(&record->capture, record + 1);
	struct gathering *gathering = find_gathering(decoder, record->head.tid, record->head.time_ns);
	bool is_for_wait = record->head.type == RECORD_WAIT || record->head.type == RECORD_WAKE;

	decoder->wait_stacks += is_for_wait;
	if (!gathering)
		return stack;
	const uint8_t *bytes = gathering->bytes.items;
	vector_for_each (piece, &gathering->pieces) {
		piece->bytes = bytes;
		bytes += piece->size;
	}
	stack.pieces = gathering->pieces.items;
	stack.piece_count = (uint32_t)gathering->pieces.count;
	stack.interpreted = gathering->interpreted.count ? (void *)gathering->interpreted.items : NULL;
	stack.suspended_task = gathering->suspended_task;
	gathering->time_ns = 0;
	decoder->wait_bytes += is_for_wait ? gathering->bytes.count + gathering->interpreted.count : 0;
	return stack;
}

static struct syscall_invocation call_in(const struct record_head *head,
					 const struct saved_registers *registers)
{
	struct syscall_invocation call = {.pid = head->pid,
					  .tid = head->tid,
					  .number = registers->syscall,
					  .architecture = native_architecture(SAVED_IS_32_BIT(registers))};

	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		call.arguments[i] = saved_argument(registers, i);
	return call;
}

static struct wait_cause cause_of(const struct record_head *head, const struct capture *capture)
{
	struct syscall_invocation call = call_in(head, &capture->registers);
	bool in_call = capture->user != USER_NONEXISTENT && SAVED_IS_IN_CALL(&capture->registers);

	return in_call ? syscall_wait_cause(&call) : (struct wait_cause){0};
}

static struct wait_part part_of(const struct part *part)
{
	return (struct wait_part){part->start_ns, part->end_ns, part->weight_ns, part->count, part->exact};
}

// Gives the stack to those who hold the cookie. What is left of it is only the cookie.
static void close_cookie(struct decoder *decoder, struct event event, struct raw_stack *stack,
			 uint64_t cookie)
{
	struct raw_stack user = *stack;

	if (!cookie)
		return;
	user.cookie = cookie;
	user.kernel_count = 0;
	event.type = EVENT_USER_STACK;
	event.stack = &user;
	event_emit(decoder->tracker.sink, &event);
	*stack = (struct raw_stack){
		.kernel = stack->kernel, .kernel_count = stack->kernel_count, .cookie = cookie};
}

static bool was_emitted(const struct decoder *decoder, int32_t tid, const struct syscall_entry *entry)
{
	return entry->time_ns && id_map_get(&decoder->last_syscalls, (uint32_t)tid) == entry->time_ns;
}

// `event` ends the call and has its arguments, and the thread's totals were then these.
static void emit_syscall(struct decoder *decoder, struct event event, const struct syscall_invocation *call,
			 const struct syscall_entry *entry, uint64_t runnable_ns, uint64_t blocked_ns)
{
	struct syscall_event *syscall = &event.syscall;

	// At the end, a sweep reports a call as unfinished, and it may yet finish before the programs stop.
	if (was_emitted(decoder, event.tid, entry))
		return;
	id_map_set(&decoder->last_syscalls, (uint32_t)event.tid, entry->time_ns);
	if (recursion_misses_may_join_calls(&decoder->misses, entry->time_ns, event.time_ns)) {
		event_emit(decoder->tracker.sink,
			   &(struct event){.type = EVENT_LOSS, .time_ns = event.time_ns, .loss.records = 1});
		return;
	}
	event.type = EVENT_SYSCALL;
	syscall->name = syscall_name(call->number, call->architecture);
	syscall->duration_ns = event.time_ns - entry->time_ns;
	syscall->began_earlier = entry->number < 0;
	syscall->state_ns[STATE_BLOCKED] =
		MIN(saturating_sub(blocked_ns, entry->blocked_ns), syscall->duration_ns);
	uint64_t awake_ns = syscall->duration_ns - syscall->state_ns[STATE_BLOCKED];
	syscall->state_ns[STATE_RUNNABLE] = MIN(saturating_sub(runnable_ns, entry->runnable_ns), awake_ns);
	syscall->state_ns[STATE_RUNNING] = awake_ns - syscall->state_ns[STATE_RUNNABLE];
	event_emit(decoder->tracker.sink, &event);
}

static struct syscall_invocation call_of(const struct syscall_record *record)
{
	struct syscall_invocation call = call_in(&record->stack.head, &record->stack.capture.registers);

	if (record->entry.number >= 0)
		call.number = record->entry.number;
	for (size_t i = 0; i < SYSCALL_STRINGS; i++)
		call.strings[i] = record->has_string[i] ? record->strings[i] : NULL;
	call.descriptor_inode = record->descriptor_inode;
	call.descriptor_name = record->descriptor_name[0] ? record->descriptor_name : NULL;
	return call;
}

static void forget_exec(struct decoder *decoder, int32_t tid)
{
	free(id_map_find(&decoder->execs, (uint32_t)tid));
	id_map_remove(&decoder->execs, (uint32_t)tid);
}

static void remember_exec(struct decoder *decoder, const struct syscall_record *record)
{
	struct syscall_record *begun = NEW(struct syscall_record);

	*begun = *record;
	forget_exec(decoder, record->stack.head.tid);
	id_map_put(&decoder->execs, (uint32_t)record->stack.head.tid, begun);
}

// Fills in an exec's arguments and stack as they were when it began.
static struct syscall_invocation recall_exec(const struct syscall_record *begun,
					     char arguments[SYSCALL_TEXT_BYTES], struct raw_stack *stack)
{
	struct syscall_invocation call = call_of(begun);

	stack->cookie = begun->stack.capture.cookie;
	syscall_describe(&call, arguments);
	return call;
}

static void decode_exec_done(struct decoder *decoder, const struct exec_record *record)
{
	struct syscall_record *begun = id_map_find(&decoder->execs, (uint32_t)record->head.tid);

	if (!begun || begun->entry.time_ns != record->began_ns)
		return;
	// The kernel makes up such a path where execveat names a descriptor.
	if (!begun->has_string[0] && !starts_with(record->path, "/dev/fd/")) {
		memcpy(begun->strings[0], record->path, sizeof(record->path));
		begun->has_string[0] = true;
	}
	// Only a leader returns from the call. Any other thread ends here, and takes its leader's ID.
	if (record->head.tid == record->head.pid ||
	    record->head.time_ns - record->began_ns < decoder->options->syscall_threshold_ns ||
	    !thread_tracker_admit(&decoder->tracker, &record->head))
		return;

	struct event event = event_for(EVENT_SYSCALL, &record->head);
	struct raw_stack stack = {0};
	char arguments[SYSCALL_TEXT_BYTES];
	struct syscall_invocation call = recall_exec(begun, arguments, &stack);

	event.text = arguments;
	event.stack = &stack;
	emit_syscall(decoder, event, &call, &begun->entry, record->runnable_ns, record->blocked_ns);
}

static void decode_syscall(struct decoder *decoder, const struct syscall_record *record, struct event event)
{
	struct syscall_invocation call = call_of(record);
	const struct syscall_record *begun = id_map_find(&decoder->execs, (uint32_t)call.tid);
	struct raw_stack earlier_stack = {0};
	char arguments[SYSCALL_TEXT_BYTES] = "";

	event.syscall.result = SAVED_RESULT(&record->stack.capture.registers);
	event.text = arguments;
	// After an exec, the registers and the stack are the new program's, and say nothing of the call.
	if (event.syscall.result || !syscall_is_exec(call.number, call.architecture)) {
		syscall_describe(&call, arguments);
	} else {
		event.stack = &earlier_stack;
		if (begun && begun->entry.time_ns == record->entry.time_ns)
			call = recall_exec(begun, arguments, &earlier_stack);
	}
	emit_syscall(decoder, event, &call, &record->entry, record->runnable_ns, record->blocked_ns);
}

static void emit_target(struct decoder *decoder, const struct record_head *head, struct raw_target target)
{
	struct event event = event_for(EVENT_TARGET, head);

	event.target = &target;
	if (target.kind)
		event_emit(decoder->tracker.sink, &event);
}

static void decode_target_record(struct decoder *decoder, const struct target_record *record)
{
	char name[TARGET_NAME_BYTES];

	if (thread_tracker_admit(&decoder->tracker, &record->head))
		emit_target(decoder, &record->head, decode_target(&record->target, name));
}

static void decode_stack_record(struct decoder *decoder, const struct stack_record *record)
{
	const struct record_head *head = &record->head;
	struct raw_stack stack = take_stack(decoder, record);
	struct event event = event_for(EVENT_SAMPLE, head);

	if (head->tid && !thread_tracker_admit(&decoder->tracker, head))
		return;
	event.stack = &stack;
	switch (head->type) {
	case RECORD_SAMPLE:
		event.sample = (struct sample_event){
			.event = (uint32_t)record->sample.counter,
			.period = record->sample.period,
			.running = record->sample.counter == 0,
			.counted = record->sample.counter != 0,
			.running_ns = record->sample.running_ns,
		};
		break;
	case RECORD_WAKE:
		event.type = EVENT_WAKE;
		event.text = record->wake.waker_name;
		event.wake.woken_tid = record->wake.woken_tid;
		break;
	case RECORD_WAIT:
		emit_target(decoder, head, decode_cpu_holder(&record->wait.ahead));
		event.type = EVENT_WAIT;
		event.wait =
			(struct wait_event){part_of(&record->wait.blocked), part_of(&record->wait.runnable),
					    cause_of(head, &record->capture)};
		break;
	default:
		close_cookie(decoder, event, &stack, record->capture.cookie);
		if (head->type == RECORD_SYSCALL)
			decode_syscall(decoder, (const struct syscall_record *)record, event);
		if (head->type == RECORD_EXEC_BEGUN)
			remember_exec(decoder, (const struct syscall_record *)record);
		return;
	}
	event_emit(decoder->tracker.sink, &event);
}

static void decode_command(struct decoder *decoder, const struct command_record *record)
{
	_Static_assert((int)RECORD_COMMAND_BYTES == COMMAND_LINE_BYTES,
		       "BPF and /proc must give the same text");
	AUTO_FREE char *command = command_line_format(record->bytes, record->size, record->is_cut);
	struct event event = event_for(EVENT_COMMAND, &record->head);

	event.text = command;
	if (command && thread_tracker_admit(&decoder->tracker, &record->head))
		event_emit(decoder->tracker.sink, &event);
}

void decode_ring_record(struct decoder *decoder, const void *record)
{
	const struct record_head *head = record;

	if (head->type == RECORD_PAGE || head->type == RECORD_TASK_STACK) {
		gather(decoder, record);
		return;
	}
	if (head->type == RECORD_INTERPRETED) {
		gather_interpreted(decoder, record);
		return;
	}
	if (head->type == RECORD_CODE) {
		bpf_interpreters_take_code(decoder->interpreters, record);
		return;
	}
	decoder->latest_ns = head->time_ns;
	if (head->type == RECORD_DEATH) {
		forget_exec(decoder, head->tid);
		id_map_remove(&decoder->last_syscalls, (uint32_t)head->tid);
	}
	if (head->type == RECORD_BIRTH || head->type == RECORD_DEATH)
		thread_tracker_take(&decoder->tracker, record);
	else if (head->type == RECORD_EXEC_DONE)
		decode_exec_done(decoder, record);
	else if (head->type == RECORD_COMMAND)
		decode_command(decoder, record);
	else if (head->type == RECORD_TARGET)
		decode_target_record(decoder, record);
	else
		decode_stack_record(decoder, record);
}

static void decode_unfinished_syscall(struct decoder *decoder, const struct sleeper_record *record,
				      struct event event)
{
	const struct thread_record *thread = &record->thread;
	struct syscall_invocation call = call_in(&thread->head, &record->capture.registers);
	uint64_t state_ns[MEASURED_STATES];
	char arguments[SYSCALL_TEXT_BYTES];

	if (!thread->call.time_ns ||
	    !syscall_is_wanted(decoder->options, syscall_name(call.number, call.architecture)) ||
	    saturating_sub(thread->head.time_ns, thread->call.time_ns) <
		    MAX(decoder->options->syscall_threshold_ns, 1))
		return;
	memcpy(state_ns, thread->state_ns, sizeof(state_ns));
	state_ns[thread->state] += saturating_sub(event.time_ns, thread->since_ns);
	call.in_progress = true;
	syscall_describe(&call, arguments);
	event.text = arguments;
	event.syscall = (struct syscall_event){.result = RESULT_UNKNOWN, .unfinished = true};
	emit_syscall(decoder, event, &call, &thread->call, state_ns[RUNNABLE], state_ns[BLOCKED]);
}

static void decode_sleepers_target(struct decoder *decoder, const struct sleeper_record *record)
{
	char name[TARGET_NAME_BYTES];
	struct raw_target target = decode_target(&record->target, name);

	// Until a waker comes, only a search can tell who is on the other side.
	if (target.kind == FOR_PIPE || target.kind == FOR_FILE_LOCK) {
		struct syscall_invocation call = call_in(&record->thread.head, &record->capture.registers);
		const struct raw_target *found =
			procfs_targets_find(procfs_sampler_targets(decoder->sampler), &call);

		if (found->kind == target.kind &&
		    (target.kind == FOR_PIPE || !strcmp(found->name, target.name)))
			target = *found;
	}
	emit_target(decoder, &record->thread.head, target);
}

// If the thread runs during the copy, the record of its wait's end comes before this reading, which the
// timeline then discards. A stack for a cookie or a call has no such check, so it has its own.
void decode_sleeper(struct decoder *decoder, const struct sleeper_record *record, bool at_end)
{
	const struct thread_record *thread = &record->thread;
	const struct saved_registers *registers = &record->capture.registers;
	struct raw_stack stack = stack_without_copy(&record->capture, record + 1);
	struct event event = event_for(EVENT_WAIT_STACK, &thread->head);
	bool is_waiting = thread->state == BLOCKED || record->is_starved;

	decode_sleepers_target(decoder, record);
	if (stack.registers.known && is_waiting)
		procfs_sampler_copy_stack(decoder->sampler, event.pid, event.tid, &stack);
	event.time_ns = monotonic_ns();
	event.cpu = -1;
	event.stack = &stack;
	event.wait_stack =
		(struct wait_stack_event){thread->head.time_ns, cause_of(&thread->head, &record->capture)};
	if (is_waiting && !decoder->options->syscalls_only)
		event_emit(decoder->tracker.sink, &event);
	if (!at_end || (!thread->call.time_ns && !record->capture.cookie) ||
	    was_emitted(decoder, event.tid, &thread->call))
		return;

	struct procfs_syscall now;
	if (!procfs_read_syscall(event.pid, event.tid, &now) || now.running || now.sp != registers->sp ||
	    now.ip != registers->ip)
		stack = (struct raw_stack){0};
	stack.kernel_count = 0;
	close_cookie(decoder, event, &stack, record->capture.cookie);
	decode_unfinished_syscall(decoder, record, event);
}
