// Finds an arm64 function's entry and returns. Every instruction is four bytes, but constants may lie among
// them, and a probe in one would corrupt the program. So only words that are surely code get a probe.
#include "sources/bpf/probe_sites.h"

#include "base/id_map.h"
#include "binary/arch/arm64_code.h"
#include "binary/arch/arm64_stub.h"
#include "model/arch/registers.h"

enum {
	PROLOGUE_INSTRUCTIONS_MAX = 32,
	SWITCH_INSTRUCTIONS_MAX = 4, // From the `adr` to the `br`, in the code of gcc and clang.
	PARTS_MAX = 16,              // A function, its cold part, and the few that it ends by jumping to.
	PART_BYTES_MAX = 1 << 20,
	CONDITION_LOWER = 3,
	CONDITION_LOWER_OR_SAME = 9,
};

static const uint32_t RET = 0xd65f03c0;

static enum arm64_flow flow_of(uint32_t word)
{
	uint64_t target;

	return arm64_flow_of(word, 0, &target);
}

// `b.cond`
static bool is_jump_on_flags(uint32_t word)
{
	return flow_of(word) == ARM64_BRANCH && arm64_field(word, 30, 1);
}

// Of a return or an indirect jump. The kernel can neither step nor emulate such a one.
static bool authenticates(uint32_t word)
{
	return arm64_field(word, 11, 1);
}

// `br`
static bool is_indirect_jump(uint32_t word)
{
	return flow_of(word) == ARM64_INDIRECT_JUMP && !authenticates(word);
}

// `retaa` and `retab`
static bool is_authenticating_return(uint32_t word)
{
	return flow_of(word) == ARM64_RETURN && authenticates(word);
}

// `paciasp` and `pacibsp`
static bool signs_link(uint32_t word)
{
	return (word & 0xffffffbf) == 0xd503233f;
}

// `bti`
static bool is_landing_pad(uint32_t word)
{
	return (word & 0xffffff3f) == 0xd503241f;
}

