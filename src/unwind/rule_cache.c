// Chooses where an address's rules come from, and caches the result.
#include "unwind/rule_cache.h"

#include "base/intern.h"
#include "binary/debug_file.h"
#include "unwind/arch/code_reader.h"
#include "unwind/cfi_index.h"
#include "unwind/cfi_program.h"
#include "unwind/function_starts.h"
#include "unwind/managed_frames.h"
#include "unwind/sframe.h"

enum { SEGMENT_SFRAME = 0x6474e554 }; // PT_GNU_SFRAME, which older <elf.h> lacks.

struct tables {
	struct rule_cache cache;
	struct binary *binary;
	struct arena cached_rules;
	struct intern_table rules;
	struct id_map reachability, largest_frames, endless_functions;

	struct cfi_index eh_frame, debug_frame;
	struct sframe sframe;
	struct function_table *managed; // A language runtime's own table, or NULL.
	struct function_starts starts;
	bool are_open, debug_frame_is_open, prefers_sframe;
	struct error refusal; // Of the .sframe.
	bool sframe_was_wanted;
};

static void tables_free(void *state)
{
	struct tables *tables = state;

	id_map_free(&tables->cache.cached_rules);
	id_map_free(&tables->reachability);
	id_map_free(&tables->largest_frames);
	id_map_free(&tables->endless_functions);
	function_starts_free(&tables->starts);
	arena_free(&tables->cached_rules);
	intern_table_free(&tables->rules);
	cfi_index_free(&tables->eh_frame);
	cfi_index_free(&tables->debug_frame);
	free(tables->managed);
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

	index->section.architecture = binary_architecture(tables->binary);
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
		sframe_open(&tables->sframe, contents, binary_architecture(tables->binary), &tables->refusal);
}

static bool open_tables(struct tables *tables)
{
	if (!binary_load(tables->binary) || !code_is_readable(tables->binary))
		return false;
	if (!tables->are_open) {
		open_eh_frame(tables);
		open_sframe(tables);
		tables->managed = runtimes_open_function_table(tables->binary);
	}
	tables->are_open = true;
	return true;
}

struct rule_cache *rule_cache_of(struct binary *binary, enum call_graph preference)
{
	struct tables *tables = find_or_make(binary);

	// A file that was out of reach through one process may have been found through another.
	if (!tables->are_open && tables->cache.cached_rules.count && open_tables(tables))
		id_map_free(&tables->cache.cached_rules);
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
					     tables->eh_frame.section.architecture};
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
	const struct code_reader *code = code_reader_of(tables->binary);
	struct address_range function;

	return code->follow_to_return(tables->binary, address, is_caller, rules) ||
	       (function_starts_find(&tables->starts, tables->binary, address - is_caller, &function) &&
		code->follow_from_start(tables->binary, function.start, address, rules));
}

// Replaces a leaf's rules where the code proves its table wrong.
static bool correct_table(struct tables *tables, uint64_t address, struct rules *rules)
{
	struct address_range function;
	struct rules found = *rules, listed;

	if (!unwind_function_range(tables->binary, address, &function.start, &function.end))
		return false;
	uint64_t checked =
		code_reader_of(tables->binary)->correct_rules(tables->binary, function, address, &found);

	if (!checked || !rules_from_tables(tables, checked, &listed) ||
	    memcmp(&listed, rules, sizeof(listed)) != 0)
		return false;
	*rules = found;
	return true;
}

static bool is_switching_context(struct tables *tables, uint64_t address, bool is_caller,
				 const struct rules *rules)
{
	const struct code_reader *code = code_reader_of(tables->binary);
	bool is_throw = code->rules_are_of_throw(rules);
	struct address_range function;

	if ((!is_throw && (is_caller || !rules_are_frameless(rules))) ||
	    !unwind_function_range(tables->binary, address - is_caller, &function.start, &function.end))
		return false;
	return is_throw ? code->throw_is_landing(tables->binary, function, address)
			: code->context_is_being_loaded(tables->binary, function, address);
}

static bool is_saved_nearby(const struct register_rule *rule)
{
	return rule->kind == REGISTER_RULE_AT_OFFSET && rule->offset < 0 && rule->offset >= INT16_MIN;
}

static bool is_simple(const struct rules *rules)
{
	const struct register_rule *cfa = &rules->cfa, *ip = &rules->registers[REGISTER_IP],
				   *fp = &rules->registers[REGISTER_FP];

	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (rules->registers[number].kind > REGISTER_RULE_AT_OFFSET)
			return false;
	return !rules->flags && !architecture_is_32_bit(rules->architecture) &&
	       cfa->kind == REGISTER_RULE_IS_REGISTER &&
	       (cfa->base == REGISTER_SP || cfa->base == REGISTER_FP) &&
	       (uint64_t)cfa->offset ==
		       (uint16_t)((uint64_t)cfa->offset / sizeof(uint64_t)) * sizeof(uint64_t) &&
	       is_saved_nearby(ip) &&
	       (has_link_register(rules->architecture) || ip->offset == -(int64_t)sizeof(uint64_t)) &&
	       rules->registers[REGISTER_SP].kind == REGISTER_RULE_SAME &&
	       (fp->kind == REGISTER_RULE_SAME || is_saved_nearby(fp));
}

