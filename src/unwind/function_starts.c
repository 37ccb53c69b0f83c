// A sorted list of the function symbols' ranges.
#include "unwind/function_starts.h"

#include "base/cursor.h"
#include "base/number.h"

static void add_symbols(struct function_starts *starts, struct section table, bool is_32_bit)
{
	for (struct cursor in = cursor_over(table.bytes, table.size); cursor_left(&in);) {
		Elf64_Sym symbol;
		Elf32_Sym narrow;

		if (is_32_bit) {
			cursor_read(&in, &narrow, sizeof(narrow));
			symbol = (Elf64_Sym){.st_info = narrow.st_info,
					     .st_value = narrow.st_value,
					     .st_size = narrow.st_size};
		} else {
			cursor_read(&in, &symbol, sizeof(symbol));
		}
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value && symbol.st_size)
			vector_push(
				&starts->ranges,
				(struct address_range){symbol.st_value, symbol.st_value + symbol.st_size});
	}
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

static int compare_with_range(const void *key, const void *item)
{
	const struct address_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address >= range->end;
}

bool function_starts_find(struct function_starts *starts, struct binary *binary, uint64_t address,
			  struct address_range *range)
{
	if (!starts->is_read) {
		struct section table = binary_section(binary, ".symtab");

		add_symbols(starts, table.size ? table : binary_section(binary, ".dynsym"),
			    architecture_is_32_bit(binary_architecture(binary)));
		vector_sort(&starts->ranges, compare_starts);
		starts->is_read = true;
	}
	if (!starts->ranges.count)
		return false;
	const struct address_range *found = bsearch(&address, starts->ranges.items, starts->ranges.count,
						    sizeof(*found), compare_with_range);

	if (found)
		*range = *found;
	return found;
}

void function_starts_free(struct function_starts *starts)
{
	vector_free(&starts->ranges);
}
