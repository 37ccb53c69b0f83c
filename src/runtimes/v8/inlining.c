// Decodes TurboFan's source positions, each of which says what it was inlined into.
#include "runtimes/v8/inlining.h"

#include "base/number.h"
#include "runtimes/v8/call_frames.h"

// From V8's deoptimization-data.h and source-position.h.
enum {
	EXITS_AFTER_INLININGS = 1,
	ENTRY_CALL_OFFSET = 2,
	EXIT_BYTES = 4,
	INLINING_BYTES = 16, // The position of the call, then the callee's place among the literals.
	POSITION_INLINING_SHIFT = 31,
	POSITION_INLINING_MASK = 0xffff,
};

// That of the last entry at or before `offset`. Each entry is a step in the code and a signed one in the
// position.
static uint64_t position_at(struct v8_heap *heap, v8_object table, uint64_t offset)
{
	uint64_t position = 0, reached = 0;

	for (struct v8_bytes in = v8_bytes_of(heap, table); in.address < in.end;) {
		reached += v8_next_number(&in) >> heap->layout.at[V8_POSITION_FLAG_BITS];
		if (reached > offset)
			break;
		uint64_t step = v8_next_number(&in);

		position += step >> 1 ^ -(step & 1);
	}
	return position;
}

// When code is invalidated, V8 makes its frames return to exits that follow its body. Each stands for a call.
static uint64_t offset_of_call(struct v8_heap *heap, const struct v8_code *code, uint64_t offset)
{
	uint32_t exits = (uint32_t)v8_integer(v8_element(
		heap, code->data, heap->layout.at[V8_DEOPT_INLININGS_INDEX] + EXITS_AFTER_INLININGS));

	return offset < exits ? offset
			      : v8_entry_field(heap, code, (offset - exits) / EXIT_BYTES, ENTRY_CALL_OFFSET);
}

// Outermost first. Returns how many, or 0 if they make no sense.
static size_t functions_at_position(struct v8_heap *heap, const struct v8_code *code, v8_object inlinings,
				    uint64_t position, v8_object functions[INLINE_DEPTH_MAX])
{
	v8_object *first = functions + INLINE_DEPTH_MAX;

	for (uint64_t number; (number = position >> POSITION_INLINING_SHIFT & POSITION_INLINING_MASK);) {
		if (first == functions + 1 || number * INLINING_BYTES > v8_array_length(heap, inlinings))
			return 0;
		uint64_t inlining = V8_ARRAY_HEADER_BYTES + (number - 1) * INLINING_BYTES;
		int32_t literal = (int32_t)v8_field32(heap, inlinings, inlining + V8_WORD);

		*--first = literal < 0 ? code->shared : v8_literal(heap, code, (uint64_t)literal);
		position = v8_field(heap, inlinings, inlining);
	}
	*--first = code->shared;
	size_t count = (size_t)(functions + INLINE_DEPTH_MAX - first);

	memmove(functions, first, count * sizeof(*first));
	return count;
}

// Both are arrays of bytes, unless the code has died and the collector has reused their memory. Node.js 22
// has a type of array for each.
static bool has_its_tables(struct v8_heap *heap, const struct v8_code *code, v8_object inlinings)
{
	uint32_t type = v8_type(heap, inlinings);

	return type != V8_NO_TYPE && (v8_type(heap, code->positions) == type ||
				      v8_has_type(heap, code->positions, V8_TYPE_TRUSTED_BYTES));
}

struct v8_inlined v8_name_inlined(struct v8_functions *functions, struct v8_heap *heap,
				  const struct v8_code *code, const struct v8_name *outer, uint64_t ip,
				  bool is_caller)
{
	v8_object inlinings = v8_element(heap, code->data, heap->layout.at[V8_DEOPT_INLININGS_INDEX]);
	v8_object active[INLINE_DEPTH_MAX];
	uint64_t offset = ip - code->start;
	size_t count = 0;

	if (!has_its_tables(heap, code, inlinings))
		return (struct v8_inlined){0};
	if (!v8_array_length(heap, inlinings))
		return (struct v8_inlined){.name = outer};
	if (code->is_maglev && is_caller)
		count = v8_functions_at_call(heap, code, offset, active);
	if (!count && !v8_array_length(heap, code->positions))
		return (struct v8_inlined){outer, .is_undescribed = true};
	// Maglev describes every call that can run JavaScript, so this is not one, whatever its position
	// says.
	bool is_undescribed = code->is_maglev && is_caller && !count;

	if (!count) {
		offset = is_caller ? offset_of_call(heap, code, offset) - 1 : offset;
		count = functions_at_position(heap, code, inlinings,
					      position_at(heap, code->positions, offset), active);
	}
	if (!count || active[0] != code->shared)
		return (struct v8_inlined){0};
	for (size_t i = 1; i < count; i++) {
		const struct v8_name *callee = v8_name_function(functions, heap, active[i]);

		if (!callee)
			return (struct v8_inlined){0};
		outer = v8_intern_name(functions, callee->location, outer);
	}
	return (struct v8_inlined){outer, is_undescribed};
}
