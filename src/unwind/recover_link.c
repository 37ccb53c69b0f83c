// procfs does not give a sleeper's link register, so nothing names the caller of a leaf such as syscall().
// But that caller has saved its own return address, and the call before that address names it. The lost
// return address is then that of the caller's call to the leaf.
#include "unwind/recover_link.h"

#include "binary/arch/arm64_stub.h"
#include "binary/dynamic_symbols.h"
#include "unwind/arch/code_reader.h"
#include "unwind/call_site.h"

enum {
	// How far above the leaf the caller's return address may lie. GCC puts it at the bottom of a frame,
	// and LLVM at the top.
	SEARCHED_BYTES = 1024,
	FUNCTIONS_MAX = 8,            // That one call may lead to, through versions and tail calls.
	FUNCTION_BYTES_MAX = 1 << 16, // Bounds the search of one function to well under a millisecond.
};

struct function {
	const struct mapping *mapping;
	uint64_t bias; // From its ELF addresses to those in the process.
	struct address_range range;
};

struct search {
	struct walker *walker;
	struct function leaf;
	uint64_t sp, slot; // The caller's SP, and where its return address is taken to lie.
	struct function functions[FUNCTIONS_MAX];
	unsigned function_count;
	bool is_in_doubt; // Some function that the call may lead to could not be searched.

	const struct function *caller;
	uint64_t return_address; // In the process.
	unsigned call_count;
};

static void add_function(struct search *search, const struct mapping *mapping, uint64_t address)
{
	struct function function = {.mapping = mapping};
	uint64_t offset;

	if (!binary_address_to_offset(mapping->binary, address, &offset) ||
	    offset - mapping->file_offset >= mapping->end - mapping->start)
		return;
	function.bias = mapping->start + offset - mapping->file_offset - address;
	if (!tables_function_range(mapping->binary, address, &function.range) ||
	    function.range.end - function.range.start > FUNCTION_BYTES_MAX) {
		search->is_in_doubt = true;
		return;
	}
	for (unsigned i = 0; i < search->function_count; i++)
		if (search->functions[i].mapping == mapping &&
		    search->functions[i].range.start == function.range.start)
			return;
	if (search->function_count == FUNCTIONS_MAX)
		search->is_in_doubt = true;
	else
		search->functions[search->function_count++] = function;
}

// The name that a PLT stub at the address leads to, or NULL.
static const char *import_at(struct binary *binary, uint64_t address)
{
	uint64_t slot = arm64_stub_slot(binary, address);

	return slot ? binary_import_at(binary, slot) : NULL;
}

// Adds what a call or a jump to the ELF address can enter.
static void add_targets(struct search *search, const struct mapping *from, uint64_t target)
{
	struct address_space space = search->walker->space;
	const char *name = import_at(from->binary, target);

	if (!name) {
		add_function(search, from, target);
		return;
	}
	for (const struct mapping *mapping = space.mappings; mapping < space.mappings + space.count;
	     mapping++) {
		size_t position = 0;

		if (mapping->binary && binary_load(mapping->binary) &&
		    binary_architecture(mapping->binary) == ARCHITECTURE_ARM64)
			while ((target = binary_next_export(mapping->binary, name, &position)))
				add_function(search, mapping, target);
	}
}

static bool leads_to_leaf(const struct search *search, struct binary *binary, uint64_t target)
{
	const struct function *leaf = &search->leaf;
	const char *name = import_at(binary, target);
	size_t position = 0;

	if (!name)
		return binary == leaf->mapping->binary &&
		       tables_reach(binary, target, leaf->range) == REACH_SURELY;
	while ((target = binary_next_export(leaf->mapping->binary, name, &position)))
		if (tables_reach(leaf->mapping->binary, target, leaf->range) == REACH_SURELY)
			return true;
	return false;
}

