// Unwinds code without tables, by following it while tracking SP, FP and the link register.
#include "base/cleanup.h"
#include "base/id_map.h"
#include "base/vector.h"
#include "binary/arch/arm64_stub.h"
#include "unwind/arch/arm64/decode.h"
#include "unwind/arch/arm64/reader.h"
#include "unwind/arch/emulated_value.h"

enum {
	INSTRUCTIONS_MAX = 4096,        // Bounds one address to well under a millisecond.
	EPILOGUE_INSTRUCTIONS_MAX = 32, // Twice what it takes to restore every saved register.
	// stp x16, x30, [sp, #-16]!: the PLT's header pushes these for the dynamic linker.
	LAZY_BINDING_PUSH = 0xa9bf7bf0,
	LAZY_BINDING_BYTES = 16,
	NO_REGISTER = 32,
};

struct tracked {
	struct value now;
	struct value slot, saved; // Where this path first stored the register, and what it held.
};

struct path {
	uint64_t address;
	struct value sp;
	struct tracked fp, link;
	unsigned constant_register; // The last one that got a constant, as the size of a large frame does.
	int64_t constant;
	bool has_called;
};

struct emulation {
	const struct binary *binary;
	struct id_map visited; // To the fingerprint of SP there.
	// A call may never return, and the bytes after it are then another function. So paths that have
	// passed a call are tried only after all others.
	VECTOR(struct path) ready, past_call;
	struct rules *rules;
	uint64_t goal; // Not 0: the emulation runs from a function's start to here, not to a return.
};

enum outcome { GOES_ON, STOPS, CONCLUDES };

static bool is_unchanged(struct value value, unsigned base)
{
	return same_sum(value, (struct value){VALUE_SUM, base, 0});
}

static struct value value_of(const struct path *path, unsigned number)
{
	return number == ARM64_SP ? path->sp : number == ARM64_FP ? path->fp.now : (struct value){0};
}

static struct value load(const struct path *path, struct value address)
{
	if (same_sum(address, path->fp.slot))
		return path->fp.saved;
	if (same_sum(address, path->link.slot))
		return path->link.saved;
	// What the path stored through one register cannot be told from what it loads through another.
	if (address.kind != VALUE_SUM || path->link.slot.kind != VALUE_UNKNOWN)
		return (struct value){0};
	return (struct value){VALUE_LOADED, address.base, address.offset};
}

// What an instruction that may write the register leaves in it.
static struct value result_of(const struct path *path, uint32_t instruction, unsigned number)
{
	struct arm64_access access;
	int64_t constant;
	unsigned addend;
	int sign;

	if (arm64_adds_constant(instruction, &constant))
		return moved(value_of(path, arm64_source(instruction)), constant);
	if (arm64_moves_sp_by_register(instruction, &addend, &sign))
		return addend == path->constant_register ? moved(path->sp, sign * path->constant)
							 : (struct value){0};
	if (!arm64_decode_access(instruction, &access))
		return (struct value){0};
	struct value base = value_of(path, access.base);

	if (access.is_load && number != ARM64_SP && accesses_word(&access, number, &constant))
		return load(path, moved(base, constant));
	return access.base == number && access.base_change ? moved(base, access.base_change)
							   : (struct value){0};
}

static void note_store(struct path *path, const struct arm64_access *access, unsigned number)
{
	struct tracked *stored = number == ARM64_FP ? &path->fp : &path->link;
	int64_t offset;

	if (stored->slot.kind == VALUE_UNKNOWN && accesses_word(access, number, &offset)) {
		stored->slot = moved(value_of(path, access->base), offset);
		stored->saved = stored->now;
	}
}

