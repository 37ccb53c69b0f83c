// Gathers a binary's sources of names, and puts their answers together.
#include "symbols/binary_names.h"

#include "base/cursor.h"
#include "base/number.h"
#include "binary/debug_file.h"
#include "runtimes/runtime.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_index.h"
#include "symbols/elf_symbols.h"
#include "symbols/language_names.h"
#include "symbols/plt.h"
#include "symbols/vdso.h"

struct binary_names {
	struct binary_names_options options;
	struct binary *binary;
	struct binary *debug; // Where the DWARF should be: one of the others, or a debug file.
	struct binary *fetched, *shared, *mini; // These are ours, and may be NULL.

	struct symbol_table code, data;
	struct plt *plt;
	struct function_table *managed; // A language runtime's own table, or NULL.
	struct dwarf_index *dwarf;
	bool has_code, has_data, tried_dwarf;
	struct readable_name stub_name;
	bool has_ada;
	VECTOR(char *) ada_names; // Of the last look-up.
};

// Code from GNAT defines or imports parts of its runtime.
static bool has_gnat_symbols(struct binary *binary)
{
	static const char prefix[] = "\0__gnat_";
	struct section strings = binary_section(binary, ".dynstr");

	if (!strings.bytes)
		strings = binary_section(binary, ".strtab");
	return strings.bytes && memmem(strings.bytes, strings.size, prefix, sizeof(prefix) - 1);
}

static void free_ada_names(struct binary_names *names)
{
	while (names->ada_names.count)
		free(names->ada_names.items[--names->ada_names.count]);
}

struct binary_names *binary_names_new(struct binary *binary, struct binary_names_options options)
{
	struct binary_names *names = NEW(struct binary_names);

	names->options = options;
	names->binary = binary;
	names->plt = plt_new(binary);
	names->has_ada = has_gnat_symbols(binary);
	names->managed = runtimes_open_function_table(binary);
	return names;
}

void binary_names_free(struct binary_names *names)
{
	if (!names)
		return;
	dwarf_index_free(names->dwarf);
	plt_free(names->plt);
	free_ada_names(names);
	vector_free(&names->ada_names);
	symbol_table_free(&names->code);
	symbol_table_free(&names->data);
	binary_free(names->fetched);
	binary_free(names->shared);
	binary_free(names->mini);
	free(names->managed);
	free(names);
}

static struct binary *debug_file(struct binary_names *names)
{
	struct binary *binary = names->binary;

	if (names->debug)
		return names->debug;
	// Asking for a section inflates it, so test for the smallest one that all DWARF has.
	if (!binary_section(binary, ".debug_abbrev").bytes) {
		names->debug = binary_debug_file(binary);
		if (!names->debug)
			names->debug = names->fetched = debuginfod_fetch_debug_file(
				names->options.servers, binary_build_id(binary), binary_path(binary));
	}
	if (!names->debug)
		names->debug = binary;
	return names->debug;
}

static void load_symbols(struct binary_names *names, struct symbol_table *table, enum symbol_use use)
{
	struct binary *debug = debug_file(names);

	if (debug != names->binary && elf_symbols_add(table, debug, SHT_SYMTAB, use))
		return;
	if (!elf_symbols_add(table, names->binary, SHT_SYMTAB, use)) {
		if (!names->mini)
			names->mini = elf_symbols_open_mini_debug(names->binary);
		elf_symbols_add(table, names->mini, SHT_SYMTAB, use);
	}
	elf_symbols_add(table, names->binary, SHT_DYNSYM, use);
}

static struct symbol_table *code_symbols(struct binary_names *names)
{
	if (!names->has_code) {
		names->has_code = true;
		load_symbols(names, &names->code, SYMBOLS_OF_CODE);
		vdso_refine_symbols(&names->code, names->binary);
		symbol_table_clip_labels(&names->code);
	}
	return &names->code;
}

// The file that dwz moved common parts to. Its link is a path, which may be relative, and a build ID.
static struct binary *open_shared_file(struct binary_names *names)
{
	struct section section = binary_section(names->debug, ".gnu_debugaltlink");
	struct cursor link = cursor_over(section.bytes, section.size);
	const char *name = cursor_string(&link), *from = binary_path(names->debug);
	struct build_id id = {.size = MIN(cursor_left(&link), BUILD_ID_MAX)};

	cursor_read(&link, id.bytes, id.size);
	if (!id.size)
		return NULL;
	AUTO_FREE char *path =
		format_string("%.*s%s", name[0] == '/' ? 0 : (int)(basename(from) - from), from, name);
	struct binary *file = binary_open(path, &id, binary_home(names->debug), NULL);
	if (!file)
		file = debug_file_by_build_id(&id, binary_home(names->binary));
	return file ? file : debuginfod_fetch_debug_file(names->options.servers, &id, name);
}

static enum source_language find_in_dwarf(struct binary_names *names, uint64_t address,
					  struct locations *found)
{
	if (!names->tried_dwarf && binary_section(debug_file(names), ".debug_abbrev").bytes) {
		names->shared = open_shared_file(names);
		names->dwarf = dwarf_index_new(names->binary, names->debug, names->shared);
	}
	names->tried_dwarf = true;
	return names->dwarf ? dwarf_index_find(names->dwarf, address, found) : LANGUAGE_OTHER;
}

// An inlined call whose name is in a missing file would show as a nameless frame.
static void drop_nameless_calls(struct locations *found)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < found->count; i++)
		if (found->items[i].function || i == found->count - 1)
			found->items[kept++] = found->items[i];
	found->count = kept;
}

static const char *decode_ada(struct binary_names *names, const char *symbol)
{
	char *name = symbol ? language_name_of_ada(symbol) : NULL;

	if (name)
		vector_push(&names->ada_names, name);
	return name ? name : symbol;
}

void binary_names_find(struct binary_names *names, uint64_t address, struct locations *found)
{
	if (names->managed && names->managed->find_names(names->managed, address, found)) {
		if (names->options.no_inline) {
			found->items[0] = found->items[found->count - 1];
			found->count = 1;
		}
		return;
	}
	found->count = 0;
	free_ada_names(names);
	const char *name = plt_find(names->plt, address, code_symbols(names));
	if (name) {
		snprintf(names->stub_name.text, NAME_BYTES_MAX, "%.*s@plt", NAME_BYTES_MAX - 5,
			 names->has_ada ? decode_ada(names, name) : name);
		locations_add(found, (struct location){.function = names->stub_name.text});
		return;
	}
	enum source_language language =
		names->options.no_inline ? LANGUAGE_OTHER : find_in_dwarf(names, address, found);

	name = symbol_table_find(&names->code, address, NULL);
	if (name && !found->count)
		locations_add(found, (struct location){0});
	// Outside modules, gfortran's symbols are like `MAIN__`, `tally_` and `tally.0`, and only DWARF has
	// the name.
	if (name && (language != LANGUAGE_FORTRAN || !found->items[found->count - 1].function))
		found->items[found->count - 1].function = name;
	drop_nameless_calls(found);
	if (language == LANGUAGE_ADA || (language == LANGUAGE_OTHER && names->has_ada))
		for (uint32_t i = 0; i < found->count; i++)
			found->items[i].function = decode_ada(names, found->items[i].function);
}

const char *binary_names_find_data(struct binary_names *names, uint64_t address, uint64_t *offset)
{
	uint64_t start = address;

	if (!names->has_data)
		load_symbols(names, &names->data, SYMBOLS_OF_DATA);
	names->has_data = true;
	const char *name = symbol_table_find(&names->data, address, &start);
	*offset = address - start;
	return name;
}
