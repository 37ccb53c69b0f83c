// Makes a split unit look like an ordinary one to libdw, by adding its parts of the program's own sections.
#include "symbols/split_dwarf.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/number.h"

enum { RNGLISTS_HEADER_BYTES = 12 };

static struct section slice(struct section whole, uint64_t offset, uint64_t size)
{
	if (!whole.bytes || offset > whole.size)
		return (struct section){0};
	return (struct section){.bytes = whole.bytes + offset, .size = MIN(size, whole.size - offset)};
}

static const char *text_of(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute storage;

	return dwarf_formstring(dwarf_attr(entry, attribute, &storage));
}

static uint64_t unit_id(Dwarf_Die *root)
{
	uint64_t id = 0;

	dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

// libdw would check these offsets against sections of its own choosing.
static uint64_t offset_of(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute storage;
	uint32_t offset = 0;

	if (dwarf_attr(entry, attribute, &storage) && storage.form == DW_FORM_sec_offset)
		memcpy(&offset, storage.valp, sizeof(offset));
	return offset;
}

static bool open_unit(struct split_unit *unit, const struct dwarf_view *skeletons, Dwarf_Die *skeleton)
{
	uint64_t addresses = offset_of(skeleton, DW_AT_addr_base) | offset_of(skeleton, DW_AT_GNU_addr_base);
	uint8_t type;

	unit->view.parts[PART_ADDR] = slice(skeletons->parts[PART_ADDR], addresses, UINT64_MAX);
	unit->view.parts[PART_RANGES] =
		slice(skeletons->parts[PART_RANGES], offset_of(skeleton, DW_AT_GNU_ranges_base), UINT64_MAX);
	dwarf_lowpc(skeleton, &unit->base_address);
	if (!dwarf_view_open(&unit->view))
		return false;
	for (Dwarf_CU *next = NULL;
	     dwarf_get_units(unit->view.dwarf, next, &next, NULL, &type, &unit->root, NULL) == 0;)
		if (type == DW_UT_split_compile && unit_id(&unit->root) == unit_id(skeleton))
			return true;
	return false;
}

// The unit's row in the package's index, from 1, or 0.
static uint32_t find_row(struct cursor *index, uint32_t slot_count, uint64_t id)
{
	struct cursor ids = cursor_slice(index, slot_count * UINT64_C(8));
	struct cursor rows = cursor_slice(index, slot_count * UINT64_C(4));

	while (cursor_left(&rows)) {
		uint32_t row = cursor_u32(&rows);

		if (cursor_u64(&ids) == id)
			return row;
	}
	return 0;
}

static bool narrow_to_unit(struct dwarf_view *view, struct section section, uint64_t id)
{
	static const uint32_t column_ids[PART_SPLIT_COUNT] = {[PART_INFO] = DW_SECT_INFO,
							      [PART_ABBREV] = DW_SECT_ABBREV,
							      [PART_STR_OFFSETS] = DW_SECT_STR_OFFSETS,
							      [PART_RNGLISTS] = DW_SECT_RNGLISTS};
	struct cursor index = cursor_over(section.bytes, section.size);

	cursor_u32(&index); // The version. Both have this layout.
	uint64_t row_bytes = cursor_u32(&index) * UINT64_C(4), row_count = cursor_u32(&index);
	uint32_t row = find_row(&index, cursor_u32(&index), id);
	struct cursor columns = cursor_slice(&index, row_bytes);
	struct cursor offsets = cursor_slice(&index, row_bytes * row_count), sizes = index;

	cursor_seek(&offsets, row_bytes * (row - 1));
	cursor_take(&sizes, row_bytes * (row - 1));
	while (cursor_left(&columns)) {
		uint32_t column = cursor_u32(&columns), offset = cursor_u32(&offsets),
			 size = cursor_u32(&sizes);

		for (int part = 0; part < PART_SPLIT_COUNT; part++)
			if (column && column == column_ids[part])
				view->parts[part] = slice(view->parts[part], offset, size);
	}
	return row && !offsets.failed && !sizes.failed;
}

static struct split_unit *open_in_package(struct split_search *search, Dwarf_Die *skeleton)
{
	AUTO(split_unit) struct split_unit *unit = NEW(struct split_unit);

	if (!search->tried_package) {
		AUTO_FREE char *path = format_string("%s.dwp", binary_path(search->program));

		search->package = binary_open(path, NULL, binary_home(search->program), NULL);
		search->tried_package = true;
	}
	if (!search->package)
		return NULL;
	dwarf_view_choose(&unit->view, search->package, true);
	if (!narrow_to_unit(&unit->view, binary_section(search->package, ".debug_cu_index"),
			    unit_id(skeleton)))
		return NULL;
	return open_unit(unit, search->skeletons, skeleton) ? TAKE(unit) : NULL;
}

static struct split_unit *open_in_file(const struct split_search *search, Dwarf_Die *skeleton,
				       const char *folder, const char *name)
{
	AUTO_FREE char *path = format_string("%s/%s", name[0] == '/' ? "" : folder, name);
	AUTO(split_unit) struct split_unit *unit = NEW(struct split_unit);

	unit->file = binary_open(path, NULL, binary_home(search->program), NULL);
	if (!unit->file)
		return NULL;
	dwarf_view_choose(&unit->view, unit->file, true);
	return open_unit(unit, search->skeletons, skeleton) ? TAKE(unit) : NULL;
}

struct split_unit *split_unit_open(struct split_search *search, Dwarf_Die *skeleton)
{
	const char *name = text_of(skeleton, DW_AT_dwo_name) ?: text_of(skeleton, DW_AT_GNU_dwo_name);
	const char *compiled_in = text_of(skeleton, DW_AT_comp_dir);
	AUTO_FREE char *beside = copy_string(binary_path(search->program));
	struct split_unit *unit = open_in_package(search, skeleton);

	if (unit || !name)
		return unit;
	*(strrchr(beside, '/') ?: beside) = '\0';
	unit = open_in_file(search, skeleton, compiled_in ? compiled_in : beside, name);
	if (!unit)
		unit = open_in_file(search, skeleton, beside, name);
	return unit ? unit : open_in_file(search, skeleton, beside, basename(name));
}

void split_unit_free(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_view_free(&unit->view);
	binary_free(unit->file);
	free(unit);
}

// Ranges may count from the skeleton's address, which libdw takes for 0 unless it is resuming a list.
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, ptrdiff_t offset,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	struct section lists = unit->view.parts[PART_RNGLISTS];
	Dwarf_Attribute ranges;

	if (!dwarf_attr(entry, DW_AT_ranges, &ranges))
		return dwarf_ranges(entry, offset, base, start, end);
	if (!offset && ranges.form == DW_FORM_rnglistx) {
		struct cursor in = cursor_over(lists.bytes, lists.size);

		cursor_seek(&in,
			    RNGLISTS_HEADER_BYTES + dwarf_number(entry, DW_AT_ranges) * sizeof(uint32_t));
		offset = RNGLISTS_HEADER_BYTES + (ptrdiff_t)cursor_u32(&in);
		*base = unit->base_address;
		if (in.failed || (size_t)offset >= lists.size)
			return -1;
	}
	offset = dwarf_ranges(entry, offset, base, start, end);
	if (offset > 0 && !lists.bytes && !*base) {
		*start += unit->base_address;
		*end += unit->base_address;
	}
	return offset;
}
