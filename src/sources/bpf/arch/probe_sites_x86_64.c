// Follows an x86-64 function's jumps from its entry to its returns. A probe in the middle of an instruction,
// or in data, would corrupt the program, so decoding begins only where an instruction surely does.
#include "sources/bpf/probe_sites.h"

#include <Zydis/Zydis.h>

#include "base/id_map.h"
#include "base/number.h"
#include "sources/bpf/request_records.h"

enum {
	PROLOGUE_INSTRUCTIONS_MAX = 32,
	PARTS_MAX = 16, // A function, its cold part, and the few that it ends by jumping to.
	PART_BYTES_MAX = 1 << 20,
	FRAME_BYTES_MAX = 1 << 24,
};

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next, target; // The target is that of a direct jump or call, or 0.
};

static bool decode(const struct binary *binary, uint64_t address, struct decoded *out)
{
	struct section code = binary_bytes_at_address(binary, address);
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!code.bytes || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size,
								&out->instruction, out->operands)))
		return false;
	out->next = address + out->instruction.length;
	out->target =
		out->instruction.raw.imm[0].is_relative ? out->next + out->instruction.raw.imm[0].value.s : 0;
	return true;
}

static bool is_jump(const struct decoded *decoded)
{
	return decoded->instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
	       decoded->instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool writes_sp(const struct decoded *decoded)
{
	for (size_t i = 0; i < decoded->instruction.operand_count; i++)
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    decoded->operands[i].reg.value == ZYDIS_REGISTER_RSP &&
		    (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			return true;
	return false;
}

// For an instruction that writes SP.
static bool shrinks_stack(const struct decoded *decoded)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE ||
	       (mnemonic == ZYDIS_MNEMONIC_ADD && decoded->instruction.raw.imm[0].value.s > 0);
}

// The kernel emulates these at a probe. Any other it must single-step, which takes a second trap and in a
// virtual machine several times as long.
static bool is_emulated(const struct decoded *decoded)
{
	return decoded->target || (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_PUSH &&
				   decoded->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
}

// Many kernels look at an AVX instruction's opcode without its prefix, take some for jumps, and skip them.
static bool is_safe_to_probe(const struct binary *binary, uint64_t address)
{
	struct decoded decoded;

	return decode(binary, address, &decoded) &&
	       decoded.instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

// Go checks for room on the stack first, and if there is none grows it and starts the function again.
static uint64_t after_stack_check(const struct binary *binary, struct function_extent function)
{
	struct decoded decoded;

	for (uint64_t address = function.start; function.is_managed && address < function.end &&
						decode(binary, address, &decoded) && !writes_sp(&decoded);
	     address = decoded.next) {
		if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_JBE)
			return decoded.next;
		if (is_jump(&decoded) && decoded.instruction.mnemonic != ZYDIS_MNEMONIC_JB)
			break;
	}
	return function.start;
}

static bool is_jumped_into(const struct binary *binary, struct function_extent function, uint64_t after,
			   uint64_t up_to)
{
	struct decoded decoded;

	for (uint64_t address = function.start; address < function.end && decode(binary, address, &decoded);
	     address = decoded.next)
		if (is_jump(&decoded) && decoded.target > after && decoded.target <= up_to)
			return true;
	return false;
}

bool probe_site_at_entry(const struct binary *binary, struct function_extent function,
			 struct probe_site *site)
{
	struct probe_site at = *site = (struct probe_site){.address = after_stack_check(binary, function)};
	struct decoded decoded;

	if (binary_architecture(binary) != ARCHITECTURE_X86_64 ||
	    function.end - function.start > PART_BYTES_MAX)
		return false;
	for (int i = 0; i < PROLOGUE_INSTRUCTIONS_MAX && at.address < function.end;
	     i++, at.address = decoded.next) {
		if (!decode(binary, at.address, &decoded))
			return false;
		if (is_emulated(&decoded) || !is_safe_to_probe(binary, site->address)) {
			if (is_jumped_into(binary, function, site->address, at.address))
				break;
			*site = at;
		}
		if (is_emulated(&decoded))
			break;
		bool makes_frame = decoded.instruction.mnemonic == ZYDIS_MNEMONIC_SUB &&
				   writes_sp(&decoded) &&
				   decoded.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
				   decoded.operands[1].imm.value.u < FRAME_BYTES_MAX;
		if (makes_frame)
			at.depth_bytes += decoded.operands[1].imm.value.u;
		else if (writes_sp(&decoded) || is_jump(&decoded) ||
			 decoded.instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
			break;
	}
	return is_safe_to_probe(binary, site->address);
}

bool probe_site_after_call(const struct binary *binary, struct function_extent function,
			   uint64_t return_address, struct probe_site *site)
{
	struct decoded decoded = {.next = function.start};

	if (binary_architecture(binary) != ARCHITECTURE_X86_64 ||
	    function.end - function.start > PART_BYTES_MAX)
		return false;
	while (decoded.next < return_address)
		if (!decode(binary, decoded.next, &decoded))
			return false;
	if (decoded.next != return_address || decoded.instruction.meta.category != ZYDIS_CATEGORY_CALL)
		return false;
	*site = (struct probe_site){.address = return_address};
	for (uint64_t address = return_address;
	     address < MIN(function.end, return_address + AFTER_CALL_BYTES_MAX) &&
	     decode(binary, address, &decoded);
	     address = decoded.next) {
		if (is_emulated(&decoded) || !is_safe_to_probe(binary, site->address))
			site->address = address;
		if (is_emulated(&decoded) || is_jump(&decoded) ||
		    decoded.instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
		    (writes_sp(&decoded) && !shrinks_stack(&decoded)))
			break;
	}
	return is_safe_to_probe(binary, site->address);
}

struct exit_search {
	const struct binary *binary;
	struct function_search *functions;
	struct probe_sites *sites;
	function_extents parts;
	VECTOR(uint64_t) pending;
	struct id_map seen;
};

static const struct function_extent *part_at(struct exit_search *search, uint64_t address)
{
	struct function_extent part;

	vector_for_each (known, &search->parts)
		if (address >= known->start && address < known->end)
			return known;
	if (search->parts.count == PARTS_MAX ||
	    !function_search_by_address(search->functions, address, &part) ||
	    part.end - part.start > PART_BYTES_MAX)
		return NULL;
	vector_push(&search->parts, part);
	return &search->parts.items[search->parts.count - 1];
}

// Whether decoding straight through the part meets only instructions, and ends exactly at its end.
static bool is_all_code(const struct binary *binary, struct function_extent part)
{
	struct decoded decoded = {.next = part.start};

	while (decoded.next < part.end)
		if (!decode(binary, decoded.next, &decoded))
			return false;
	return decoded.next == part.end;
}

// Up to the next jump or return. An indirect jump leaves the function if its frame has just been taken down.
static void search_run(struct exit_search *search, uint64_t address)
{
	struct function_extent part = *part_at(search, address);
	bool has_left_frame = false;
	struct decoded decoded;

	for (; address < part.end && !id_map_get(&search->seen, address) &&
	       decode(search->binary, address, &decoded);
	     address = decoded.next) {
		ZydisInstructionCategory category = decoded.instruction.meta.category;
		bool is_through_table = decoded.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
					decoded.operands[0].mem.base == ZYDIS_REGISTER_RIP;
		bool leaves = is_jump(&decoded) && (decoded.target ? !part_at(search, decoded.target)
								   : has_left_frame || is_through_table);

		id_map_set(&search->seen, address, true);
		if (category == ZYDIS_CATEGORY_RET || (leaves && category == ZYDIS_CATEGORY_UNCOND_BR))
			vector_push(&search->sites->exits, (struct probe_site){.address = address});
		else if (is_jump(&decoded) && decoded.target && !leaves)
			vector_push(&search->pending, decoded.target);
		search->sites->leaves_unseen |= leaves;
		if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR)
			return;
		if (writes_sp(&decoded))
			has_left_frame = shrinks_stack(&decoded);
	}
}

static void search_pending(struct exit_search *search)
{
	while (search->pending.count)
		search_run(search, search->pending.items[--search->pending.count]);
}

// A switch's cases and an exception's handlers are reached by no direct jump. Compilers keep data out of
// their x86-64 code, so where all of a part decodes, all of it is searched.
static void search_rest_of_part(struct exit_search *search, struct function_extent part)
{
	struct decoded decoded;

	if (!is_all_code(search->binary, part))
		return;
	for (uint64_t address = part.start; address < part.end && decode(search->binary, address, &decoded);
	     address = decoded.next) {
		search_run(search, address);
		search_pending(search);
	}
}

bool probe_sites_find(const struct binary *binary, struct function_search *search,
		      struct function_extent function, struct probe_sites *sites, struct error *err)
{
	struct exit_search exits = {.binary = binary, .functions = search, .sites = sites};

	if (!probe_site_at_entry(binary, function, &sites->entry))
		return fail(err, "it is not x86-64 code that dwell can probe safely");
	vector_push(&exits.parts, function);
	vector_push(&exits.pending, function.start);
	search_pending(&exits);
	for (size_t i = 0; i < exits.parts.count; i++)
		search_rest_of_part(&exits, exits.parts.items[i]);
	vector_free(&exits.parts);
	vector_free(&exits.pending);
	id_map_free(&exits.seen);
	return true;
}