static void execute(struct path *path, uint32_t instruction)
{
	struct arm64_access access;

	if (arm64_decode_access(instruction, &access) && !access.is_load) {
		note_store(path, &access, ARM64_FP);
		note_store(path, &access, ARM64_LINK);
	}
	struct path before = *path;

	if (arm64_may_write(instruction, ARM64_SP))
		path->sp = moved(result_of(&before, instruction, ARM64_SP), 0);
	if (arm64_may_write(instruction, ARM64_FP))
		path->fp.now = result_of(&before, instruction, ARM64_FP);
	if (arm64_may_write(instruction, ARM64_LINK))
		path->link.now = result_of(&before, instruction, ARM64_LINK);
	if ((instruction & 0xffe00000) == 0xd2800000) { // mov xN, #constant
		path->constant_register = arm64_destination(instruction);
		path->constant = arm64_field(instruction, 5, 16);
	} else if (arm64_destination(instruction) == path->constant_register) {
		path->constant_register = NO_REGISTER;
	}
}

// The rule that gives `value`, which started out in the register `own` if it is unchanged.
static struct register_rule rule_for(struct value value, unsigned own, struct value cfa)
{
	if (is_unchanged(value, own))
		return own == REGISTER_LINK ? register_rule_in(own) : (struct register_rule){0};
	if (value.kind != VALUE_LOADED)
		return (struct register_rule){.kind = REGISTER_RULE_UNDEFINED};
	if (value.base == cfa.base)
		return register_rule_at(value.offset - cfa.offset);
	return (struct register_rule){
		.kind = REGISTER_RULE_AT_REGISTER, .base = value.base, .offset = value.offset};
}

static enum outcome conclude(const struct emulation *emulation, struct value cfa, struct value fp,
			     struct value link)
{
	struct register_rule ip = rule_for(link, REGISTER_LINK, cfa);

	if (cfa.kind != VALUE_SUM || cfa.offset < 0 || ip.kind == REGISTER_RULE_UNDEFINED)
		return STOPS;
	*emulation->rules = rules_for_frame(cfa.base, cfa.offset, ARCHITECTURE_ARM64);
	emulation->rules->registers[REGISTER_IP] = ip;
	emulation->rules->registers[REGISTER_FP] = rule_for(fp, REGISTER_FP, cfa);
	rules_forget_others(emulation->rules);
	return CONCLUDES;
}

static enum outcome leave(const struct emulation *emulation, const struct path *path, int64_t pushed_bytes)
{
	return emulation->goal
		       ? STOPS
		       : conclude(emulation, moved(path->sp, pushed_bytes), path->fp.now, path->link.now);
}

// A jump from a PLT stub is a tail call, and so is one after an epilogue. Any other may be a switch.
static enum outcome jump_indirectly(const struct emulation *emulation, const struct path *path, uint64_t jump)
{
	// Between the stub's `adrp` and its jump lie `ldr`, `add` and perhaps an authentication.
	for (uint64_t back = 3; back <= 4; back++) {
		uint64_t stub = jump - back * ARM64_INSTRUCTION_BYTES;

		if (arm64_stub_slot(emulation->binary, stub))
			return leave(emulation, path,
				     arm64_at(emulation->binary, stub - ARM64_INSTRUCTION_BYTES) ==
						     LAZY_BINDING_PUSH
					     ? LAZY_BINDING_BYTES
					     : 0);
	}
	struct value link = path->link.now;

	return link.kind == VALUE_LOADED && link.base == path->sp.base && link.offset < path->sp.offset
		       ? leave(emulation, path, 0)
		       : STOPS;
}

// Hand-written code jumps into a row of pieces of one size, all in its own frame:
//     adr xN, piece; add xN, xN, xM, lsl #size; br xN
// Returns the piece that it names, or 0 for any other jump.
static uint64_t piece_jumped_to(const struct binary *binary, uint64_t jump)
{
	uint64_t start = jump - UINT64_C(2) * ARM64_INSTRUCTION_BYTES;
	uint32_t adr = arm64_at(binary, start), add = arm64_at(binary, jump - ARM64_INSTRUCTION_BYTES);
	unsigned number = arm64_source(arm64_at(binary, jump));

	if ((adr & 0x9f00001f) != (0x10000000 | number) ||
	    (add & 0xffe003ff) != (0x8b000000 | number << 5 | number) || arm64_field(add, 10, 6) <= 2)
		return 0;
	return start + (uint64_t)arm64_signed_field(adr, 5, 19) * ARM64_INSTRUCTION_BYTES;
}

