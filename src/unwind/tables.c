// Chooses where an address's rules come from, and caches them as steps.
#include "unwind/tables.h"

#include "base/intern.h"
#include "binary/debug_file.h"
#include "binary/go_binary.h"
#include "unwind/arch/code.h"
#include "unwind/arch/landmarks.h"
#include "unwind/cfi_index.h"
#include "unwind/cfi_program.h"
#include "unwind/function_starts.h"
#include "unwind/go.h"
#include "unwind/sframe.h"

enum { SEGMENT_SFRAME = 0x6474e554 };

struct tables {
	struct step_cache cache;
	struct binary *binary;
	struct arena steps;
	struct intern_table rules;
	struct id_map reachability, largest_frames;

	struct cfi_index eh_frame, debug_frame;
	struct sframe sframe;
	struct go_table go;
	struct function_starts starts;
	bool are_open, has_go, debug_frame_is_open, prefers_sframe;
	struct error refusal; // Of the .sframe.
	bool sframe_was_wanted;
};

static void tables_free(void *state)
{
	struct tables *tables = state;

	id_map_free(&tables->cache.steps);
	id_map_free(&tables->reachability);
	id_map_free(&tables->largest_frames);
	function_starts_free(&tables->starts);
	arena_free(&tables->steps);
	intern_table_free(&tables->rules);
	cfi_index_free(&tables->eh_frame);
	cfi_index_free(&tables->debug_frame);
	free(tables);
}

static struct tables *find_or_make(struct binary *binary)
{
	struct binary_slot *slot = binary_slot(binary, BINARY_SLOT_UNWIND);

	if (!slot->state) {
		struct tables *tables = NEW(struct tables);

		tables->binary = binary;
		*slot = (struct binary_slot){tables, tables_free};
	}
	return slot->state;
}

static struct section segment_contents(const struct binary *binary, uint32_t type)
{
	size_t count;
	const struct segment *segments = binary_segments(binary, &count);

	for (size_t i = 0; i < count; i++)
		if (segments[i].type == type)
			return binary_bytes_at_address(binary, segments[i].address);
	return (struct section){0};
}

// A file may have lost its section headers, and a static one has no .eh_frame_hdr.
static void open_eh_frame(struct tables *tables)
{
	struct cfi_index *index = &tables->eh_frame;

	index->section.is_32_bit = binary_architecture(tables->binary) == BINARY_NATIVE_32_BIT;
	uint64_t address = cfi_index_use_header(index, segment_contents(tables->binary, PT_GNU_EH_FRAME));

	index->section.contents = address ? binary_bytes_at_address(tables->binary, address)
					  : binary_section(tables->binary, ".eh_frame");
}

static void open_sframe(struct tables *tables)
{
	struct section contents = binary_section(tables->binary, ".sframe");

	if (!contents.size)
		contents = segment_contents(tables->binary, SEGMENT_SFRAME);
	if (contents.size)
		sframe_open(&tables->sframe, contents, &tables->refusal);
}

static bool open_tables(struct tables *tables)
{
	if (!binary_load(tables->binary) || binary_architecture(tables->binary) == BINARY_FOREIGN)
		return false;
	if (!tables->are_open) {
		open_eh_frame(tables);
		open_sframe(tables);
		tables->has_go = go_binary_load_table(tables->binary, &tables->go);
	}
	tables->are_open = true;
	return true;
}

struct step_cache *tables_of(struct binary *binary, enum call_graph preference)
{
	struct tables *tables = find_or_make(binary);

	// A file that was out of reach through one process may have been found through another.
	if (!tables->are_open && tables->cache.steps.count && open_tables(tables))
		id_map_free(&tables->cache.steps);
	tables->prefers_sframe = preference == CALL_GRAPH_SFRAME;
	return &tables->cache;
}

static struct cfi_index *debug_frame(struct tables *tables)
{
	if (!tables->debug_frame_is_open) {
		struct section contents = binary_section(tables->binary, ".debug_frame");
		struct binary *file = contents.bytes ? NULL : binary_debug_file(tables->binary);

		tables->debug_frame.section =
			(struct cfi_section){file ? binary_section(file, ".debug_frame") : contents, true,
					     tables->eh_frame.section.is_32_bit};
		tables->debug_frame_is_open = true;
	}
	return &tables->debug_frame;
}

static bool rules_from_cfi(struct cfi_index *index, uint64_t address, struct rules *rules)
{
	struct cfi_function function;

	return cfi_index_find(index, address, &function) &&
	       cfi_run(&index->section, &function, address, rules);
}

