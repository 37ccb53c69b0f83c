// Splits a kernel record into its fields, in the order of the kernel's perf_output_sample().
#include "perfabi/record.h"

enum { WORD = sizeof(uint64_t) };

#define TIME_FORMATS (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static size_t bytes_of_words(uint64_t bits)
{
	return WORD * (size_t)__builtin_popcountll(bits);
}

static struct cursor after_header(const struct perf_event_header *header)
{
	struct cursor in = cursor_over(header, header->size);

	cursor_take(&in, sizeof(*header));
	return in;
}

// A record is under 64 KB, so a larger count is corrupt, and must not overflow into a small size.
static struct cursor take_array(struct cursor *in, uint64_t count, size_t item_bytes)
{
	return cursor_slice(in, count > UINT16_MAX ? UINT64_MAX : count * item_bytes);
}

uint64_t perf_record_id(const struct perf_event_attr *any, const struct perf_event_header *header)
{
	struct cursor in = after_header(header);
	uint64_t type = any->sample_type;
	bool fixed_place = type & PERF_SAMPLE_IDENTIFIER;

	if (!fixed_place && !(type & PERF_SAMPLE_ID))
		return 0;
	if (header->type == PERF_RECORD_SAMPLE) {
		uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

		cursor_take(&in, fixed_place ? 0 : bytes_of_words(type & before));
	} else if (any->sample_id_all) {
		size_t after =
			fixed_place ? 0 : bytes_of_words(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));

		cursor_take(&in, cursor_left(&in) - after - WORD);
	} else {
		return 0;
	}
	return cursor_u64(&in);
}

uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_event_header *header)
{
	struct cursor in = after_header(header);
	uint64_t before = PERF_SAMPLE_TID;

	if (header->type == PERF_RECORD_SAMPLE)
		before |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP;
	else
		cursor_take(&in, cursor_left(&in) - attr_sample_id_bytes(attr));
	cursor_take(&in, bytes_of_words(attr->sample_type & before));
	return attr->sample_type & PERF_SAMPLE_TIME ? cursor_u64(&in) : 0;
}

// The fields that samples and sample_id share. Only a sample has an address among them.
static void take_identity(struct cursor *in, uint64_t type, struct perf_record *record)
{
	if (type & PERF_SAMPLE_TID) {
		record->pid = (int32_t)cursor_u32(in);
		record->tid = (int32_t)cursor_u32(in);
	}
	if (type & PERF_SAMPLE_TIME)
		record->time_ns = cursor_u64(in);
	if (type & PERF_SAMPLE_ADDR)
		record->address = cursor_u64(in);
	if (type & PERF_SAMPLE_ID)
		record->id = cursor_u64(in);
	if (type & PERF_SAMPLE_STREAM_ID)
		cursor_take(in, WORD);
	if (type & PERF_SAMPLE_CPU)
		record->cpu = (int32_t)(uint32_t)cursor_u64(in);
}

static struct cursor take_values(struct cursor *in, uint64_t format)
{
	size_t value_bytes = WORD + bytes_of_words(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	size_t time_bytes = bytes_of_words(format & TIME_FORMATS);

	if (!(format & PERF_FORMAT_GROUP))
		return cursor_slice(in, value_bytes + time_bytes);

	uint64_t count = cursor_u64(in);

	cursor_take(in, time_bytes);
	return take_array(in, count, value_bytes);
}

bool perf_record_next_value(struct perf_record *record, struct perf_value *value)
{
	struct cursor *in = &record->values;
	uint64_t format = record->attr->read_format;

	if (!cursor_left(in))
		return false;
	value->count = cursor_u64(in);
	if (!(format & PERF_FORMAT_GROUP))
		cursor_take(in, bytes_of_words(format & TIME_FORMATS));
	value->id = format & PERF_FORMAT_ID ? cursor_u64(in) : record->id;
	cursor_take(in, bytes_of_words(format & PERF_FORMAT_LOST));
	return !in->failed;
}

static void take_chain(struct cursor *in, struct perf_record *record)
{
	struct cursor chain = take_array(in, cursor_u64(in), WORD);

	record->chain = (const uint64_t *)chain.bytes;
	record->chain_count = chain.size / WORD;
}

static struct cursor take_branches(struct cursor *in, uint64_t branch_type)
{
	uint64_t count = cursor_u64(in);

