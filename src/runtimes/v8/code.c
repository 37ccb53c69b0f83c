// Searches backwards for a code object's header, and reads its deoptimization data.
#include "runtimes/v8/code.h"

#include "runtimes/v8/arch/machine_code.h"

// From V8's code.h and deoptimization-data.h.
enum {
	INSTRUCTIONS_CODE = 8,
	KIND_MASK = 15,
	KIND_BUILTIN_BEFORE_REGEXP = 1,
	WRAPPER_SHARED = 8,
	WEAK_BIT = 2,
	// The places of other elements of the deoptimization data, from that of the inlinings.
	SHARED_BEFORE_INLININGS = 1,
	ENTRIES_AFTER_INLININGS = 4,
	ENTRY_FIELDS = 3,
};

enum {
	HOLDER_ALIGNMENT = 16,
	HEADER_BYTES_MAX = 128,
	// V8 optimizes at most 60 KiB of bytecode in one function. Baseline code has no limit, but is rarely
	// larger.
	CODE_BYTES_MAX = 1 << 20,
};

static void read_optimized(struct v8_heap *heap, struct v8_code *code)
{
	const uint32_t *at = heap->layout.at;
	v8_object shared =
		v8_element(heap, code->data, at[V8_DEOPT_INLININGS_INDEX] - SHARED_BEFORE_INLININGS);

	if (v8_has_type(heap, shared, V8_TYPE_SHARED_WRAPPER))
		shared = v8_field(heap, shared, WRAPPER_SHARED);
	code->kind = V8_CODE_OPTIMIZED;
	code->shared = shared;
	code->optimization_id = (uint32_t)v8_integer(v8_element(heap, code->data, at[V8_DEOPT_ID_INDEX]));
}

bool v8_read_code(struct v8_heap *heap, v8_object holder, uint64_t address, struct v8_code *code)
{
	const uint32_t *at = heap->layout.at;
	bool is_separate = at[V8_TYPE_INSTRUCTIONS];

	if (is_separate && !v8_has_type(heap, holder, V8_TYPE_INSTRUCTIONS))
		return false;
	v8_object object = is_separate ? v8_field(heap, holder, INSTRUCTIONS_CODE) : holder;

	if (!v8_has_type(heap, object, V8_TYPE_CODE))
		return false;
	uint64_t start =
		is_separate ? v8_field(heap, object, at[V8_CODE_START]) : holder - 1 + at[V8_CODE_START];
	uint32_t size = v8_field32(heap, object, at[V8_CODE_SIZE]),
		 kind = v8_field32(heap, object, at[V8_CODE_FLAGS]) & KIND_MASK;

	if (start - holder > HEADER_BYTES_MAX || address - start >= size)
		return false;
	*code = (struct v8_code){.holder = holder,
				 .start = start,
				 .size = size,
				 .is_maglev = kind == at[V8_KIND_BASELINE] + 1,
				 .data = v8_field(heap, object, at[V8_CODE_DATA]),
				 .positions = v8_field(heap, object, at[V8_CODE_POSITIONS])};
	if (kind > at[V8_KIND_BASELINE])
		read_optimized(heap, code);
	else if (kind == at[V8_KIND_BASELINE])
		code->kind = V8_CODE_BASELINE;
	else if (kind == at[V8_KIND_REGEXP])
		code->kind = V8_CODE_REGEXP;
	else if (kind == at[V8_KIND_REGEXP] - KIND_BUILTIN_BEFORE_REGEXP)
		code->kind = V8_CODE_TRAMPOLINE;
	return true;
}

bool v8_find_code(struct v8_heap *heap, uint64_t address, struct v8_code *code)
{
	enum v8_fact type = heap->layout.at[V8_TYPE_INSTRUCTIONS] ? V8_TYPE_INSTRUCTIONS : V8_TYPE_CODE;
	unsigned address_bits = v8_machine_code(heap->layout.architecture)->address_bits;

	for (uint64_t back = address % HOLDER_ALIGNMENT; back < CODE_BYTES_MAX; back += HOLDER_ALIGNMENT) {
		uint64_t map = v8_word(heap, address - back);

		// That is the faster way to read, but gives 0 for what it cannot.
		if (!map && !v8_read(heap, address - back, &map, sizeof(map)))
			return false;
		// Instructions rarely look like a pointer, whose highest bits are clear.
		if (v8_is_object(map) && !(map >> address_bits) &&
		    v8_has_type(heap, address - back + 1, type))
			return v8_read_code(heap, address - back + 1, address, code);
	}
	return false;
}

v8_object v8_literal(struct v8_heap *heap, const struct v8_code *code, uint64_t index)
{
	v8_object literals = v8_element(heap, code->data, heap->layout.at[V8_DEOPT_LITERALS_INDEX]);

	return v8_element(heap, literals, index) & ~(uint64_t)WEAK_BIT;
}

uint32_t v8_entry_field(struct v8_heap *heap, const struct v8_code *code, uint64_t entry, unsigned field)
{
	uint64_t first = heap->layout.at[V8_DEOPT_INLININGS_INDEX] + ENTRIES_AFTER_INLININGS;

	return (uint32_t)v8_integer(v8_element(heap, code->data, first + entry * ENTRY_FIELDS + field));
}