static bool rules_from_sframe(struct tables *tables, uint64_t address, struct rules *rules)
{
	tables->sframe_was_wanted = true;
	return sframe_rules(&tables->sframe, address, rules);
}

static bool rules_from_tables(struct tables *tables, uint64_t address, struct rules *rules)
{
	return (tables->prefers_sframe && rules_from_sframe(tables, address, rules)) ||
	       rules_from_cfi(&tables->eh_frame, address, rules) ||
	       rules_from_cfi(debug_frame(tables), address, rules) ||
	       rules_from_sframe(tables, address, rules);
}

static bool rules_from_code(struct tables *tables, uint64_t address, bool is_caller, struct rules *rules)
{
	uint64_t start;

	return code_follow_to_return(tables->binary, address, is_caller, rules) ||
	       (function_starts_find(&tables->starts, tables->binary, address - is_caller, &start) &&
		code_follow_from_start(tables->binary, start, address, rules));
}

static bool is_frameless(const struct rules *rules)
{
	const struct place *ip = &rules->registers[REGISTER_IP];

	return !rules->flags && rules->cfa.kind == PLACE_REGISTER && rules->cfa.base == REGISTER_SP &&
	       rules->cfa.offset == sizeof(uint64_t) && ip->kind == PLACE_AT_OFFSET &&
	       ip->offset == -rules->cfa.offset;
}

// Replaces the rules of a hand-written table that misses a function's whole frame, if the code proves it.
static bool correct_table(struct tables *tables, uint64_t address, struct rules *rules)
{
	struct address_range function;
	struct rules found, listed;

	if (!is_frameless(rules) ||
	    !unwind_function_range(tables->binary, address, &function.start, &function.end))
		return false;
	uint64_t moved_at = code_follow_kept_sp(tables->binary, function, address, &found);

	if (!moved_at || !rules_from_tables(tables, moved_at, &listed) || !is_frameless(&listed))
		return false;
	*rules = found;
	return true;
}

static bool is_simple(const struct rules *rules)
{
	const struct place *cfa = &rules->cfa, *ip = &rules->registers[REGISTER_IP],
			   *fp = &rules->registers[REGISTER_FP];

	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (rules->registers[number].kind > PLACE_AT_OFFSET)
			return false;
	return !rules->flags && cfa->kind == PLACE_REGISTER &&
	       (cfa->base == REGISTER_SP || cfa->base == REGISTER_FP) &&
	       cfa->offset == (int32_t)cfa->offset && ip->kind == PLACE_AT_OFFSET &&
	       ip->offset == -(int64_t)sizeof(uint64_t) && rules->registers[REGISTER_SP].kind == PLACE_SAME &&
	       (fp->kind == PLACE_SAME ||
		(fp->kind == PLACE_AT_OFFSET && fp->offset < 0 && fp->offset >= INT16_MIN));
}

void step_set_rules(struct step *step, const struct rules *rules)
{
	step->rules = rules;
	step->kind = rules->registers[REGISTER_IP].kind == PLACE_UNDEFINED ? STEP_ROOT
		     : is_simple(rules)                                    ? STEP_SIMPLE
									   : STEP_GENERAL;
	step->from_fp = rules->cfa.kind == PLACE_REGISTER && rules->cfa.base == REGISTER_FP;
	if (step->kind != STEP_SIMPLE)
		return;
	step->cfa_offset = (int32_t)rules->cfa.offset;
	step->fp_offset = (int16_t)rules->registers[REGISTER_FP].offset;
}

static void share_rules(struct tables *tables, struct step *step, const struct rules *rules)
{
	uint32_t id = intern(&tables->rules, rules, sizeof(*rules));

	step_set_rules(step, (const struct rules *)tables->rules.values.items[id].bytes);
}

static bool is_root(const struct binary *binary, uint64_t address, bool is_caller)
{
	return landmark_is_process_start(binary, address - is_caller) ||
	       landmark_is_thread_start(binary, address);
}

static bool compile_go(struct tables *tables, uint64_t address, bool is_caller, struct step *step)
{
	struct go_frame frame;
	struct rules rules;

	if (!tables->has_go || !go_table_frame(&tables->go, address - is_caller, &frame))
		return false;
	step->kind = go_rules(tables->binary, &frame, address, is_caller, &rules);
	step->is_from_table = step->is_go = true;
	step->is_return_site |= go_is_goroutine_exit(&frame);
	if (step->kind == STEP_GENERAL)
		share_rules(tables, step, &rules);
	return true;
}

