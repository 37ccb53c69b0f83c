// Reads through a cache of small blocks, and follows V8's several forms of string.
#include "runtimes/v8/heap.h"

#include "base/hash_slot.h"
#include "base/number.h"

// These are the same in every known version.
enum {
	MAP_INSTANCE_TYPE = 12,
	ARRAY_LENGTH = 8,
	FIRST_TYPE_AFTER_STRINGS = 128,
	FIRST_TYPE_OF_JAVASCRIPT = 300, // Or a little below it.
	STRING_LENGTH = 12,
	STRING_FIRST = 16,  // Its characters, or the string that has them or their first part.
	STRING_SECOND = 24, // Their second part, their offset in the other string, or their address.
	STRING_FORM_MASK = 7,
	STRING_IS_ONE_BYTE = 8,
	STRING_IS_UNCACHED = 16, // An external string that does not hold its characters' address.
};

enum string_form { FORM_SEQUENTIAL, FORM_JOINED, FORM_EXTERNAL, FORM_SLICED, FORM_THIN = 5 };

enum {
	STRING_PARTS_MAX = 256,    // Names and paths are joined from a few parts, and sources are flat.
	TABLE_BYTES_MAX = 1 << 20, // The tables of optimized code are smaller than the code.
	UNITS_AT_ONCE = 16384,
};

// The stacks of one batch were all copied before the first is walked, so they share their blocks.
static const struct v8_block *block_at(struct v8_heap *heap, uint64_t address)
{
	struct v8_block *block = &heap->blocks[hash_slot(address, V8_CACHED_BLOCKS)];

	if (block->address != address || block->read_ns <= MAX(heap->stack_ns, heap->forgotten_ns)) {
		block->address = address;
		block->read_ns = monotonic_ns();
		block->is_readable = heap->memory.read(heap->memory.context, address, block->bytes,
						       V8_BLOCK_BYTES) == V8_BLOCK_BYTES;
	}
	return block;
}

void v8_forget_blocks(struct v8_heap *heap)
{
	heap->forgotten_ns = monotonic_ns();
}

bool v8_read(struct v8_heap *heap, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % V8_BLOCK_BYTES,
		       count = MIN(size - done, V8_BLOCK_BYTES - offset);
		const struct v8_block *block = block_at(heap, address + done - offset);

		if (!block->is_readable) {
			memset((uint8_t *)bytes + done, 0, size - done);
			return false;
		}
		memcpy((uint8_t *)bytes + done, block->bytes + offset, count);
		done += count;
	}
	return true;
}

uint64_t v8_word(struct v8_heap *heap, uint64_t address)
{
	size_t offset = address % V8_BLOCK_BYTES;
	uint64_t word = 0;

	if (offset > V8_BLOCK_BYTES - sizeof(word))
		return v8_read(heap, address, &word, sizeof(word)) ? word : 0;
	const struct v8_block *block = block_at(heap, address - offset);

	if (block->is_readable)
		memcpy(&word, block->bytes + offset, sizeof(word));
	return word;
}

uint64_t v8_field(struct v8_heap *heap, v8_object object, uint64_t offset)
{
	return v8_is_object(object) ? v8_word(heap, object - 1 + offset) : 0;
}

uint32_t v8_field32(struct v8_heap *heap, v8_object object, uint64_t offset)
{
	uint32_t field;

	return v8_is_object(object) && v8_read(heap, object - 1 + offset, &field, sizeof(field)) ? field : 0;
}

static uint32_t read_type_of_map(struct v8_heap *heap, v8_object map)
{
	v8_object map_of_maps = v8_field(heap, map, 0);

	// A stale pointer may lead into the middle of anything. Only a map's map has the type of its own map.
	if (!v8_is_object(map_of_maps))
		return V8_NO_TYPE;
	uint16_t type_of_maps = (uint16_t)v8_field32(heap, map_of_maps, MAP_INSTANCE_TYPE);

	if (type_of_maps < FIRST_TYPE_AFTER_STRINGS ||
	    type_of_maps != (uint16_t)v8_field32(heap, v8_field(heap, map_of_maps, 0), MAP_INSTANCE_TYPE))
		return V8_NO_TYPE;
	return (uint16_t)v8_field32(heap, map, MAP_INSTANCE_TYPE);
}

// The maps of V8's internal objects are read-only, and never move.
uint32_t v8_type(struct v8_heap *heap, v8_object object)
{
	v8_object map = v8_field(heap, object, 0);
	struct v8_known_map *known = &heap->maps[hash_slot(map, V8_CACHED_MAPS)];

	if (v8_is_object(map) && known->map == map)
		return known->type;
	uint32_t type = read_type_of_map(heap, map);

	if (type < FIRST_TYPE_OF_JAVASCRIPT)
		*known = (struct v8_known_map){map, type};
	return type;
}

bool v8_has_type(struct v8_heap *heap, v8_object object, enum v8_fact type)
{
	return heap->layout.at[type] && v8_type(heap, object) == heap->layout.at[type];
}

uint32_t v8_array_length(struct v8_heap *heap, v8_object array)
{
	return (uint32_t)v8_integer(v8_field(heap, array, ARRAY_LENGTH));
}

