// Looks up an interpreter's symbols by name.
#include "runtimes/interpreter.h"

static bool search_table(struct section symbols, struct section names, const char *name,
			 struct elf_range *found)
{
	size_t size = strlen(name) + 1;

	for (struct cursor in = cursor_over(symbols.bytes, symbols.size);
	     names.bytes && cursor_left(&in) >= sizeof(Elf64_Sym);) {
		Elf64_Sym symbol;

		cursor_read(&in, &symbol, sizeof(symbol));
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_name + size <= names.size &&
		    memcmp(names.bytes + symbol.st_name, name, size) == 0) {
			*found = (struct elf_range){symbol.st_value, symbol.st_value + symbol.st_size};
			return true;
		}
	}
	return false;
}

bool interpreter_find_symbol(struct binary *binary, const char *name, bool may_be_hidden,
			     struct elf_range *found)
{
	return search_table(binary_section(binary, ".dynsym"), binary_section(binary, ".dynstr"), name,
			    found) ||
	       (may_be_hidden && search_table(binary_section(binary, ".symtab"),
					      binary_section(binary, ".strtab"), name, found));
}