static void compile(struct tables *tables, uint64_t address, bool is_caller, struct step *step)
{
	const struct binary *binary = tables->binary;
	struct rules rules;
	uint64_t target;

	step->is_return_site = is_caller && code_follows_call(binary, address, &target);
	step->is_after_clone = !is_caller && landmark_is_after_clone(binary, address);
	step->kind = STEP_UNKNOWN;
	if (landmark_is_signal_return(binary, address, &rules) && !step->is_return_site) {
		step->is_return_site = step->is_not_called = step->is_from_table = true;
		share_rules(tables, step, &rules);
	} else if (landmark_is_context_start(binary, address) && !step->is_return_site) {
		step->is_return_site = step->is_not_called = true;
		step->kind = STEP_ROOT;
	} else if (is_root(binary, address, is_caller)) {
		step->kind = STEP_ROOT;
	} else if (compile_go(tables, address, is_caller, step)) {
		return;
	} else if (rules_from_tables(tables, address - is_caller, &rules)) {
		step->is_return_site |= (rules.flags & RULE_INTERRUPTS) != 0;
		step->is_from_table = is_caller || !correct_table(tables, address, &rules);
		share_rules(tables, step, &rules);
	} else if ((step->is_return_site || !is_caller) &&
		   rules_from_code(tables, address, is_caller, &rules)) {
		share_rules(tables, step, &rules);
	}
}

struct step *tables_compile(struct step_cache *cache, uint64_t file_offset, bool is_caller)
{
	struct tables *tables = (struct tables *)cache;
	struct step *step = arena_allocate(&tables->steps, sizeof(*step));
	uint64_t address;

	if (!open_tables(tables))
		*step = (struct step){.kind = binary_load(tables->binary) ? STEP_UNSUPPORTED : STEP_NO_BINARY,
				      .is_return_site = true};
	else if (binary_offset_to_address(tables->binary, file_offset - is_caller, &address))
		compile(tables, address + is_caller, is_caller, step);
	else
		step->kind = STEP_UNKNOWN;
	id_map_put(&cache->steps, file_offset * 2 + is_caller, step);
	return step;
}

bool unwind_function_range(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
	struct tables *tables = find_or_make(binary);
	struct cfi_function function;
	struct go_frame frame;

	if (!open_tables(tables))
		return false;
	if (tables->has_go && go_table_frame(&tables->go, address, &frame))
		function.range = (struct address_range){frame.function_address, frame.function_end};
	else if (!cfi_index_find(&tables->eh_frame, address, &function) &&
		 !cfi_index_find(debug_frame(tables), address, &function) &&
		 !sframe_function_range(&tables->sframe, address, &function.range))
		return false;
	*start = function.range.start;
	*end = function.range.end;
	return true;
}

bool tables_starts_inside_frame(struct binary *binary, uint64_t start)
{
	uint64_t file_offset;
	const struct rules *rules =
		binary_address_to_offset(binary, start, &file_offset)
			? tables_step(&find_or_make(binary)->cache, file_offset, false)->rules
			: NULL;

	return rules && (rules->cfa.kind != PLACE_REGISTER || rules->cfa.base != REGISTER_SP ||
			 rules->cfa.offset > word_bytes(rules->flags & RULE_32_BIT));
}

enum reach tables_reach(struct binary *binary, uint64_t start, struct address_range goal)
{
	struct id_map *answers = &find_or_make(binary)->reachability;
	uint64_t key = start << 32 ^ goal.start;

	if (!id_map_get(answers, key))
		id_map_set(answers, key, code_reach(binary, start, goal));
	return (enum reach)id_map_get(answers, key);
}

uint64_t tables_largest_frame_bytes(struct binary *binary, struct address_range function)
{
	struct id_map *answers = &find_or_make(binary)->largest_frames;

	if (!id_map_get(answers, function.start))
		id_map_set(answers, function.start, code_largest_frame_bytes(binary, function));
	return id_map_get(answers, function.start);
}

void tables_clear_tags(struct binary *binary)
{
	id_map_for_each (entry, &find_or_make(binary)->cache.steps)
		((struct step *)entry->pointer)->tag = 0;
}

const char *tables_complaint(struct binary *binary)
{
	const struct tables *tables = find_or_make(binary);

	return tables->sframe_was_wanted && *tables->refusal.message ? tables->refusal.message : NULL;
}
