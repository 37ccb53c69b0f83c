// Follows strings, ints and instances' attributes through each version's layout.
#include "runtimes/cpython/objects.h"

#include "base/number.h"

enum {
	WORD = 8,
	TYPE_HAS_INLINE_VALUES = 1 << 2,
	TYPE_HAS_MANAGED_DICT = 1 << 4,
	TYPE_IS_INT = 1 << 24,
	TYPE_IS_STRING = 1 << 28,
	ATTRIBUTES_MAX = 128,
	// The keys of a dict up to 3.10, which no installed header describes.
	OLD_KEYS_SIZE = 8,
	OLD_KEYS_COUNT = 32,
	OLD_KEYS_INDEX = 40,
};

// An instance's attributes. Without `values`, each value follows its key.
struct attributes {
	uint64_t keys, values;
};

uint64_t python_word(const struct python_heap *heap, uint64_t address)
{
	uint64_t word;

	return heap->memory.read(heap->memory.context, address, &word, sizeof(word)) == sizeof(word) ? word
												     : 0;
}

uint8_t python_byte(const struct python_heap *heap, uint64_t address)
{
	return (uint8_t)(python_word(heap, address & -(uint64_t)WORD) >> address % WORD * 8);
}

uint64_t python_reference(const struct python_heap *heap, uint64_t address)
{
	return python_word(heap, address) & ~heap->interpreter->layout.frame.code_tag_mask;
}

uint64_t python_type(const struct python_heap *heap, uint64_t object)
{
	return object ? python_word(heap, object + heap->at[PY_OBJECT_TYPE]) : 0;
}

static uint64_t type_flags(const struct python_heap *heap, uint64_t object)
{
	uint64_t type = python_type(heap, object);

	return type ? python_word(heap, type + heap->at[PY_TYPE_FLAGS]) : 0;
}

// For an object that is known to be a string.
static bool read_string(const struct python_heap *heap, uint64_t object, char text[INTERPRETER_TEXT_BYTES])
{
	const struct part_layout *layout =
		&heap->interpreter->layout.codes[CODE_INTERPRETED].parts[PART_NAME];
	uint64_t header[LAYOUT_BLOCK_WORDS] = {0};
	uint8_t bytes[INTERPRETER_TEXT_BYTES];

	heap->memory.read(heap->memory.context, object, header, MIN(layout->header_bytes, sizeof(header)));
	for (uint32_t i = 0; i < LAYOUT_FORMS; i++) {
		const struct part_form *form = &layout->forms[i];
		size_t size = MIN(walk_field(header, form->length) * form->unit_bytes, layout->most_bytes);

		if (!walk_test(header, &form->applies))
			continue;
		if (heap->memory.read(heap->memory.context, object + form->data, bytes, size) != size)
			return false;
		cpython_decode_string(cursor_over(bytes, size), i, text);
		return true;
	}
	return false;
}

bool python_string(const struct python_heap *heap, uint64_t object, char text[INTERPRETER_TEXT_BYTES])
{
	return (type_flags(heap, object) & TYPE_IS_STRING) && read_string(heap, object, text);
}

// Its first digit follows the word that says how many there are.
uint32_t python_small_int(const struct python_heap *heap, uint64_t object)
{
	return type_flags(heap, object) & TYPE_IS_INT
		       ? (uint32_t)python_word(heap, object + heap->at[PY_BYTES_LENGTH] + WORD)
		       : 0;
}

static struct attributes attributes_in_dict(const struct python_heap *heap, uint64_t dict)
{
	return (struct attributes){python_word(heap, dict + heap->at[PY_DICT_KEYS]),
				   python_word(heap, dict + heap->at[PY_DICT_VALUES])};
}

// From 3.11 an instance has no dict until one is asked for. Its class has the keys, and it has the values.
static struct attributes attributes_of(const struct python_heap *heap, uint64_t object)
{
	uint64_t type = python_type(heap, object), flags = type_flags(heap, object);
	uint64_t minor = heap->interpreter->layout.dialect;

	if (minor < 11 || !(flags & TYPE_HAS_MANAGED_DICT))
		return attributes_in_dict(
			heap, python_word(heap, object + python_word(heap, type + heap->at[PY_TYPE_DICT])));

	uint64_t dict = python_word(heap, object - heap->at[PY_MANAGED_DICT_BEFORE]), values = 0;

	if (minor == 11)
		values = python_word(heap, object - heap->at[PY_MANAGED_DICT_BEFORE] - WORD);
	else if (minor == 12 && (dict & 1))
		values = dict + 1;
	else if (minor > 12 && !dict && (flags & TYPE_HAS_INLINE_VALUES))
		values = object + python_word(heap, type + heap->at[PY_TYPE_BASIC_SIZE]);
	if (!values)
		return attributes_in_dict(heap, dict);
	return (struct attributes){python_word(heap, type + heap->at[PY_TYPE_SHARED_KEYS]), values};
}

// The entries follow a hash index. Each is a key and a value, after a hash unless all the keys are strings.
struct entries {
	uint64_t first_key, count, entry_bytes;
};

static struct entries entries_of(const struct python_heap *heap, uint64_t keys)
{
	const uint32_t *at = heap->at;

	if (heap->interpreter->layout.dialect < 11) {
		uint64_t slots = python_word(heap, keys + OLD_KEYS_SIZE);

		return (struct entries){keys + OLD_KEYS_INDEX + slots * (slots > UINT8_MAX ? 2 : 1) + WORD,
					python_word(heap, keys + OLD_KEYS_COUNT), UINT64_C(3) * WORD};
	}
	uint64_t index_bytes = UINT64_C(1) << python_byte(heap, keys + at[PY_KEYS_INDEX_SIZE]) % 64;
	uint64_t hash_bytes = python_byte(heap, keys + at[PY_KEYS_KIND]) ? 0 : WORD;

	return (struct entries){keys + at[PY_KEYS_INDEX] + index_bytes + hash_bytes,
				python_word(heap, keys + at[PY_KEYS_COUNT]), hash_bytes + UINT64_C(2) * WORD};
}

uint64_t python_attribute(const struct python_heap *heap, uint64_t object, const char *name)
{
	struct attributes attributes = attributes_of(heap, object);
	struct entries entries = entries_of(heap, attributes.keys);
	char text[INTERPRETER_TEXT_BYTES];

	for (uint64_t i = 0; i < MIN(entries.count, ATTRIBUTES_MAX); i++) {
		uint64_t key = entries.first_key + i * entries.entry_bytes;

		if (read_string(heap, python_word(heap, key), text) && strcmp(text, name) == 0)
			return python_word(heap,
					   attributes.values
						   ? attributes.values + heap->at[PY_VALUES_ITEMS] + i * WORD
						   : key + WORD);
	}
	return 0;
}
