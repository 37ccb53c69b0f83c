// Indexes units and functions by address, and descends one function's tree for its inlined calls.
#include "symbols/dwarf_index.h"

#include <dwarf.h>

#include "symbols/demangle.h"
#include "symbols/range_index.h"
#include "symbols/split_dwarf.h"

enum {
	NESTING_MAX = 1024, // Bounds the recursion, at four times INLINE_DEPTH_MAX.
	// A binary may have one address range for each byte of its debug data, and this many more for small
	// ones.
	FREE_RANGES = 1 << 16,
};

// A function's code, or one inlined copy of a function.
struct scope {
	Dwarf_Die entry;
	uint32_t caller; // The scope that it is inlined in, from 1; 0 for a real function.
};

struct unit {
	Dwarf_Die root;
	bool is_skeleton, indexed;
	struct split_unit *split;
	VECTOR(struct scope) scopes; // Each before those inside it.
	struct range_index scope_ranges;
	Dwarf_Off last_entry; // While indexing.
};

struct dwarf_index {
	struct dwarf_view view, shared;
	struct split_search split_search;
	VECTOR(struct unit) units;
	struct range_index unit_ranges;
	size_t ranges_left; // Bounds memory, as any number of entries can share one long list of ranges.
};

static void allow_ranges(struct dwarf_index *index, const struct dwarf_view *view)
{
	index->ranges_left +=
		view->parts[PART_INFO].size + view->parts[PART_RANGES].size + view->parts[PART_RNGLISTS].size;
}

// Returns whether the entry has any code.
static bool add_ranges(struct dwarf_index *index, struct range_index *ranges, const struct split_unit *split,
		       Dwarf_Die *entry, size_t value)
{
	size_t before = ranges->ranges.count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; index->ranges_left; index->ranges_left--) {
		next = split ? split_unit_ranges(split, entry, next, &base, &start, &end)
			     : dwarf_ranges(entry, next, &base, &start, &end);
		if (next <= 0)
			break;
		if (start > 1) // Linkers move the code that they discard to 0 or 1.
			range_index_add(ranges, start, end, value);
	}
	return ranges->ranges.count > before;
}

static void index_units(struct dwarf_index *index)
{
	Dwarf_Die root;
	uint8_t type;

	for (Dwarf_CU *next = NULL;
	     dwarf_get_units(index->view.dwarf, next, &next, NULL, &type, &root, NULL) == 0;)
		if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
		    add_ranges(index, &index->unit_ranges, NULL, &root, index->units.count))
			vector_push(&index->units,
				    (struct unit){.root = root, .is_skeleton = type == DW_UT_skeleton});
}

struct dwarf_index *dwarf_index_new(struct binary *program, struct binary *debug, struct binary *shared)
{
	AUTO(dwarf_index) struct dwarf_index *index = NEW(struct dwarf_index);

	index->split_search = (struct split_search){.program = program, .skeletons = &index->view};
	dwarf_view_choose(&index->view, debug, false);
	if (!dwarf_view_open(&index->view))
		return NULL;
	if (shared) {
		dwarf_view_choose(&index->shared, shared, false);
		// libdw refuses a file of strings alone, which is what dwz writes if nothing else is shared.
		if (!index->shared.parts[PART_INFO].bytes)
			index->shared.parts[PART_LINE] = index->shared.parts[PART_STR];
		if (dwarf_view_open(&index->shared))
			dwarf_setalt(index->view.dwarf, index->shared.dwarf);
	}
	index->ranges_left = FREE_RANGES;
	allow_ranges(index, &index->view);
	index_units(index);
	return TAKE(index);
}

void dwarf_index_free(struct dwarf_index *index)
{
	if (!index)
		return;
	vector_for_each (unit, &index->units) {
		split_unit_free(unit->split);
		vector_free(&unit->scopes);
		range_index_free(&unit->scope_ranges);
	}
	vector_free(&index->units);
	range_index_free(&index->unit_ranges);
	binary_free(index->split_search.package);
	dwarf_view_free(&index->view);
	dwarf_view_free(&index->shared);
	free(index);
}

static bool may_hold_code(Dwarf_Die *entry, int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
		return !dwarf_hasattr(entry, DW_AT_declaration);
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return true;
	default:
		return false;
	}
}

