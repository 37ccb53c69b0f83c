// Parses CIEs and FDEs.
#include "unwind/cfi_record.h"

#include <dwarf.h>
#include <sys/param.h>

enum {
	FORMAT_MASK = 0x0f,
	RELATION_MASK = 0x70,
	AUGMENTATION_MAX = 16, // The longest in use is "zPLRS".
};

struct record {
	struct cursor body;
	bool is_common;
	uint64_t common_offset;
};

static uint64_t read_number(struct cursor *in, uint8_t format, enum architecture architecture)
{
	switch (format) {
	case DW_EH_PE_absptr:
		return architecture_is_32_bit(architecture) ? cursor_u32(in) : cursor_u64(in);
	case DW_EH_PE_uleb128:
		return cursor_uleb(in);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(in);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_u16(in);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *in, uint8_t encoding)
{
	uint64_t here = section->contents.address + in->position;
	uint64_t value = read_number(in, encoding & FORMAT_MASK, section->architecture);

	if ((encoding & RELATION_MASK) == DW_EH_PE_pcrel)
		value += here;
	else if (encoding & RELATION_MASK)
		cursor_fail(in);
	return architecture_is_32_bit(section->architecture) ? (uint32_t)value : value;
}

static bool read_record(const struct cfi_section *section, uint64_t offset, struct record *record)
{
	struct cursor in = cursor_over(section->contents.bytes, section->contents.size);

	cursor_seek(&in, offset);
	uint64_t length = cursor_u32(&in);
	bool is_wide = length == UINT32_MAX;

	if (is_wide)
		length = cursor_u64(&in);
	if (!length || length > cursor_left(&in))
		return false;
	in.size = in.position + length;
	uint64_t id_position = in.position;
	uint64_t id = is_wide && section->is_debug_frame ? cursor_u64(&in) : cursor_u32(&in);

	record->body = in;
	record->is_common = section->is_debug_frame ? id == (is_wide ? UINT64_MAX : UINT32_MAX) : id == 0;
	record->common_offset = section->is_debug_frame ? id : id_position - id;
	return !in.failed;
}

static bool read_augmentation(const struct cfi_section *section, const char *letters, struct cursor data,
			      struct cfi_function *function)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			function->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'S')
			function->is_signal_frame = true;
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_number(&data, cursor_u8(&data) & FORMAT_MASK, section->architecture);
		// On arm64, B names the key that signs return addresses, and G marks a tagged stack.
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data.failed;
}

static bool read_common(const struct cfi_section *section, uint64_t offset, struct cfi_function *function,
			bool *has_data)
{
	struct record record;

	if (!read_record(section, offset, &record) || !record.is_common)
		return false;
	struct cursor *in = &record.body;
	uint8_t version = cursor_u8(in);
	struct cursor text = *in;

	text = cursor_slice(&text, MIN(cursor_left(in), AUGMENTATION_MAX));
	const char *letters = cursor_string(&text);

	cursor_take(in, text.position);
	if (text.failed || (version != 1 && version != 3 && version != 4))
		return false;
	if (version == 4)
		cursor_take(in, 2); // The sizes of addresses and segments, which the architecture fixes.
	function->code_factor = cursor_uleb(in);
	function->data_factor = cursor_sleb(in);
	function->return_column = version == 1 ? cursor_u8(in) : cursor_uleb(in);
	*has_data = *letters == 'z';
	struct cursor data = cursor_slice(in, *has_data ? cursor_uleb(in) : 0);

	function->common_instructions = *in;
	return read_augmentation(section, letters + *has_data, data, function) && !in->failed;
}

bool cfi_read_function(const struct cfi_section *section, uint64_t offset, struct cfi_function *function,
		       uint64_t *next)
{
	struct record record;
	bool is_whole = read_record(section, offset, &record), has_data;

	*function = (struct cfi_function){0};
	if (next)
		*next = is_whole ? record.body.size : 0;
	if (!is_whole || record.is_common || !read_common(section, record.common_offset, function, &has_data))
		return false;
	struct cursor *in = &record.body;

	function->range.start = cfi_read_pointer(section, in, function->pointer_encoding);
	function->range.end = function->range.start +
			      cfi_read_pointer(section, in, function->pointer_encoding & FORMAT_MASK);
	if (has_data)
		cursor_take(in, cursor_uleb(in));
	function->instructions = *in;
	return !in->failed && function->range.start < function->range.end;
}
