// Reads an ELF file's headers, build ID and sections.
#include "binary/elf_layout.h"

#include <gelf.h>

#include "base/cursor.h"
#include "base/number.h"
#include "base/text.h"
#include "binary/arch/architecture.h"
#include "binary/compressed_sections.h"
#include "binary/elf_notes.h"

enum { SECTION_NAME_MAX = 64 }; // The sections that dwell reads have names of about 20 bytes at most.

// The file's bytes in a range, or none unless all are there.
static struct cursor file_range(const struct layout *layout, uint64_t offset, uint64_t size)
{
	size_t file_size = 0;
	const char *bytes = elf_rawfile(layout->elf, &file_size);
	struct cursor in = cursor_over(bytes, file_size);

	cursor_seek(&in, offset);
	return cursor_slice(&in, size);
}

static void find_build_id(struct layout *layout, struct cursor notes, uint64_t alignment)
{
	if (!layout->build_id_in_file)
		layout->build_id_in_file = notes_find_build_id(notes, alignment, &layout->build_id);
}

static void read_segments(struct layout *layout)
{
	size_t count = 0;
	GElf_Phdr header;

	elf_getphdrnum(layout->elf, &count);
	for (size_t i = 0; i < count && gelf_getphdr(layout->elf, (int)i, &header); i++) {
		vector_push(&layout->segments,
			    (struct segment){header.p_type, header.p_flags, header.p_offset, header.p_filesz,
					     header.p_vaddr, header.p_memsz});
		if (header.p_type == PT_NOTE)
			find_build_id(layout, file_range(layout, header.p_offset, header.p_filesz),
				      header.p_align);
	}
}

// Kernel modules and dwz files have no segments, and Go's linker leaves the note outside PT_NOTE.
static void find_build_id_in_sections(struct layout *layout)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     !layout->build_id_in_file && (section = elf_nextscn(layout->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			find_build_id(layout, file_range(layout, header.sh_offset, header.sh_size),
				      header.sh_addralign);
}

bool layout_read(struct layout *layout, uint8_t *bytes, size_t size, struct error *err)
{
	GElf_Ehdr header;

	if (size < sizeof(Elf32_Ehdr) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return fail(err, "not an ELF file");
	elf_version(EV_CURRENT);
	layout->elf = elf_memory((char *)bytes, size);
	if (!layout->elf || !gelf_getehdr(layout->elf, &header))
		return fail(err, "damaged ELF header: %s", elf_errmsg(-1));
	layout->architecture = architecture_of(header.e_machine, header.e_ident);
	layout->is_32_bit = header.e_ident[EI_CLASS] == ELFCLASS32;
	layout->entry_address = header.e_entry;
	read_segments(layout);
	find_build_id_in_sections(layout);
	return true;
}

static void read_sections(struct layout *layout)
{
	size_t names_index;
	GElf_Shdr header;

	layout->sections_read = true;
	if (elf_getshdrstrndx(layout->elf, &names_index) != 0 ||
	    !gelf_getshdr(elf_getscn(layout->elf, names_index), &header))
		return;
	struct cursor names = file_range(layout, header.sh_offset, header.sh_size);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(layout->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		struct cursor contents = file_range(layout, header.sh_offset, header.sh_size),
			      at_name = names;

		cursor_seek(&at_name, header.sh_name);
		at_name = cursor_slice(&at_name, MIN(cursor_left(&at_name), SECTION_NAME_MAX));
		const char *name = cursor_string(&at_name);

		if (contents.failed || !*name)
			continue;
		vector_push(&layout->sections,
			    (struct section_header){
				    .name = copy_string(name),
				    .contents = {contents.bytes, contents.size, header.sh_addr},
				    .compressed = (header.sh_flags & SHF_COMPRESSED) ||
						  starts_with(name, ".zdebug"),
			    });
	}
}

static bool has_name(const struct section_header *section, const char *name)
{
	return strcmp(section->name, name) == 0 ||
	       (*name && starts_with(section->name, ".zdebug") && strcmp(section->name + 2, name + 1) == 0);
}

static void inflate_once(const struct layout *layout, struct section_header *section)
{
	size_t size = 0;

	if (!section->compressed)
		return;
	section->compressed = false;
	section->inflated = starts_with(section->name, ".zdebug")
				    ? inflate_gnu_section(section->contents, &size)
				    : inflate_section(section->contents, layout->is_32_bit, &size);
	section->contents.bytes = section->inflated;
	section->contents.size = size;
}

struct section layout_section(struct layout *layout, const char *name)
{
	if (layout->elf && !layout->sections_read)
		read_sections(layout);
	vector_for_each (section, &layout->sections) {
		if (!has_name(section, name))
			continue;
		inflate_once(layout, section);
		return section->contents;
	}
	return (struct section){0};
}

void layout_free(struct layout *layout)
{
	vector_for_each (section, &layout->sections) {
		free(section->name);
		free(section->inflated);
	}
	vector_free(&layout->sections);
	vector_free(&layout->segments);
	elf_end(layout->elf);
	*layout = (struct layout){0};
}