void cached_rule_set(struct cached_rule *cached_rule, const struct rules *rules)
{
	cached_rule->rules = rules;
	cached_rule->kind = rules->registers[REGISTER_IP].kind == REGISTER_RULE_UNDEFINED ? CACHED_RULE_ROOT
			    : is_simple(rules)                                            ? CACHED_RULE_SIMPLE
					       : CACHED_RULE_GENERAL;
	cached_rule->from_fp = rules->cfa.kind == REGISTER_RULE_IS_REGISTER && rules->cfa.base == REGISTER_FP;
	if (cached_rule->kind != CACHED_RULE_SIMPLE)
		return;
	cached_rule->cfa_words = (uint16_t)((uint64_t)rules->cfa.offset / sizeof(uint64_t));
	cached_rule->ip_offset = (int16_t)rules->registers[REGISTER_IP].offset;
	cached_rule->fp_offset = (int16_t)rules->registers[REGISTER_FP].offset;
}

static void share_rules(struct tables *tables, struct cached_rule *cached_rule, const struct rules *rules)
{
	uint32_t id = intern(&tables->rules, rules, sizeof(*rules));

	cached_rule_set(cached_rule, (const struct rules *)tables->rules.values.items[id].bytes);
}

static bool is_root(const struct binary *binary, uint64_t address, bool is_caller)
{
	return code_reader_of(binary)->is_process_start(binary, address - is_caller) ||
	       code_reader_of(binary)->is_thread_start(binary, address);
}

// For an address that no call precedes: whether a coroutine library put it on a new stack, as the return
// address of the coroutine's first function. Its table may say so, by giving that code no caller.
static bool is_coroutine_exit(struct tables *tables, uint64_t address, bool is_caller)
{
	struct rules rules;

	if (code_reader_of(tables->binary)->is_context_start(tables->binary, address))
		return true;
	if (!is_caller || code_reader_of(tables->binary)->is_process_start(tables->binary, address))
		return false;
	return code_reader_of(tables->binary)->is_dead_end(tables->binary, address) ||
	       (rules_from_tables(tables, address, &rules) &&
		rules.registers[REGISTER_IP].kind == REGISTER_RULE_UNDEFINED);
}

static bool compile_managed(struct tables *tables, uint64_t address, bool is_caller,
			    struct cached_rule *cached_rule)
{
	struct managed_frame frame;
	struct rules rules = {0};

	if (!tables->managed || !tables->managed->find_frame(tables->managed, address - is_caller, &frame))
		return false;
	cached_rule->kind = managed_frame_rules(tables->binary, &frame, address, is_caller, &rules);
	cached_rule->is_from_table = cached_rule->is_managed = true;
	cached_rule->is_return_site |= frame.is_return_site;
	if (cached_rule->kind == CACHED_RULE_GENERAL)
		share_rules(tables, cached_rule, &rules);
	else if (cached_rule->kind == CACHED_RULE_SYSTEM_STACK)
		cached_rule->cfa_words = (uint16_t)((uint64_t)rules.cfa.offset / sizeof(uint64_t));
	return true;
}

// On arm64, GCC's tables count from SP even in a function that has set FP, and code that sets none may still
// save it.
static bool keeps_frame_pointer(struct tables *tables, uint64_t return_address, const struct rules *rules)
{
	struct address_range function;

	return has_link_register(rules->architecture) && rules_save_record(rules) &&
	       tables_function_range(tables->binary, return_address - 1, &function) &&
	       code_reader_of(tables->binary)
		       ->read_prologue(tables->binary, function.start, return_address)
		       .sets_frame_pointer;
}

static void compile(struct tables *tables, uint64_t address, bool is_caller, struct cached_rule *cached_rule)
{
	const struct binary *binary = tables->binary;
	const struct code_reader *code = code_reader_of(binary);
	struct rules rules;
	uint64_t target;

	cached_rule->is_return_site = is_caller && code->follows_call(binary, address, &target);
	cached_rule->is_after_clone = !is_caller && code->is_after_clone(binary, address);
	cached_rule->kind = CACHED_RULE_UNKNOWN;
	if (code->is_signal_return(binary, address, &rules) && !cached_rule->is_return_site) {
		cached_rule->is_return_site = cached_rule->is_not_called = cached_rule->is_from_table = true;
		share_rules(tables, cached_rule, &rules);
	} else if (!cached_rule->is_return_site && is_coroutine_exit(tables, address, is_caller)) {
		cached_rule->is_return_site = cached_rule->is_not_called = true;
		cached_rule->kind = CACHED_RULE_ROOT;
	} else if (is_root(binary, address, is_caller)) {
		cached_rule->kind = CACHED_RULE_ROOT;
	} else if (compile_managed(tables, address, is_caller, cached_rule)) {
		return;
	} else if (rules_from_tables(tables, address - is_caller, &rules)) {
		cached_rule->is_return_site |= (rules.flags & RULE_INTERRUPTS) != 0;
		cached_rule->is_from_table = is_caller || !correct_table(tables, address, &rules);
		share_rules(tables, cached_rule, &rules);
		if (is_switching_context(tables, address, is_caller, &rules)) {
			cached_rule->kind = is_caller ? CACHED_RULE_LANDING : CACHED_RULE_CONTEXT_SWITCH;
			cached_rule->from_fp = false;
		}
	} else if (!is_caller && code->context_is_switched_at(binary, address)) {
		cached_rule->kind = CACHED_RULE_CONTEXT_SWITCH;
	} else if ((cached_rule->is_return_site || !is_caller) &&
		   rules_from_code(tables, address, is_caller, &rules)) {
		share_rules(tables, cached_rule, &rules);
	}
	cached_rule->sets_fp =
		is_caller && cached_rule->rules && keeps_frame_pointer(tables, address, cached_rule->rules);
}

