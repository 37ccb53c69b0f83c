// Follows a call's safepoint to its translation: the recipe by which the deoptimizer would rebuild the
// frames.
#include "runtimes/v8/call_frames.h"

#include "base/number.h"

// From V8's maglev-safepoint-table.h and translation-opcode.h.
enum {
	SAFEPOINT_HEADER_BYTES = 16,
	SAFEPOINT_SPILL_BYTES = 1,
	TRANSLATIONS_INDEX = 0,
	ENTRY_TRANSLATION = 1,
	LAST_INTERPRETED_FRAME = 1,
	LAST_JAVASCRIPT_FRAME = 3,
	OPERANDS_MAX = 6,
};

enum { SAFEPOINTS_MAX = 1 << 16, OPERATIONS_MAX = 1 << 16 };

static uint32_t next_field(struct v8_bytes *in, unsigned size)
{
	uint32_t field = 0;

	v8_read(in->heap, in->address, &field, MIN(size, sizeof(field)));
	in->address += size;
	return field;
}

// The table follows the instructions. A frame of invalidated code returns to the call's exit instead.
static bool find_entry(struct v8_heap *heap, const struct v8_code *code, uint64_t offset, uint32_t *entry)
{
	uint64_t table = code->start + code->size;
	struct v8_bytes in = {.heap = heap, .address = table + heap->layout.at[V8_SAFEPOINT_COUNT]};
	uint32_t count = next_field(&in, sizeof(count)), shape = next_field(&in, sizeof(shape));
	unsigned register_bytes = shape >> 1 & 7, offset_bytes = shape >> 4 & 7, entry_bytes = shape >> 7 & 7;
	bool has_entries = shape & 1;

	in.address = table + SAFEPOINT_HEADER_BYTES;
	for (uint32_t i = 0; has_entries && i < MIN(count, SAFEPOINTS_MAX); i++) {
		uint32_t call = next_field(&in, offset_bytes), entry_plus_one = next_field(&in, entry_bytes),
			 exit_plus_one = next_field(&in, offset_bytes);

		*entry = entry_plus_one - 1;
		if (call == offset || exit_plus_one == offset + 1)
			return entry_plus_one;
		in.address += SAFEPOINT_SPILL_BYTES + register_bytes;
	}
	return false;
}

struct operation {
	unsigned code;
	uint64_t operands[OPERANDS_MAX];
};

// The last opcode repeats operations of an earlier translation. Bytes above it are a short form of that.
static struct operation next_operation(struct v8_bytes *in)
{
	const char *counts = in->heap->layout.operand_counts;
	unsigned repeat = (unsigned)strlen(counts) - 1;
	struct operation operation = {.code = next_field(in, 1)};

	if (operation.code > repeat)
		return (struct operation){repeat, {operation.code - repeat - 1}};
	for (int i = 0; i < counts[operation.code] - '0'; i++)
		operation.operands[i] = v8_next_number(in);
	return operation;
}

size_t v8_functions_at_call(struct v8_heap *heap, const struct v8_code *code, uint64_t offset,
			    v8_object functions[INLINE_DEPTH_MAX])
{
	uint32_t entry;

	if (!heap->layout.operand_counts || !find_entry(heap, code, offset, &entry))
		return 0;
	struct v8_bytes own = v8_bytes_of(heap, v8_element(heap, code->data, TRANSLATIONS_INDEX));

	own.address += v8_entry_field(heap, code, entry, ENTRY_TRANSLATION);
	struct v8_bytes earlier = own;
	// Its operands are how far back the earlier one begins, and the numbers of all frames and of
	// JavaScript's. The lowest bit of those, and of a frame's literal, is a sign.
	struct operation begin = next_operation(&own);
	uint64_t frames_left = begin.operands[2] >> 1, repeats_left = 0;
	size_t count = 0;

	earlier.address -= begin.operands[0];
	next_operation(&earlier);
	for (unsigned i = 0;
	     i < OPERATIONS_MAX && frames_left && own.address <= own.end && count < INLINE_DEPTH_MAX; i++) {
		struct operation repeated = next_operation(&earlier), operation = repeated;

		if (!repeats_left) {
			operation = next_operation(&own);
			if (!heap->layout.operand_counts[operation.code + 1])
				repeats_left = operation.operands[0];
		}
		if (repeats_left) {
			repeats_left--;
			operation = repeated;
		}
		if (operation.code <= LAST_INTERPRETED_FRAME)
			functions[count++] = v8_literal(heap, code, operation.operands[1] >> 1);
		frames_left -= operation.code <= LAST_JAVASCRIPT_FRAME;
	}
	return frames_left ? 0 : count;
}