static void index_children(struct dwarf_index *index, struct unit *unit, Dwarf_Die *parent, uint32_t caller,
			   unsigned depth)
{
	Dwarf_Die entry;

	if (depth == NESTING_MAX || dwarf_child(parent, &entry) != 0)
		return;
	do {
		int tag = dwarf_tag(&entry);
		uint32_t inner = tag == DW_TAG_subprogram ? 0 : caller;

		// A sibling link that leads into an entry's own children would double the work at each level.
		if (dwarf_dieoffset(&entry) <= unit->last_entry)
			return;
		unit->last_entry = dwarf_dieoffset(&entry);
		if (!may_hold_code(&entry, tag))
			continue;
		if ((tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && caller)) &&
		    add_ranges(index, &unit->scope_ranges, unit->split, &entry, unit->scopes.count + 1)) {
			vector_push(&unit->scopes, (struct scope){entry, inner});
			inner = unit->scopes.count;
		}
		index_children(index, unit, &entry, inner, depth + 1);
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

// From 1, or 0 where no function holds the address.
static uint32_t innermost_scope(struct dwarf_index *index, struct unit *unit, uint64_t address)
{
	uint32_t innermost = 0;

	if (!unit->indexed) {
		unit->indexed = true;
		unit->split = unit->is_skeleton ? split_unit_open(&index->split_search, &unit->root) : NULL;
		if (unit->split)
			allow_ranges(index, &unit->split->view);
		index_children(index, unit, unit->split ? &unit->split->root : &unit->root, 0, 0);
	}
	for (const struct indexed_range *range = range_index_find(&unit->scope_ranges, address); range;
	     range = range_index_next(&unit->scope_ranges, range, address))
		if (range->value > innermost)
			innermost = range->value;
	return innermost;
}

// A mangled name holds the class and namespace. Any other linkage name is an internal alias, as `__GI_read`.
static const char *function_name(Dwarf_Die *entry)
{
	Dwarf_Attribute storage;
	const char *linkage = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &storage));

	if (!linkage)
		linkage = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &storage));
	return linkage && is_mangled(linkage) ? linkage : dwarf_diename(entry);
}

static struct location line_at(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
	int line;

	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct location){0};
	return (struct location){.file = dwarf_linesrc(row, NULL, NULL), .line = line};
}

static struct location call_site(struct unit *unit, Dwarf_Die *inlined)
{
	struct location site = {.line = dwarf_number(inlined, DW_AT_call_line)};
	Dwarf_Files *files;

	if (dwarf_hasattr(inlined, DW_AT_call_file) && dwarf_getsrcfiles(&unit->root, &files, NULL) == 0)
		site.file = dwarf_filesrc(files, dwarf_number(inlined, DW_AT_call_file), NULL, NULL);
	return site;
}

static enum source_language language_of(struct unit *unit)
{
	switch (dwarf_srclang(unit->split ? &unit->split->root : &unit->root)) {
	case DW_LANG_Ada83:
	case DW_LANG_Ada95:
		return LANGUAGE_ADA;
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
		return LANGUAGE_FORTRAN;
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
		return LANGUAGE_C;
	default:
		return LANGUAGE_OTHER;
	}
}

enum source_language dwarf_index_find(struct dwarf_index *index, uint64_t address, struct locations *found)
{
	const struct indexed_range *range = range_index_find(&index->unit_ranges, address);

	found->count = 0;
	if (!range)
		return LANGUAGE_OTHER;
	// Each unit that had a copy of a template or inline function may claim the one that the linker kept.
	// That is the first unit's, and the others' inlined calls may differ from it.
	size_t first = range->value;
	while ((range = range_index_next(&index->unit_ranges, range, address)))
		if (range->value < first)
			first = range->value;

	struct unit *unit = &index->units.items[first];
	struct location location = line_at(unit, address);
	uint32_t number = innermost_scope(index, unit, address);
	if (!number && location.file)
		locations_add(found, location);
	while (number) {
		struct scope *scope = &unit->scopes.items[number - 1];

		location.function = function_name(&scope->entry);
		locations_add(found, location);
		location = call_site(unit, &scope->entry);
		number = scope->caller;
	}
	return language_of(unit);
}