	if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_take(in, WORD);

	struct cursor branches = take_array(in, count, sizeof(struct perf_branch_entry));

	if (branch_type & SAMPLE_BRANCH_COUNTERS)
		take_array(in, count, WORD);
	return branches;
}

static struct cursor take_registers(struct cursor *in, uint64_t mask, uint64_t *abi)
{
	*abi = cursor_u64(in);
	return cursor_slice(in, *abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : bytes_of_words(mask));
}

static void take_stack(struct cursor *in, struct perf_record *record)
{
	struct cursor room = cursor_slice(in, cursor_u64(in));

	if (!room.size)
		return;
	record->stack = cursor_slice(&room, cursor_u64(in));
	record->stack_is_full = !cursor_left(&room);
	if (room.failed)
		cursor_fail(in);
}

// dwell has no use for the fields between the stack and the trace.
static struct cursor take_aux(struct cursor *in, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type, abi;

	cursor_take(in, type & (PERF_SAMPLE_WEIGHT_TYPE) ? WORD : 0);
	cursor_take(in, bytes_of_words(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
	if (type & PERF_SAMPLE_REGS_INTR)
		take_registers(in, attr->sample_regs_intr, &abi);
	cursor_take(in, bytes_of_words(type & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
					       PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)));
	return cursor_slice(in, cursor_u64(in));
}

static void take_sample(struct cursor *in, struct perf_record *record)
{
	const struct perf_event_attr *attr = record->attr;
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_IDENTIFIER)
		record->id = cursor_u64(in);
	if (type & PERF_SAMPLE_IP)
		record->ip = cursor_u64(in);
	take_identity(in, type, record);
	if (type & PERF_SAMPLE_PERIOD)
		record->period = cursor_u64(in);
	else
		record->period = attr->freq || !attr->sample_period ? 1 : attr->sample_period;
	if (type & PERF_SAMPLE_READ)
		record->values = take_values(in, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		take_chain(in, record);
	if (type & PERF_SAMPLE_RAW)
		record->raw = cursor_slice(in, cursor_u32(in));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		record->branches = take_branches(in, attr->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		record->registers = take_registers(in, attr->sample_regs_user, &record->registers_abi);
	if (type & PERF_SAMPLE_STACK_USER)
		take_stack(in, record);
	if (type & PERF_SAMPLE_AUX)
		record->aux = take_aux(in, attr);
}

static void take_body_and_sample_id(struct cursor *in, struct perf_record *record)
{
	uint64_t type = record->attr->sample_id_all ? record->attr->sample_type : 0;

	record->body = cursor_slice(in, cursor_left(in) - attr_sample_id_bytes(record->attr));
	take_identity(in, type & ~(uint64_t)PERF_SAMPLE_ADDR, record);
	if (type & PERF_SAMPLE_IDENTIFIER)
		record->id = cursor_u64(in);
}

bool perf_record_decode(const struct perf_event_attr *attr, const struct perf_event_header *header,
			struct perf_record *record)
{
	struct cursor in = after_header(header);

	*record = (struct perf_record){.attr = attr,
				       .type = header->type,
				       .misc = header->misc,
				       .machine = ARCHITECTURE_NATIVE,
				       .pid = -1,
				       .tid = -1,
				       .cpu = -1};
	if (header->type == PERF_RECORD_SAMPLE)
		take_sample(&in, record);
	else
		take_body_and_sample_id(&in, record);
	return !in.failed;
}