// Where the register's value from the function's start now is, in terms of the registers at the goal. `cfa`
// is in those terms too.
static struct value first_value(const struct path *path, const struct tracked *tracked, unsigned own,
				struct value cfa)
{
	bool is_popped = path->sp.kind == VALUE_SUM && tracked->slot.offset < path->sp.offset;

	if (is_unchanged(tracked->saved, own) && tracked->slot.kind == VALUE_SUM &&
	    tracked->slot.base == REGISTER_SP && !is_popped)
		return (struct value){VALUE_LOADED, cfa.base, cfa.offset + tracked->slot.offset};
	return is_unchanged(tracked->now, own) ? tracked->now : (struct value){0};
}

// Here values are in terms of the registers at the function's start, when SP was the CFA.
static enum outcome arrive(const struct emulation *emulation, const struct path *path)
{
	bool is_linked = same_sum(path->fp.now, path->fp.slot);
	struct value base = is_linked ? path->fp.now : path->sp;
	struct value cfa = {VALUE_SUM, is_linked ? REGISTER_FP : REGISTER_SP, -base.offset};

	// With SP unknown and no frame record, or FP reloaded from elsewhere, the code has switched stacks.
	if (base.kind != VALUE_SUM || base.base != REGISTER_SP)
		return STOPS;
	return conclude(emulation, cfa, first_value(path, &path->fp, REGISTER_FP, cfa),
			first_value(path, &path->link, REGISTER_LINK, cfa));
}

// Tells one value of SP from another. Never 0.
static uint64_t fingerprint(struct value sp)
{
	return sp.kind == VALUE_SUM ? (uint64_t)sp.offset << 8 | sp.base : 1;
}

// A loop that moves SP, as one that probes a large frame does, leaves it unknown to the paths that lead out
// of it.
static enum outcome revisit(struct emulation *emulation, const struct path *path, uint64_t earlier)
{
	if (!path->has_called && earlier != fingerprint(path->sp))
		vector_for_each (other, &emulation->ready)
			other->sp = (struct value){0};
	return STOPS;
}

static enum outcome follow_instruction(struct emulation *emulation, struct path *path)
{
	uint64_t address = path->address, target;

	if (emulation->goal && address == emulation->goal)
		return arrive(emulation, path);
	if (id_map_get(&emulation->visited, address))
		return revisit(emulation, path, id_map_get(&emulation->visited, address));
	if (emulation->visited.count >= INSTRUCTIONS_MAX)
		return STOPS;
	id_map_set(&emulation->visited, address, fingerprint(path->sp));
	uint32_t instruction = arm64_at(emulation->binary, address);

	path->address += ARM64_INSTRUCTION_BYTES;
	switch (arm64_flow_of(instruction, address, &target)) {
	case ARM64_RETURN:
		// retaa and retab have 31 in the register's field.
		return arm64_source(instruction) >= ARM64_LINK ? leave(emulation, path, 0) : STOPS;
	case ARM64_CALL:
	case ARM64_INDIRECT_CALL:
		// If the call never returns, the next function saves and restores this unknown value, and so
		// leads to no conclusion.
		path->link.now = (struct value){0};
		path->has_called = true;
		path->constant_register = NO_REGISTER;
		vector_push(&emulation->past_call, *path);
		return STOPS;
	case ARM64_BRANCH:
		vector_push(&emulation->ready, *path);
		path->address = target;
		return GOES_ON;
	case ARM64_JUMP:
		path->address = target;
		return GOES_ON;
	case ARM64_INDIRECT_JUMP:
		path->address = piece_jumped_to(emulation->binary, address);
		return path->address ? GOES_ON : jump_indirectly(emulation, path, address);
	case ARM64_TRAP:
		return STOPS;
	default:
		execute(path, instruction);
		return GOES_ON;
	}
}

