// Reads .dynsym, its hash table, and the PLT's relocations.
#include "binary/dynamic_symbols.h"

#include <libelf.h>

#include "base/cursor.h"

static struct cursor read_section(struct binary *binary, const char *name)
{
	struct section section = binary_section(binary, name);

	return cursor_over(section.bytes, section.size);
}

static const char *name_of(struct binary *binary, const Elf64_Sym *symbol)
{
	struct cursor names = read_section(binary, ".dynstr");

	cursor_seek(&names, symbol->st_name);
	const char *name = cursor_string(&names);

	return names.failed || !*name ? NULL : name;
}

static bool read_symbol(struct binary *binary, uint64_t index, Elf64_Sym *symbol)
{
	struct cursor symbols = read_section(binary, ".dynsym");

	cursor_seek(&symbols, index * sizeof(*symbol));
	cursor_read(&symbols, symbol, sizeof(*symbol));
	return !symbols.failed;
}

const char *binary_import_at(struct binary *binary, uint64_t slot)
{
	struct cursor in = read_section(binary, ".rela.plt");
	Elf64_Rela relocation;
	Elf64_Sym symbol;

	while (cursor_left(&in) >= sizeof(relocation)) {
		cursor_read(&in, &relocation, sizeof(relocation));
		if (relocation.r_offset == slot)
			return read_symbol(binary, ELF64_R_SYM(relocation.r_info), &symbol)
				       ? name_of(binary, &symbol)
				       : NULL;
	}
	return NULL;
}

// .gnu.hash has a header, a Bloom filter, the first symbol of each bucket, and then each symbol's hash, whose
// lowest bit marks the last of a bucket.
uint64_t binary_next_export(struct binary *binary, const char *name, size_t *position)
{
	enum { HEADER_BYTES = 16 };
	struct cursor table = read_section(binary, ".gnu.hash");
	uint64_t bucket_count = cursor_u32(&table), first_symbol = cursor_u32(&table);
	uint64_t buckets = HEADER_BYTES + cursor_u32(&table) * sizeof(uint64_t);
	uint32_t hash = (uint32_t)elf_gnu_hash(name), listed = 0;
	Elf64_Sym symbol;

	if (!bucket_count)
		return 0;
	cursor_seek(&table, buckets + hash % bucket_count * sizeof(hash));
	uint64_t index = cursor_u32(&table);

	cursor_seek(&table, buckets + (bucket_count + index - first_symbol) * sizeof(hash));
	for (; index && !(listed & 1) && !table.failed; index++) {
		listed = cursor_u32(&table);
		if ((listed | 1) == (hash | 1) && index > *position && read_symbol(binary, index, &symbol) &&
		    ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    !strcmp(name_of(binary, &symbol) ?: "", name)) {
			*position = index;
			return symbol.st_value;
		}
	}
	return 0;
}
