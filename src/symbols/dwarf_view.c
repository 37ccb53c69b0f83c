// Builds an ELF file of empty sections in memory, and points their data at the real bytes.
#include "symbols/dwarf_view.h"

#include <stddef.h>

#include "base/memory.h"

static const char part_names[PART_COUNT][20] = {
	[PART_INFO] = ".debug_info",         [PART_ABBREV] = ".debug_abbrev",
	[PART_STR] = ".debug_str",           [PART_STR_OFFSETS] = ".debug_str_offsets",
	[PART_RNGLISTS] = ".debug_rnglists", [PART_RANGES] = ".debug_ranges",
	[PART_ADDR] = ".debug_addr",         [PART_LINE] = ".debug_line",
	[PART_LINE_STR] = ".debug_line_str",
};

enum { NAMES_SECTION = 1, FIRST_PART_SECTION, SECTION_COUNT = FIRST_PART_SECTION + PART_COUNT };

struct view_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
	char names[1 + sizeof(part_names)];
};

void dwarf_view_choose(struct dwarf_view *view, struct binary *binary, bool split)
{
	for (int part = 0; part < (split ? PART_SPLIT_COUNT : PART_COUNT); part++) {
		AUTO_FREE char *name = format_string("%s%s", part_names[part], split ? ".dwo" : "");

		view->parts[part] = binary_section(binary, name);
	}
}

static struct view_image *new_image(void)
{
	struct view_image *image = NEW(struct view_image);

	image->header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct view_image, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = NAMES_SECTION,
	};
	memcpy(image->names + 1, part_names, sizeof(part_names));
	image->sections[NAMES_SECTION] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
						      .sh_offset = offsetof(struct view_image, names),
						      .sh_size = sizeof(image->names)};
	for (int part = 0; part < PART_COUNT; part++)
		image->sections[FIRST_PART_SECTION + part] = (Elf64_Shdr){
			.sh_name = 1 + part * sizeof(part_names[0]), .sh_type = SHT_PROGBITS, .sh_size = 1};
	return image;
}

// libdw returns pointers into these without checking that a NUL follows.
static size_t terminated_size(struct section strings)
{
	const uint8_t *last = strings.bytes ? memrchr(strings.bytes, 0, strings.size) : NULL;

	return last ? last + 1 - strings.bytes : 0;
}

bool dwarf_view_open(struct dwarf_view *view)
{
	elf_version(EV_CURRENT);
	view->image = new_image();
	view->elf = elf_memory((char *)view->image, sizeof(*view->image));
	for (int part = 0; part < PART_COUNT; part++) {
		Elf_Scn *empty = elf_getscn(view->elf, FIRST_PART_SECTION + part);
		// libdw 0.188 reads a section's converted data, and 0.192 its raw data.
		Elf_Data *converted = elf_getdata(empty, NULL), *raw = elf_rawdata(empty, NULL);
		struct section section = view->parts[part];

		if (!converted || !raw)
			return false;
		converted->d_buf = raw->d_buf = (void *)section.bytes;
		converted->d_size = raw->d_size =
			part == PART_STR || part == PART_LINE_STR ? terminated_size(section) : section.size;
	}
	view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return view->dwarf;
}

void dwarf_view_free(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->image);
	*view = (struct dwarf_view){0};
}

uint64_t dwarf_number(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute storage;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(entry, attribute, &storage), &value) == 0 ? value : 0;
}
