// Turns a decoded kernel record into an event.
#include "perfabi/translate.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/number.h"

static void take_thread(struct cursor *in, struct event *event)
{
	event->pid = (int32_t)cursor_u32(in);
	event->tid = (int32_t)cursor_u32(in);
}

// The kernel can leave the flag set from another listener's record, and the fields are then a device and an
// inode. A true ID has a size that linkers make, from lld's 8 bytes up, and is padded with zeros.
// One of 8 bytes could still be device 8:N, a SCSI disk, but for the inode's generation where the zeros go.
static bool take_build_id(struct cursor *in, struct build_id *build_id)
{
	enum { SHORTEST_BYTES = 8 };
	static const uint8_t zeros[BUILD_ID_MAX];
	struct cursor ahead = *in;
	uint32_t size = cursor_u32(&ahead);
	const uint8_t *bytes = cursor_take(&ahead, BUILD_ID_MAX);

	if (!bytes || size < SHORTEST_BYTES || size > BUILD_ID_MAX ||
	    memcmp(bytes + size, zeros, BUILD_ID_MAX - size) != 0)
		return false;
	build_id->size = size;
	memcpy(build_id->bytes, bytes, size);
	*in = ahead;
	return true;
}

static void take_file_identity(struct cursor *in, uint16_t misc, struct map_event *map)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID && take_build_id(in, &map->build_id))
		return;

	uint32_t major_number = cursor_u32(in), minor_number = cursor_u32(in);

	map->device = makedev(major_number, minor_number);
	map->inode = cursor_u64(in);
	cursor_u64(in); // The inode's generation.
}

static enum translation translate_map(const struct perf_record *record, struct cursor *in,
				      struct event *event)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);

	event->type = EVENT_MAP;
	take_thread(in, event);
	event->map = (struct map_event){.kernel = mode == PERF_RECORD_MISC_KERNEL};
	event->map.start = cursor_u64(in);
	event->map.size = cursor_u64(in);
	event->map.file_offset = cursor_u64(in);
	if (record->type == PERF_RECORD_MMAP2) {
		take_file_identity(in, record->misc, &event->map);

		// Before Linux 3.16 there was no protection here, and perf gives the kernel's own maps none.
		uint32_t protection = cursor_u32(in);

		cursor_u32(in); // The flags.
		executable = executable && (!protection || (protection & PROT_EXEC));
	}
	event->text = cursor_string(in);
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return TRANSLATION_IGNORED;
	return executable ? TRANSLATED : TRANSLATION_IGNORED;
}

static enum translation translate_name(const struct perf_record *record, struct cursor *in,
				       struct event *event)
{
	event->type = record->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
	take_thread(in, event);
	event->text = cursor_string(in);
	return TRANSLATED;
}

static enum translation translate_task(const struct perf_record *record, struct cursor *in,
				       struct event *event)
{
	// perf makes up forks for the threads that it finds at its start, and marks them so.
	bool forked = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
	struct thread_event thread = {.forked = forked, .state = forked ? STATE_RUNNABLE : STATE_BLOCKED};

	event->pid = (int32_t)cursor_u32(in);
	thread.parent_pid = (int32_t)cursor_u32(in);
	event->tid = (int32_t)cursor_u32(in);
	thread.parent_tid = (int32_t)cursor_u32(in);
	event->type = record->type == PERF_RECORD_FORK ? EVENT_THREAD : EVENT_EXIT;
	if (event->type == EVENT_THREAD)
		event->thread = thread;
	return TRANSLATED;
}

static enum translation translate_switch(const struct perf_record *record, struct event *event)
{
	event->type = EVENT_SWITCH;
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		event->to.state = STATE_RUNNING;
	else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		event->to.state = STATE_RUNNABLE;
	else
		event->to.state = STATE_BLOCKED;
	return event->tid > 0 ? TRANSLATED : TRANSLATION_IGNORED;
}

static enum translation translate_loss(const struct perf_record *record, struct cursor *in,
				       struct event *event)
{
	if (record->type == PERF_RECORD_LOST)
		cursor_u64(in); // The event's ID.
	event->type = EVENT_LOSS;
	event->pid = event->tid = 0;
	event->loss = (struct loss_event){.records = cursor_u64(in)};
	return TRANSLATED;
}

static enum translation translate(const struct perf_record *record, struct cursor *in,
				  struct sample_stack *stack, struct event *event)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		sample_stack_read(record, stack);
		event->type = EVENT_SAMPLE;
		event->sample = (struct sample_event){.period = record->period};
		event->stack = &stack->raw;
		return TRANSLATED;
	case RECORD_CALLCHAIN_DEFERRED:
		event->type = EVENT_USER_STACK;
		event->stack = &stack->raw;
		return sample_stack_read_deferred(record, stack) ? TRANSLATED : TRANSLATION_UNKNOWN;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return translate_map(record, in, event);
	case PERF_RECORD_COMM:
		return translate_name(record, in, event);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return translate_task(record, in, event);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return translate_switch(record, event);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return translate_loss(record, in, event);
	case PERF_RECORD_THROTTLE:
		event->type = EVENT_NOTE;
		event->text =
			"the kernel throttled sampling, so some time has fewer samples; lower the frequency";
		return TRANSLATED;
	default:
		return record->type && record->type < RECORD_CALLCHAIN_DEFERRED ? TRANSLATION_IGNORED
										: TRANSLATION_UNKNOWN;
	}
}

enum translation perf_record_translate(const struct perf_record *record, struct sample_stack *stack,
				       struct event *event)
{
	struct cursor in = record->body;

	*event = (struct event){
		.pid = record->pid, .tid = record->tid, .cpu = record->cpu, .time_ns = record->time_ns};

	enum translation result = translate(record, &in, stack, event);

	return in.failed ? TRANSLATION_MALFORMED : result;
}
