// Picks the symbols that name code or data, and unpacks MiniDebugInfo.
#include "symbols/elf_symbols.h"

#include <gelf.h>
#include <lzma.h>

#include "base/cursor.h"
#include "base/number.h"

enum {
	MINI_DEBUG_BYTES_MAX = 1 << 28, // It holds only symbols, and a million of them fit.
	VERSION_HIDDEN = 0x8000,
};

struct elf_table {
	Elf *elf;
	Elf_Data *entries;
	size_t strings_section;
	struct cursor versions;
	bool lists_all_functions; // Only then may a symbol without a size be taken to reach the next one.
};

// Whether the symbol is a version kept only for old programs, as `llseek` is beside `lseek`. .dynsym marks
// those as hidden, and .symtab writes them with one `@` instead of two.
static bool is_old_version(const struct elf_table *table, int index, const char *name)
{
	struct cursor versions = table->versions;
	const char *at = strchr(name, '@');

	cursor_seek(&versions, index * sizeof(GElf_Versym));
	return (cursor_u16(&versions) & VERSION_HIDDEN) || (at && at[1] != '@');
}

static enum symbol_rank rank_of(const GElf_Sym *symbol, bool is_old)
{
	if (!symbol->st_size)
		return RANK_LABEL;
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL || is_old)
		return RANK_LOCAL;
	return GELF_ST_BIND(symbol->st_info) == STB_WEAK ? RANK_WEAK : RANK_GLOBAL;
}

// 0 for a symbol that names no code.
static uint64_t code_size(const struct elf_table *table, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return 0;
	if (type != STT_NOTYPE && symbol->st_size)
		return symbol->st_size;
	if (!gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) || symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	if (symbol->st_size)
		return symbol->st_size;
	return table->lists_all_functions ? section.sh_addr + section.sh_size - symbol->st_value : 1;
}

static uint64_t data_size(const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT ? symbol->st_size : 0;
}

static bool has_local_function(Elf_Data *entries)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(entries, i, &symbol) && GELF_ST_BIND(symbol.st_info) == STB_LOCAL; i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			return true;
	return false;
}

static bool find_table(Elf *elf, uint32_t section_type, struct elf_table *table)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != section_type)
			continue;
		*table = (struct elf_table){
			.elf = elf, .entries = elf_getdata(section, NULL), .strings_section = header.sh_link};
		table->lists_all_functions = section_type == SHT_SYMTAB && has_local_function(table->entries);
		return table->entries;
	}
	return false;
}

bool elf_symbols_add(struct symbol_table *table, struct binary *binary, uint32_t section_type,
		     enum symbol_use use)
{
	struct elf_table source;
	GElf_Sym symbol;

	if (!binary || !find_table(binary_elf(binary), section_type, &source))
		return false;
	struct section versions = binary_section(binary, ".gnu.version");
	source.versions = cursor_over(versions.bytes, section_type == SHT_DYNSYM ? versions.size : 0);
	for (int i = 0; gelf_getsym(source.entries, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
			continue;
		uint64_t size = use == SYMBOLS_OF_CODE ? code_size(&source, &symbol) : data_size(&symbol);
		const char *name =
			size ? elf_strptr(source.elf, source.strings_section, symbol.st_name) : NULL;

		// A leading `$` or `.` marks an assembler's own label.
		if (name && *name && *name != '$' && *name != '.')
			symbol_table_add(table, symbol.st_value, size, name,
					 rank_of(&symbol, is_old_version(&source, i, name)));
	}
	return true;
}

struct binary *elf_symbols_open_mini_debug(struct binary *binary)
{
	struct section packed = binary_section(binary, ".gnu_debugdata");
	lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.size};
	AUTO(vector) VECTOR(uint8_t) image = {0};

	if (!packed.bytes)
		return NULL;
	lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_BYTES_MAX, 0);
	while (status == LZMA_OK && stream.total_out < MINI_DEBUG_BYTES_MAX) {
		vector_reserve(&image, stream.total_out + packed.size);
		stream.next_out = image.items + stream.total_out;
		stream.avail_out = image.capacity - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	image.count = stream.total_out;
	lzma_end(&stream);

	AUTO(binary) struct binary *mini = binary_new(binary_path(binary), NULL, binary_home(binary));
	if (status != LZMA_STREAM_END || !binary_load_bytes(mini, image.items, image.count, NULL))
		return NULL;
	return TAKE(mini);
}
