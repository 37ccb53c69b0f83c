// Decodes what describes a code object: its name, its file and its table of lines.
#include <fcntl.h>
#include <limits.h>

#include "runtimes/cpython/cpython.h"

enum { INSTRUCTION_BYTES = 2 };

// Returns how many bytes it took: four at most.
static size_t write_character(char *out, uint32_t character)
{
	static const uint8_t leads[] = {[2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
	size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

	// Python keeps each byte of a file's name that is not UTF-8 as one of these surrogates.
	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		*out = (char)character;
		return 1;
	}
	for (size_t i = size - 1; i; i--, character >>= 6)
		out[i] = (char)(0x80 | (character & 0x3f));
	*out = (char)(leads[size] | character);
	return size;
}

void cpython_decode_string(struct cursor in, uint32_t form, char text[INTERPRETER_TEXT_BYTES])
{
	size_t size = 0;

	while (cursor_left(&in) && size + 4 < INTERPRETER_TEXT_BYTES)
		size += write_character(text + size, form == STRING_UCS_4   ? cursor_u32(&in)
						     : form == STRING_UCS_2 ? cursor_u16(&in)
									    : cursor_u8(&in));
	text[size] = '\0';
}

bool cpython_name_code(const struct code_parts *code, struct code_names *names)
{
	cpython_decode_string(code->parts[PART_NAME], code->forms[PART_NAME], names->function);
	cpython_decode_string(code->parts[PART_FILE], code->forms[PART_FILE], names->file);
	// From 3.13, a frame of this made-up file checks what a class's __init__ returns.
	return strcmp(names->file, "__init__") != 0;
}

// 3.9: pairs of a step in bytes and a step in lines.
static int64_t line_in_lnotab(struct cursor in, int64_t line, uint64_t offset)
{
	for (uint64_t start = 0; cursor_left(&in) && (start += cursor_u8(&in)) <= offset;)
		line += (int8_t)cursor_u8(&in);
	return line;
}

// 3.10: pairs of a length in bytes and a step in lines.
static int64_t line_in_line_table(struct cursor in, int64_t line, uint64_t offset)
{
	for (uint64_t end = 0; cursor_left(&in);) {
		end += cursor_u8(&in);
		int8_t step = (int8_t)cursor_u8(&in);

		line += step == INT8_MIN ? 0 : step;
		if (offset < end)
			return step == INT8_MIN ? 0 : line;
	}
	return 0;
}

// Six bits a byte, the lowest first, and the sign in the lowest of all.
static int64_t read_signed_varint(struct cursor *in)
{
	uint32_t value = 0;

	for (unsigned shift = 0, byte = 0x40; (byte & 0x40) && shift < 32; shift += 6) {
		byte = cursor_u8(in);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

// From 3.11: only an entry's first byte has its top bit set. Its other bits give the entry's form, and how
// many instructions it covers.
static int64_t line_in_location_table(struct cursor in, int64_t line, uint64_t offset)
{
	enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };

	for (uint64_t end = 0; cursor_left(&in);) {
		uint8_t first = cursor_u8(&in), form = first >> 3 & 0xf;

		if (!(first & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += read_signed_varint(&in);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		end += ((first & 7) + UINT64_C(1)) * INSTRUCTION_BYTES;
		if (offset < end)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

uint32_t cpython_find_line(const struct code_parts *code, uint64_t instruction)
{
	struct cursor table = code->parts[PART_LINES];
	// 3.10 counts instructions, and the others bytes.
	int64_t offset = code->dialect > 10 ? (int64_t)instruction
					    : (int64_t)(int32_t)instruction * (code->dialect == 10 ? 2 : 1);
	int64_t line = code->first_line;

	// A frame that has not begun is just before its first instruction.
	if (offset < 0)
		return offset >= -INSTRUCTION_BYTES ? code->first_line : 0;
	line = code->dialect == 9    ? line_in_lnotab(table, line, offset)
	       : code->dialect == 10 ? line_in_line_table(table, line, offset)
				     : line_in_location_table(table, line, offset);
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

static bool is_package(const char *path, size_t folder_size, int root_fd)
{
	AUTO_FREE char *marker = format_string("%.*s/__init__.py", (int)folder_size, path);

	return faccessat(root_fd, marker + (root_fd != AT_FDCWD), F_OK, 0) == 0;
}

// The path from where imports begin, as `shop/cart.py` for the module `shop.cart`.
const char *cpython_shorten_path(const char *path, int root_fd)
{
	const char *installed = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");
	const char *slash = strrchr(path, '/');

	if (installed)
		return installed + strlen("/site-packages/");
	if (*path != '/')
		return path;
	while (slash > path && is_package(path, slash - path, root_fd))
		slash = memrchr(path, '/', slash - path);
	return slash + 1;
}