// Whether the function, when it makes the call before the address, has its return address in the slot.
static bool fits_slot(struct search *search, const struct function *function, uint64_t return_address)
{
	struct binary *binary = function->mapping->binary;
	struct walk_frame frame;

	if (!walk_locate(search->walker, return_address + function->bias, true, &frame) ||
	    !frame.cached_rule->rules)
		return false;
	const struct rules *rules = frame.cached_rule->rules;
	uint64_t frame_bytes = (uint64_t)rules->cfa.offset;

	if (frame.cached_rule->from_fp)
		frame_bytes = code_reader_of(binary)
				      ->read_prologue(binary, function->range.start, return_address)
				      .frame_bytes;
	return rules->registers[REGISTER_IP].kind == REGISTER_RULE_AT_OFFSET &&
	       search->sp + frame_bytes + (uint64_t)rules->registers[REGISTER_IP].offset == search->slot;
}

static void search_function(struct search *search, const struct function *function)
{
	struct binary *binary = function->mapping->binary;
	uint32_t instruction;

	for (uint64_t address = function->range.start, target;
	     address < function->range.end && arm64_fetch(binary, address, &instruction);
	     address += ARM64_INSTRUCTION_BYTES) {
		enum arm64_flow flow = arm64_flow_of(instruction, address, &target);
		uint64_t next = address + ARM64_INSTRUCTION_BYTES;

		if (flow == ARM64_JUMP && (target < function->range.start || target >= function->range.end))
			add_targets(search, function->mapping, target);
		if (flow != ARM64_CALL || !leads_to_leaf(search, binary, target) ||
		    !fits_slot(search, function, next))
			continue;
		search->is_in_doubt |= search->caller && search->caller != function;
		search->caller = function;
		search->return_address = next + function->bias;
		search->call_count++;
	}
}

// Whether exactly one of the functions that the outer call can lead to calls the leaf from a frame that fits.
static bool find_caller(struct search *search, const struct walk_frame *outer)
{
	struct site site = site_of(outer);
	uint64_t call = site.address - ARM64_INSTRUCTION_BYTES, target;
	uint32_t instruction;

	if (!site.binary || !arm64_fetch(site.binary, call, &instruction) ||
	    arm64_flow_of(instruction, call, &target) != ARM64_CALL)
		return false;
	add_targets(search, outer->mapping, target);
	for (unsigned i = 0; i < search->function_count; i++)
		search_function(search, &search->functions[i]);
	return search->caller && !search->is_in_doubt;
}

static enum walk_end try_caller(const struct search *search, struct registers registers, trial_walk walk_on)
{
	struct walker *walker = search->walker;
	struct walk_frame *caller = &walker->frames[walker->count];

	register_set(&registers, REGISTER_LINK, search->return_address);
	enum walk_end end = finish_trial(walker, walker->count, &registers, walk_on);

	// Where the function calls the leaf in several places, it is shown without one.
	if (end == WALK_ROOT && search->call_count > 1)
		walk_locate(walker, search->caller->range.start + search->caller->bias, false, caller);
	return end;
}

enum walk_end recover_link_register(struct walker *walker, const struct registers *registers,
				    trial_walk walk_on)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	const struct rules *rules = frame->cached_rule->rules;
	struct function leaf = {.mapping = frame->mapping};
	uint64_t sp = frame->sp + (uint64_t)rules->cfa.offset;
	uint32_t count = walker->count;
	struct walk_frame outer;

	if (rules->cfa.base != REGISTER_SP ||
	    !tables_function_range(leaf.mapping->binary, site_of(frame).address, &leaf.range))
		return give_up(walker, count);
	for (uint64_t slot = sp; slot < sp + SEARCHED_BYTES && walker->trials_left;
	     slot += sizeof(uint64_t)) {
		struct search search = {.walker = walker, .leaf = leaf, .sp = sp, .slot = slot};

		if (!walk_read_caller(walker, slot, sizeof(uint64_t), &outer))
			continue;
		walker->trials_left--;
		walker->count = count;
		if (find_caller(&search, &outer) && try_caller(&search, *registers, walk_on) == WALK_ROOT)
			return WALK_ROOT;
		// An old return address in the caller's frame is passed over only if its call cannot be the
		// one.
		if (!search.function_count || search.is_in_doubt || search.caller)
			break;
	}
	return give_up(walker, count);
}