uint64_t v8_element(struct v8_heap *heap, v8_object array, uint64_t index)
{
	return index < v8_array_length(heap, array)
		       ? v8_field(heap, array, V8_ARRAY_HEADER_BYTES + index * V8_WORD)
		       : 0;
}

struct v8_bytes v8_bytes_of(struct v8_heap *heap, v8_object array)
{
	uint64_t start = array - 1 + V8_ARRAY_HEADER_BYTES;

	return (struct v8_bytes){heap, start, start + MIN(v8_array_length(heap, array), TABLE_BYTES_MAX)};
}

uint64_t v8_next_number(struct v8_bytes *in)
{
	uint64_t number = 0;
	uint8_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 64 && in->address < in->end; shift += 7) {
		v8_read(in->heap, in->address++, &byte, 1);
		number |= (uint64_t)(byte & 0x7f) << shift;
	}
	return number;
}

struct string_part {
	v8_object string;
	uint32_t start, count;
};

struct string_visitor {
	void (*visit)(void *context, const uint16_t *units, size_t count);
	void *context;
};

static bool visit_characters(struct v8_heap *heap, uint64_t address, bool is_one_byte,
			     struct string_part part, struct string_visitor visitor)
{
	size_t width = is_one_byte ? 1 : 2;
	uint16_t units[UNITS_AT_ONCE];
	uint8_t bytes[UNITS_AT_ONCE];

	for (uint64_t done = 0; done < part.count; done += UNITS_AT_ONCE) {
		size_t count = MIN(part.count - done, UNITS_AT_ONCE);

		if (heap->memory.read(heap->memory.context, address + (part.start + done) * width,
				      is_one_byte ? (void *)bytes : units, count * width) != count * width)
			return false;
		for (size_t i = 0; is_one_byte && i < count; i++)
			units[i] = bytes[i];
		visitor.visit(visitor.context, units, count);
	}
	return true;
}

bool v8_visit_string(struct v8_heap *heap, v8_object string, uint32_t most,
		     void (*visit)(void *context, const uint16_t *units, size_t count), void *context)
{
	struct string_part pending[STRING_PARTS_MAX + 1] = {
		{string, 0, MIN(v8_field32(heap, string, STRING_LENGTH), most)}};
	struct string_visitor visitor = {visit, context};
	size_t count = 1;

	for (unsigned steps = 0; count && steps < STRING_PARTS_MAX; steps++) {
		struct string_part part = pending[--count];
		uint32_t type = v8_type(heap, part.string), form = type & STRING_FORM_MASK;

		if (type >= FIRST_TYPE_AFTER_STRINGS)
			return false;
		if (!part.count)
			continue;
		if (form == FORM_SEQUENTIAL || (form == FORM_EXTERNAL && !(type & STRING_IS_UNCACHED))) {
			uint64_t address = form == FORM_EXTERNAL ? v8_field(heap, part.string, STRING_SECOND)
								 : part.string - 1 + STRING_FIRST;

			if (!visit_characters(heap, address, type & STRING_IS_ONE_BYTE, part, visitor))
				return false;
			continue;
		}
		v8_object first = v8_field(heap, part.string, STRING_FIRST);
		uint64_t second = v8_field(heap, part.string, STRING_SECOND);

		if (form == FORM_JOINED) {
			uint32_t length = v8_field32(heap, first, STRING_LENGTH),
				 in_first = (uint32_t)MIN(saturating_sub(length, part.start), part.count);

			pending[count++] = (struct string_part){
				second, (uint32_t)saturating_sub(part.start, length), part.count - in_first};
			part.count = in_first;
		} else if (form == FORM_SLICED) {
			part.start += (uint32_t)v8_integer(second);
		} else if (form != FORM_THIN) {
			return false;
		}
		pending[count++] = (struct string_part){first, part.start, part.count};
	}
	return !count;
}

struct utf8_text {
	char *end, *limit;
	uint16_t previous;
};

static void append_units(void *context, const uint16_t *units, size_t count)
{
	enum { SURROGATE_MASK = 0xfc00, LEADING = 0xd800, TRAILING = 0xdc00 };
	struct utf8_text *text = context;

	for (size_t i = 0; i < count && text->limit - text->end > 4; text->previous = units[i++]) {
		uint32_t point = units[i];

		if ((point & SURROGATE_MASK) == LEADING)
			continue;
		if ((point & SURROGATE_MASK) == TRAILING && (text->previous & SURROGATE_MASK) == LEADING)
			point = 0x10000 + ((uint32_t)(text->previous - LEADING) << 10) + point - TRAILING;
		unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*text->end++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
		while (more--)
			*text->end++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	}
}

bool v8_read_string(struct v8_heap *heap, v8_object string, char text[INTERPRETER_TEXT_BYTES])
{
	struct utf8_text out = {.end = text, .limit = text + INTERPRETER_TEXT_BYTES};
	bool is_read = v8_visit_string(heap, string, INTERPRETER_TEXT_BYTES, append_units, &out);

	text[out.end - text] = '\0';
	return is_read;
}
