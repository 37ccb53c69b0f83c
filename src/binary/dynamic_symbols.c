// Reads .dynsym and the relocations that refer to it.
#include "binary/dynamic_symbols.h"

#include "base/cursor.h"
#include "base/number.h"

static struct cursor read_section(struct binary *binary, const char *name)
{
	struct section section = binary_section(binary, name);

	return cursor_over(section.bytes, section.size);
}

static const char *name_of(struct cursor names, const Elf64_Sym *symbol)
{
	cursor_seek(&names, symbol->st_name);
	const char *name = cursor_string(&names);

	return names.failed || !*name ? NULL : name;
}

const char *binary_import_at(struct binary *binary, uint64_t slot)
{
	static const char *const tables[] = {".rela.plt", ".rela.dyn"};
	struct cursor symbols = read_section(binary, ".dynsym");
	Elf64_Rela relocation;
	Elf64_Sym symbol;

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (struct cursor in = read_section(binary, tables[i]);
		     cursor_left(&in) >= sizeof(relocation);) {
			cursor_read(&in, &relocation, sizeof(relocation));
			if (relocation.r_offset != slot)
				continue;
			cursor_seek(&symbols, ELF64_R_SYM(relocation.r_info) * sizeof(symbol));
			cursor_read(&symbols, &symbol, sizeof(symbol));
			return symbols.failed ? NULL : name_of(read_section(binary, ".dynstr"), &symbol);
		}
	return NULL;
}

uint64_t binary_next_export(struct binary *binary, const char *name, size_t *position)
{
	struct cursor symbols = read_section(binary, ".dynsym"), names = read_section(binary, ".dynstr");
	Elf64_Sym symbol;

	for (cursor_seek(&symbols, *position); cursor_left(&symbols) >= sizeof(symbol);) {
		cursor_read(&symbols, &symbol, sizeof(symbol));
		*position = symbols.position;
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    !strcmp(name_of(names, &symbol) ?: "", name))
			return symbol.st_value;
	}
	return 0;
}
