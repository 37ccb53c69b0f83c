// Follows a stub to its GOT slot, and the slot to its relocation, so no linker's layout is assumed.
#include "symbols/plt.h"

#include <gelf.h>

#include "base/id_map.h"
#include "base/number.h"
#include "symbols/arch/stubs.h"

static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

struct relocation {
	const char *symbol; // NULL where the function at `resolver` picks the target.
	uint64_t resolver;
};

struct plt {
	struct binary *binary;
	struct section sections[COUNT_OF(section_names)];
	bool has_relocations;
	VECTOR(struct relocation) relocations;
	struct id_map by_slot, by_index; // To positions in `relocations`, from 1.
};

struct plt *plt_new(struct binary *binary)
{
	struct plt *plt = NEW(struct plt);

	plt->binary = binary;
	for (size_t i = 0; i < COUNT_OF(section_names) && binary_architecture(binary) <= ARCHITECTURE_ARM64;
	     i++)
		plt->sections[i] = binary_section(binary, section_names[i]);
	return plt;
}

void plt_free(struct plt *plt)
{
	if (!plt)
		return;
	vector_free(&plt->relocations);
	id_map_free(&plt->by_slot);
	id_map_free(&plt->by_index);
	free(plt);
}

static bool read_relocation(struct plt *plt, Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	struct section slot = binary_bytes_at_address(plt->binary, plain.r_offset);
	struct cursor addend = cursor_over(slot.bytes, slot.size);
	*out = (GElf_Rela){plain.r_offset, plain.r_info, cursor_u32(&addend)};
	return true;
}

static const char *symbol_name(Elf *elf, size_t table_index, size_t index)
{
	Elf_Scn *table = elf_getscn(elf, table_index);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!index || !gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void load_section(struct plt *plt, Elf_Data *data, const GElf_Shdr *header, bool is_indexed)
{
	GElf_Rela entry;

	for (int i = 0; data && read_relocation(plt, data, i, &entry); i++) {
		const char *symbol =
			symbol_name(binary_elf(plt->binary), header->sh_link, GELF_R_SYM(entry.r_info));

		// Most relocations are of data, and have an addend that is no function's.
		if (!symbol && !is_indexed &&
		    !stub_is_chosen_at_start(GELF_R_TYPE(entry.r_info), binary_architecture(plt->binary)))
			continue;
		vector_push(&plt->relocations, (struct relocation){symbol, entry.r_addend});
		id_map_set(&plt->by_slot, entry.r_offset, plt->relocations.count);
		if (is_indexed)
			id_map_set(&plt->by_index, i, plt->relocations.count);
	}
}

static void load_relocations(struct plt *plt)
{
	Elf *elf = binary_elf(plt->binary);
	uint64_t indexed = binary_section(plt->binary, ".rela.plt").address |
			   binary_section(plt->binary, ".rel.plt").address;
	GElf_Shdr header;

	plt->has_relocations = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    (header.sh_flags & SHF_ALLOC))
			load_section(plt, elf_getdata(section, NULL), &header, header.sh_addr == indexed);
}

// 32-bit stubs count from `.got.plt`, except mold's, which count from `.got`. The last stub shows which.
static uint64_t got_base(const struct plt *plt)
{
	uint64_t usual = binary_section(plt->binary, ".got.plt").address;
	struct cursor code = cursor_over(plt->sections[0].bytes, plt->sections[0].size);

	cursor_seek(&code, code.size - STUB_USUAL_BYTES);
	struct stub last = stub_decode(code, 0, ARCHITECTURE_X86);
	if (usual && (last.kind != STUB_THROUGH_GOT || id_map_get(&plt->by_slot, usual + last.value)))
		return usual;
	return binary_section(plt->binary, ".got").address;
}

static size_t relocation_of(struct plt *plt, struct stub stub)
{
	if (stub.kind == STUB_THROUGH_SLOT)
		return id_map_get(&plt->by_slot, stub.value);
	if (stub.kind == STUB_THROUGH_GOT)
		return id_map_get(&plt->by_slot, got_base(plt) + stub.value);
	return stub.kind == STUB_RELOCATION_INDEX ? id_map_get(&plt->by_index, stub.value) : 0;
}

// Section headers do not tell the size of a stub reliably, so step back to the nearest one that decodes.
static const struct relocation *find_stub(struct plt *plt, struct section section, uint64_t offset)
{
	enum architecture architecture = binary_architecture(plt->binary);

	if (!plt->has_relocations)
		load_relocations(plt);
	for (uint64_t back = offset % STUB_ALIGNMENT; back <= offset && back < STUB_BYTES_MAX;
	     back += STUB_ALIGNMENT) {
		uint64_t start = offset - back;
		struct cursor code = cursor_over(section.bytes + start, section.size - start);
		size_t position =
			relocation_of(plt, stub_decode(code, section.address + start, architecture));

		if (position)
			return &plt->relocations.items[position - 1];
	}
	return NULL;
}

const char *plt_find(struct plt *plt, uint64_t address, struct symbol_table *functions)
{
	for (size_t i = 0; i < COUNT_OF(plt->sections); i++) {
		struct section section = plt->sections[i];

		if (!section.bytes || address - section.address >= section.size)
			continue;
		const struct relocation *target = find_stub(plt, section, address - section.address);
		if (target)
			return target->symbol ? target->symbol
					      : symbol_table_find(functions, target->resolver, NULL);
	}
	return NULL;
}
