// Goes through a binary's symbols, its debug file's, and its runtime's table.
#include "symbols/function_search.h"

#include <ctype.h>

#include "base/id_map.h"
#include "base/number.h"
#include "binary/debug_file.h"
#include "runtimes/runtime.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"

struct function_search {
	struct binary *binary;
	struct symbol_table symbols;
	struct function_table *managed; // May be NULL.
};

struct function_search *function_search_new(struct binary *binary)
{
	struct function_search *search = NEW(struct function_search);

	search->binary = binary;
	search->managed = runtimes_open_function_table(binary);
	if (!elf_symbols_add(&search->symbols, binary, SHT_SYMTAB, SYMBOLS_OF_CODE)) {
		struct binary *debug = binary_debug_file(binary);

		if (!debug || !elf_symbols_add(&search->symbols, debug, SHT_SYMTAB, SYMBOLS_OF_CODE))
			elf_symbols_add(&search->symbols, binary, SHT_DYNSYM, SYMBOLS_OF_CODE);
	}
	range_index_prepare(&search->symbols.index);
	return search;
}

void function_search_free(struct function_search *search)
{
	if (!search)
		return;
	symbol_table_free(&search->symbols);
	free(search->managed);
	free(search);
}

static bool find_managed(const struct function_search *search, uint64_t address,
			 struct function_extent *found)
{
	struct managed_frame frame;

	if (!search->managed || !search->managed->find_frame(search->managed, address, &frame))
		return false;
	*found = (struct function_extent){frame.function_address, frame.function_end, true};
	return true;
}

bool function_search_by_address(struct function_search *search, uint64_t address,
				struct function_extent *found)
{
	if (find_managed(search, address, found))
		return true;

	const struct indexed_range *range = range_index_find(&search->symbols.index, address);
	if (range)
		*found = (struct function_extent){range->start, range->end, false};
	return range;
}

// The name's last word, which every mangling keeps as it is. Demangling all symbols would take seconds.
static char *last_word(const char *name)
{
	size_t end = strcspn(name, "<("), start = end;

	while (start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
		start--;
	return format_string("%.*s", (int)(end - start), name + start);
}

static bool is_named(const char *symbol, const char *name, const char *word)
{
	struct readable_name readable;

	return strstr(symbol, word) && !strstr(symbol, ".cold") &&
	       (strcmp(symbol, name) == 0 || strcmp(demangle(symbol, &readable), name) == 0);
}

// Functions are aligned to at least this much, so a search in such steps misses none.
enum { MANAGED_ALIGNMENT = 16 };

static void search_managed(const struct function_search *search, const char *name, function_extents *found)
{
	struct section text = binary_section(search->binary, ".text");
	AUTO_FREE struct locations *names = NEW(struct locations);

	for (uint64_t address = text.address; address - text.address < text.size;) {
		struct function_extent function = {0};

		names->count = 0;
		if (find_managed(search, address, &function) &&
		    search->managed->find_names(search->managed, function.start, names) && names->count &&
		    strcmp(names->items[names->count - 1].function ?: "", name) == 0)
			vector_push(found, function);
		address = MAX(function.end, address + MANAGED_ALIGNMENT);
	}
}

void function_search_by_name(struct function_search *search, const char *name, function_extents *found)
{
	AUTO_FREE char *word = last_word(name);
	AUTO(id_map) struct id_map starts = {0};

	if (search->managed)
		search_managed(search, name, found);
	vector_for_each (function, found)
		id_map_set(&starts, function->start, true);
	vector_for_each (range, &search->symbols.index.ranges) {
		if (id_map_get(&starts, range->start) ||
		    !is_named(search->symbols.symbols.items[range->value].name, name, word))
			continue;
		id_map_set(&starts, range->start, true);
		vector_push(found, (struct function_extent){range->start, range->end, false});
	}
}
