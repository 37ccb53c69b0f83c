// Locates `pclntab` and `moduledata` without symbols, however the binary was linked.
#include "runtimes/go/module_data.h"

#include <gelf.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/number.h"

// Positions in the runtime's `moduledata`, in words.
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_TABLE_END_1_26 = 41,
	MODULE_WORDS = 42,
};

static bool table_at(struct section section, size_t offset, struct go_table *table, uint64_t *address)
{
	*address = section.address + offset;
	return section.bytes &&
	       go_table_parse(table, cursor_over(section.bytes + offset, section.size - offset));
}

static bool find_table(struct binary *binary, struct go_table *table, uint64_t *address)
{
	if (table_at(binary_section(binary, ".gopclntab"), 0, table, address) ||
	    table_at(binary_section(binary, ".data.rel.ro.gopclntab"), 0, table, address))
		return true;
	if (!binary_section(binary, ".go.buildinfo").bytes)
		return false;
	// A C linker merges the table into this section in position-independent programs.
	struct section merged = binary_section(binary, ".data.rel.ro");
	for (size_t offset = 0; offset < merged.size; offset += sizeof(uint64_t))
		if (table_at(merged, offset, table, address))
			return true;
	return false;
}

// `moduledata` starts with pointers to the table and to its names.
static bool scan_for_module(struct section section, const struct go_table *table, const uint64_t start[2],
			    uint64_t words[MODULE_WORDS])
{
	for (struct cursor in = cursor_over(section.bytes, section.size); cursor_left(&in);) {
		if (go_table_word(table, &in) != start[0])
			continue;
		struct cursor rest = in;
		for (size_t i = MODULE_NAMES; i < MODULE_WORDS; i++)
			words[i] = go_table_word(table, &rest);
		if (!rest.failed && words[MODULE_NAMES] == start[1])
			return true;
	}
	return false;
}

// lld leaves the pointers of a position-independent program 0 in the file, and their values in its
// relocations.
static void relocate(struct binary *binary, struct section section, uint8_t *copy)
{
	struct section relocations = binary_section(binary, ".rela.dyn");
	uint64_t relative =
		binary_architecture(binary) == ARCHITECTURE_ARM64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;

	for (struct cursor in = cursor_over(relocations.bytes, relocations.size);
	     cursor_left(&in) >= sizeof(Elf64_Rela);) {
		uint64_t offset = cursor_u64(&in) - section.address;
		uint64_t info = cursor_u64(&in), addend = cursor_u64(&in);

		if (info == relative && offset < section.size && section.size - offset >= sizeof(addend))
			memcpy(copy + offset, &addend, sizeof(addend));
	}
}

static bool find_module(struct binary *binary, const char *section_name, const struct go_table *table,
			const uint64_t start[2], uint64_t words[MODULE_WORDS])
{
	struct section section = binary_section(binary, section_name);

	if (!section.bytes)
		return false;
	if (scan_for_module(section, table, start, words))
		return true;

	AUTO_FREE uint8_t *copy = memcpy(allocate(section.size + 1, 1), section.bytes, section.size);
	relocate(binary, section, copy);
	section.bytes = copy;
	return scan_for_module(section, table, start, words);
}

bool go_binary_load_table(struct binary *binary, struct go_table *table)
{
	uint64_t start[2], words[MODULE_WORDS];

	if (!find_table(binary, table, &start[0]))
		return false;
	struct section whole = binary_bytes_at_address(binary, start[0]);
	start[1] = start[0] + ((uintptr_t)table->names.bytes - (uintptr_t)whole.bytes);

	bool is_older = find_module(binary, ".noptrdata", table, start, words);
	if (!is_older && !find_module(binary, ".go.module", table, start, words))
		return table->text_address != 0;
	uint64_t function_data =
		words[table->since_1_20 ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18];
	uint64_t table_end = words[MODULE_TABLE_END_1_26];

	table->text_address = words[MODULE_TEXT];
	// From 1.26 the functions' data ends the table. If it does not, a later release has moved the word.
	if (is_older ||
	    (start[0] < function_data && function_data < table_end && table_end - start[0] <= whole.size)) {
		struct section data = binary_bytes_at_address(binary, function_data);

		table->function_data = cursor_over(data.bytes, data.size);
	}
	return table->text_address != 0;
}
