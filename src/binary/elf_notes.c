// Searches a segment or section of notes for the build ID.
#include "binary/elf_notes.h"

#include <elf.h>

#include "base/number.h"

const uint8_t *notes_find_build_id(struct cursor notes, uint64_t alignment, struct build_id *build_id)
{
	size_t padding = alignment == 8 ? 8 : 4;

	while (cursor_left(&notes)) {
		uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, name_size);

		cursor_seek(&notes, roundup(notes.position, padding));
		const uint8_t *bytes = cursor_take(&notes, size);

		if (bytes && size && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0) {
			*build_id = (struct build_id){.size = MIN(size, BUILD_ID_MAX)};
			memcpy(build_id->bytes, bytes, build_id->size);
			return bytes;
		}
		cursor_seek(&notes, roundup(notes.position, padding));
	}
	return NULL;
}