struct cached_rule *rule_cache_compile(struct rule_cache *cache, uint64_t file_offset, bool is_caller)
{
	struct tables *tables = (struct tables *)cache;
	struct cached_rule *cached_rule = arena_allocate(&tables->cached_rules, sizeof(*cached_rule));
	uint64_t address;

	if (!open_tables(tables))
		*cached_rule = (struct cached_rule){
			.kind = binary_load(tables->binary) ? CACHED_RULE_UNSUPPORTED : CACHED_RULE_NO_BINARY,
			.is_return_site = true};
	else if (binary_offset_to_address(tables->binary, file_offset - is_caller, &address))
		compile(tables, address + is_caller, is_caller, cached_rule);
	else
		cached_rule->kind = CACHED_RULE_UNKNOWN;
	id_map_put(&cache->cached_rules, file_offset * 2 + is_caller, cached_rule);
	return cached_rule;
}

bool unwind_function_range(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
	struct tables *tables = find_or_make(binary);
	struct cfi_function function;
	struct managed_frame frame;

	if (!open_tables(tables))
		return false;
	if (tables->managed && tables->managed->find_frame(tables->managed, address, &frame))
		function.range = (struct address_range){frame.function_address, frame.function_end};
	else if (!cfi_index_find(&tables->eh_frame, address, &function) &&
		 !cfi_index_find(debug_frame(tables), address, &function) &&
		 !sframe_function_range(&tables->sframe, address, &function.range))
		return false;
	*start = function.range.start;
	*end = function.range.end;
	return true;
}

bool tables_function_range(struct binary *binary, uint64_t address, struct address_range *range)
{
	return unwind_function_range(binary, address, &range->start, &range->end) ||
	       function_starts_find(&find_or_make(binary)->starts, binary, address, range);
}

bool tables_starts_inside_frame(struct binary *binary, uint64_t start)
{
	uint64_t file_offset;
	const struct rules *rules =
		binary_address_to_offset(binary, start, &file_offset)
			? rule_cache_find(&find_or_make(binary)->cache, file_offset, false)->rules
			: NULL;

	return rules && (rules->cfa.kind != REGISTER_RULE_IS_REGISTER || rules->cfa.base != REGISTER_SP ||
			 rules->cfa.offset > pushed_by_call(rules->architecture));
}

enum reach tables_reach(struct binary *binary, uint64_t start, struct address_range goal)
{
	struct id_map *answers = &find_or_make(binary)->reachability;
	uint64_t key = start << 32 ^ goal.start;

	if (!id_map_get(answers, key))
		id_map_set(answers, key, code_reader_of(binary)->reach(binary, start, goal));
	return (enum reach)id_map_get(answers, key);
}

bool tables_never_returns(struct binary *binary, struct address_range function)
{
	enum { RETURNS = 1, NEVER_RETURNS };
	struct id_map *answers = &find_or_make(binary)->endless_functions;

	if (!id_map_get(answers, function.start))
		id_map_set(answers, function.start,
			   code_reader_of(binary)->never_returns(binary, function) ? NEVER_RETURNS : RETURNS);
	return id_map_get(answers, function.start) == NEVER_RETURNS;
}

uint64_t tables_largest_frame_bytes(struct binary *binary, struct address_range function)
{
	struct id_map *answers = &find_or_make(binary)->largest_frames;

	if (!id_map_get(answers, function.start))
		id_map_set(answers, function.start,
			   code_reader_of(binary)->largest_frame_bytes(binary, function));
	return id_map_get(answers, function.start);
}

void tables_clear_tags(struct binary *binary)
{
	id_map_for_each (entry, &find_or_make(binary)->cache.cached_rules)
		((struct cached_rule *)entry->pointer)->tag = 0;
}

const char *tables_complaint(struct binary *binary)
{
	const struct tables *tables = find_or_make(binary);

	return tables->sframe_was_wanted && *tables->refusal.message ? tables->refusal.message : NULL;
}