// `ldr` of a constant near the code.
static bool loads_literal(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

// `mrs`
static bool reads_system_register(uint32_t word)
{
	return (word & 0xfff00000) == 0xd5300000;
}

// Where a direct jump leads, or 0 for any other instruction.
static uint64_t jump_target(uint32_t word, uint64_t address)
{
	uint64_t target;

	return arm64_flow_of(word, address, &target) == ARM64_CALL ? 0 : target;
}

// The kernel steps or emulates these. It refuses others only when a process maps the file, and silently.
static bool is_safe_to_probe(uint32_t word)
{
	bool computes = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
			(word & 0x0e000000) == 0x0e000000;
	bool loads_or_stores = (word & 0x2a000000) == 0x28000000; // But not exclusively, nor a literal.
	bool is_hinted_jump = is_jump_on_flags(word) && arm64_field(word, 4, 1); // `bc.cond`

	return computes || loads_or_stores || word == ARM64_NOP || signs_link(word) ||
	       (jump_target(word, 1) && !is_hinted_jump);
}

// What the instruction adds to SP, if that is a constant.
static int64_t sp_change(uint32_t word)
{
	int64_t rise = 0;

	arm64_follow_sp(word, &rise);
	return rise;
}

// As `mov sp, x20` and `sub sp, sp, x12`.
static bool sets_sp_from_register(uint32_t word)
{
	int64_t rise = 0;

	return !arm64_follow_sp(word, &rise);
}

// Whether it stores the link register at a constant offset from SP.
static bool saves_link(uint32_t word, int64_t *offset)
{
	struct arm64_access access;

	return arm64_decode_access(word, &access) && !access.is_load && !access.is_indexed &&
	       access.base == ARM64_SP && arm64_accesses(&access, ARM64_LINK, offset);
}

// How far below its first SP the function saves its return address, or 0 if that cannot be told.
static uint32_t find_link_slot(const struct binary *binary, struct function_extent function)
{
	int64_t sp = 0;

	for (uint64_t address = function.start; address < function.end; address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word = arm64_at(binary, address);
		int64_t offset;

		if (saves_link(word, &offset))
			return sp + offset < 0 ? (uint32_t) - (sp + offset) : 0;
		if (sets_sp_from_register(word) || sp_change(word) > 0)
			break;
		sp += sp_change(word);
	}
	return 0;
}

// Go checks for room on the stack first, and if there is none grows it and starts the function again.
static uint64_t after_stack_check(const struct binary *binary, struct function_extent function)
{
	for (uint64_t address = function.start; function.is_managed && address < function.end;
	     address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word = arm64_at(binary, address);
		int condition = is_jump_on_flags(word) ? (int)arm64_field(word, 0, 4) : -1;

		if (condition == CONDITION_LOWER_OR_SAME)
			return address + ARM64_INSTRUCTION_BYTES;
		if (sp_change(word) || sets_sp_from_register(word) ||
		    (jump_target(word, address) && condition != CONDITION_LOWER))
			break;
	}
	return function.start;
}

bool probe_site_at_entry(const struct binary *binary, struct function_extent function,
			 struct probe_site *site)
{
	if (binary_architecture(binary) != ARCHITECTURE_ARM64 || function.start % ARM64_INSTRUCTION_BYTES ||
	    function.end - function.start > PART_BYTES_MAX)
		return false;
	*site = (struct probe_site){.address = after_stack_check(binary, function),
				    .link_slot_bytes = find_link_slot(binary, function)};
	for (int i = 0; i < PROLOGUE_INSTRUCTIONS_MAX && site->address < function.end;
	     i++, site->address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word = arm64_at(binary, site->address);

		if (!is_landing_pad(word) && !loads_literal(word) && !reads_system_register(word))
			return is_safe_to_probe(word) || word == RET;
	}
	return false;
}

// The kernel emulates a probed `ret`, so a probe in the caller would be no cheaper.
bool probe_site_after_call(const struct binary *binary, struct function_extent function,
			   uint64_t return_address, struct probe_site *site)
{
	(void)binary, (void)function, (void)return_address, (void)site;
	return false;
}

struct exit_search {
	const struct binary *binary;
	struct function_search *functions;
	struct probe_sites *sites;
	function_extents parts;
	struct id_map data, jump_targets, reached; // By address. Of a table, only the first word is known.
	VECTOR(uint64_t) pending;
	bool has_table, has_unreached_exit, has_unfit_return;
};

static bool holds(struct function_extent part, uint64_t address)
{
	return address >= part.start && address < part.end;
}

// Where an `adr` points, unless it is the base of a switch, which an `add` and a `br` follow. Otherwise 0.
static uint64_t table_address(const struct binary *binary, uint64_t address)
{
	uint32_t word = arm64_at(binary, address);
	bool is_of_page = arm64_field(word, 31, 1);
	uint64_t table;

	if (!arm64_forms_address(word, address, &table) || is_of_page)
		return 0;
	for (uint64_t i = 1; i <= SWITCH_INSTRUCTIONS_MAX; i++)
		if (is_indirect_jump(arm64_at(binary, address + i * ARM64_INSTRUCTION_BYTES)))
			return 0;
	return table - table % ARM64_INSTRUCTION_BYTES;
}

static void add_part(struct exit_search *search, struct function_extent part)
{
	vector_push(&search->parts, part);
	for (uint64_t address = part.start; address < part.end; address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word = arm64_at(search->binary, address);
		// Go keeps no tables in its code, but takes return addresses so.
		uint64_t table = part.is_managed ? 0 : table_address(search->binary, address);

		if (jump_target(word, address))
			id_map_set(&search->jump_targets, jump_target(word, address), true);
		if (holds(part, table) && table != part.start) {
			id_map_set(&search->data, table, true);
			search->has_table = true;
		}
		if (!loads_literal(word))
			continue;

		uint64_t literal = address + arm64_signed_field(word, 5, 19) * ARM64_INSTRUCTION_BYTES;
		uint32_t words = 1U << arm64_field(word, 30, arm64_field(word, 26, 1) ? 2 : 1);

		for (uint64_t i = 0; i < words; i++)
			id_map_set(&search->data, literal + i * ARM64_INSTRUCTION_BYTES, true);
	}
}

// The part that holds a jump's target, or NULL. A word that may be data must lead to a function's start.
static const struct function_extent *part_at(struct exit_search *search, uint64_t address, bool is_sure)
{
	struct function_extent part;

	vector_for_each (known, &search->parts)
		if (holds(*known, address))
			return known;
	if (search->parts.count == PARTS_MAX || arm64_stub_slot(search->binary, address) ||
	    !function_search_by_address(search->functions, address, &part) ||
	    part.end - part.start > PART_BYTES_MAX || part.start % ARM64_INSTRUCTION_BYTES ||
	    (!is_sure && address != part.start))
		return NULL;
	add_part(search, part);
	return &search->parts.items[search->parts.count - 1];
}

static bool ends_run(uint32_t word)
{
	return word == RET || is_authenticating_return(word) || flow_of(word) == ARM64_JUMP ||
	       is_indirect_jump(word);
}

// Marks what direct jumps lead to from the entry.
static void follow_jumps(struct exit_search *search, uint64_t entry)
{
	vector_push(&search->pending, entry);
	while (search->pending.count) {
		uint64_t address = search->pending.items[--search->pending.count];
		const struct function_extent *part = part_at(search, address, true);

		for (; part && address < part->end && !id_map_get(&search->reached, address) &&
		       !id_map_get(&search->data, address);
		     address += ARM64_INSTRUCTION_BYTES) {
			uint32_t word = arm64_at(search->binary, address);

			id_map_set(&search->reached, address, true);
			if (jump_target(word, address))
				vector_push(&search->pending, jump_target(word, address));
			if (ends_run(word))
				break;
		}
	}
}

// The instruction before stands in for it, if that takes down the frame and nothing jumps past it.
static void add_authenticating_return(struct exit_search *search, uint64_t address)
{
	uint64_t before = address - ARM64_INSTRUCTION_BYTES;
	int64_t frame_bytes = sp_change(arm64_at(search->binary, before));

	if (frame_bytes <= 0 || id_map_get(&search->jump_targets, address))
		search->has_unfit_return = true;
	else
		vector_push(&search->sites->exits,
			    (struct probe_site){.address = before, .depth_bytes = (uint32_t)frame_bytes});
}

// An indirect jump leaves the function if its frame has just been taken down, or if it goes through x16 or
// x17, which compilers use for tail calls.
//
// A switch's cases and an exception's handlers are reached by no direct jump. There, only what data would
// hardly look like counts: a return, an indirect jump, or a jump to the start of a function or a stub.
static void search_part(struct exit_search *search, struct function_extent part)
{
	bool has_left_frame = false;

	for (uint64_t address = part.start; address < part.end; address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word =
			id_map_get(&search->data, address) ? ARM64_NOP : arm64_at(search->binary, address);
		uint64_t target = jump_target(word, address);
		bool is_reached = id_map_get(&search->reached, address);
		bool leaves =
			target ? !part_at(search, target, is_reached)
			       : is_indirect_jump(word) && (has_left_frame || arm64_field(word, 6, 4) == 8);
		bool is_tail_call =
			leaves && (!target || (flow_of(word) == ARM64_JUMP &&
					       (is_reached || arm64_stub_slot(search->binary, target))));

		if (word == RET || is_tail_call)
			vector_push(&search->sites->exits, (struct probe_site){.address = address});
		else if (is_authenticating_return(word))
			add_authenticating_return(search, address);
		search->has_unreached_exit |=
			!is_reached && (word == RET || is_tail_call || is_authenticating_return(word));
		search->sites->leaves_unseen |= is_tail_call || (leaves && is_reached);
		if (ends_run(word))
			has_left_frame = false;
		else if (sp_change(word))
			has_left_frame = sp_change(word) > 0;
	}
}

bool probe_sites_find(const struct binary *binary, struct function_search *search,
		      struct function_extent function, struct probe_sites *sites, struct error *err)
{
	struct exit_search exits = {.binary = binary, .functions = search, .sites = sites};

	if (!probe_site_at_entry(binary, function, &sites->entry))
		return fail(err, "it is not arm64 code that dwell can probe safely");
	add_part(&exits, function);
	follow_jumps(&exits, function.start);
	for (size_t i = 0; i < exits.parts.count; i++)
		search_part(&exits, exits.parts.items[i]);
	vector_free(&exits.parts);
	vector_free(&exits.pending);
	id_map_free(&exits.data);
	id_map_free(&exits.reached);
	id_map_free(&exits.jump_targets);
	if (exits.has_table && exits.has_unreached_exit)
		return fail(err,
			    "it has data among its code, which dwell cannot tell apart; time its caller");
	if (exits.has_unfit_return)
		return fail(
			err,
			"it returns by retaa or retab, which the kernel cannot probe; time its caller, or "
			"compile it with -march=armv8-a");
	return true;
}