static bool follow(struct emulation emulation, uint64_t address, bool after_call)
{
	struct path path = {.address = address,
			    .sp = {VALUE_SUM, REGISTER_SP, 0},
			    .fp.now = {VALUE_SUM, REGISTER_FP, 0},
			    .link.now = {after_call ? VALUE_UNKNOWN : VALUE_SUM, REGISTER_LINK, 0},
			    .constant_register = NO_REGISTER};
	enum outcome outcome = STOPS;

	vector_push(&emulation.ready, path);
	for (size_t taken = 0;
	     outcome != CONCLUDES && (emulation.ready.count || taken < emulation.past_call.count);) {
		path = emulation.ready.count ? emulation.ready.items[--emulation.ready.count]
					     : emulation.past_call.items[taken++];
		do
			outcome = follow_instruction(&emulation, &path);
		while (outcome == GOES_ON);
	}
	id_map_free(&emulation.visited);
	vector_free(&emulation.ready);
	vector_free(&emulation.past_call);
	return outcome == CONCLUDES;
}

bool arm64_follow_to_return(const struct binary *binary, uint64_t address, bool after_call,
			    struct rules *rules)
{
	return follow((struct emulation){.binary = binary, .rules = rules}, address, after_call);
}

bool arm64_follow_from_start(const struct binary *binary, uint64_t function_start, uint64_t address,
			     struct rules *rules)
{
	return follow((struct emulation){.binary = binary, .rules = rules, .goal = address}, function_start,
		      false);
}

// For a table that lists a frame: whether the code is in an epilogue that has taken part of it down.
static bool has_left_frame(const struct binary *binary, uint64_t address, const struct rules *listed,
			   struct rules *found)
{
	for (uint64_t next = address, target;; next += ARM64_INSTRUCTION_BYTES) {
		enum arm64_flow flow = arm64_flow_of(arm64_at(binary, next), next, &target);

		if (flow == ARM64_RETURN || flow == ARM64_JUMP || flow == ARM64_INDIRECT_JUMP)
			break;
		if (flow != ARM64_GOES_ON ||
		    next - address == (uint64_t)EPILOGUE_INSTRUCTIONS_MAX * ARM64_INSTRUCTION_BYTES)
			return false;
	}
	if (!arm64_follow_to_return(binary, address, false, found) || found->cfa.base != REGISTER_SP)
		return false;
	return listed->cfa.base == REGISTER_SP
		       ? found->cfa.offset != listed->cfa.offset
		       : listed->cfa.base == REGISTER_FP &&
				 found->registers[REGISTER_FP].kind == REGISTER_RULE_SAME;
}

// For a table that lists no frame. Code can have one even at its start, as the target of the PLT's header
// does.
static bool has_unlisted_frame(const struct binary *binary, struct address_range function, uint64_t address,
			       struct rules *found)
{
	return ((address != function.start &&
		 arm64_follow_from_start(binary, function.start, address, found)) ||
		arm64_follow_to_return(binary, address, false, found)) &&
	       !rules_are_frameless(found);
}

// Up to version 14, LLVM describes a frame only once the prologue is over, and not that an epilogue takes it
// down. Hand-written code often describes none.
uint64_t arm64_correct_rules(const struct binary *binary, struct address_range function, uint64_t address,
			     struct rules *rules)
{
	struct rules found;

	if (rules->flags || rules->cfa.kind != REGISTER_RULE_IS_REGISTER ||
	    rules->registers[REGISTER_IP].kind == REGISTER_RULE_UNDEFINED ||
	    rules->registers[REGISTER_SP].kind != REGISTER_RULE_SAME)
		return 0;
	bool is_false = rules_are_frameless(rules) ? has_unlisted_frame(binary, function, address, &found)
						   : has_left_frame(binary, address, rules, &found);

	if (!is_false)
		return 0;
	*rules = found;
	return address;
}
