// The interning tables of a profile.
#include "model/catalog.h"

#include "model/event.h"

struct catalog *catalog_new(void)
{
	struct catalog *catalog = NEW(struct catalog);

	intern(&catalog->strings, "", 0);
	catalog_module(catalog, &(struct module){0});
	vector_push(&catalog->frames, (struct frame){.looked_up = true});
	vector_push(&catalog->stacks, (struct stack_node){0});
	catalog_target(catalog, &(struct wait_target){0});
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	intern_table_free(&catalog->strings);
	intern_table_free(&catalog->module_index);
	intern_table_free(&catalog->target_index);
	row_index_free(&catalog->frame_index);
	row_index_free(&catalog->stack_index);
	vector_free(&catalog->modules);
	vector_free(&catalog->frames);
	vector_free(&catalog->symbols);
	vector_free(&catalog->stacks);
	vector_free(&catalog->targets);
	vector_free(&catalog->named);
	free(catalog);
}

string_id catalog_string(struct catalog *catalog, const char *text)
{
	return text ? intern(&catalog->strings, text, strlen(text)) : 0;
}

module_id catalog_module(struct catalog *catalog, const struct module *module)
{
	struct {
		uint32_t path, instance;
		uint8_t build_id[BUILD_ID_MAX];
	} key = {.path = module->path, .instance = module->instance};

	memcpy(key.build_id, module->build_id.bytes, BUILD_ID_MAX);
	module_id id = intern(&catalog->module_index, &key, sizeof(key));
	if (id == catalog->modules.count)
		vector_push(&catalog->modules, *module);
	return id;
}

target_id catalog_target(struct catalog *catalog, const struct wait_target *target)
{
	target_id id = intern(&catalog->target_index, target, sizeof(*target));

	if (id == catalog->targets.count)
		vector_push(&catalog->targets, *target);
	return id;
}

target_id catalog_raw_target(struct catalog *catalog, const struct raw_target *target)
{
	if (!target || !target->kind)
		return 0;
	return catalog_target(catalog,
			      &(struct wait_target){target->kind, target->role,
						    catalog_string(catalog, target->name),
						    catalog_string(catalog, target->holder), target->pid});
}

static uint64_t hash_frame(struct frame_key key)
{
	uint64_t owner = (uint64_t)key.generation << 32 | (uint64_t)key.module << 3 | key.kind;

	return key.address * UINT64_C(0xd6e8feb86659fd93) + owner * UINT64_C(0xc2b2ae3d27d4eb4f);
}

static uint64_t hash_frame_row(const void *frames, uint32_t row)
{
	return hash_frame(((const struct frame *)frames)[row].key);
}

frame_id catalog_frame(struct catalog *catalog, struct frame_key key)
{
	struct row_index *index = &catalog->frame_index;

	row_index_reserve(index, catalog->frames.count, hash_frame_row, catalog->frames.items);
	uint32_t *slot = row_index_first(index, hash_frame(key));
	for (; *slot; slot = row_index_next(index, slot)) {
		const struct frame_key *known = &catalog->frames.items[*slot].key;

		if (known->address == key.address && known->module == key.module &&
		    known->generation == key.generation && known->kind == key.kind)
			return *slot;
	}
	*slot = (frame_id)catalog->frames.count;
	vector_push(&catalog->frames, (struct frame){.key = key});
	return *slot;
}

static uint64_t hash_stack(struct stack_node node)
{
	return (uint64_t)node.caller << 32 | node.frame;
}

static uint64_t hash_stack_row(const void *stacks, uint32_t row)
{
	return hash_stack(((const struct stack_node *)stacks)[row]);
}

stack_id catalog_stack(struct catalog *catalog, stack_id caller, frame_id frame)
{
	struct row_index *index = &catalog->stack_index;
	struct stack_node node = {caller, frame};

	row_index_reserve(index, catalog->stacks.count, hash_stack_row, catalog->stacks.items);
	uint32_t *slot = row_index_first(index, hash_stack(node));
	for (; *slot; slot = row_index_next(index, slot)) {
		const struct stack_node *known = &catalog->stacks.items[*slot];

		if (known->caller == caller && known->frame == frame)
			return *slot;
	}
	*slot = (stack_id)catalog->stacks.count;
	vector_push(&catalog->stacks, node);
	return *slot;
}

void catalog_name_frame(struct catalog *catalog, frame_id frame, const struct symbol *symbols, uint32_t count)
{
	struct frame *entry = &catalog->frames.items[frame];

	entry->first_symbol = (uint32_t)catalog->symbols.count;
	entry->symbol_count = count;
	entry->looked_up = true;
	vector_append(&catalog->symbols, symbols, count);
	vector_push(&catalog->named, frame);
}

static frame_id named_frame(struct catalog *catalog, enum frame_kind kind, uint64_t address, const char *name)
{
	frame_id frame = catalog_frame(catalog, (struct frame_key){.kind = kind, .address = address});

	if (!catalog->frames.items[frame].looked_up)
		catalog_name_frame(catalog, frame,
				   &(struct symbol){.function = catalog_string(catalog, name)}, 1);
	return frame;
}

frame_id catalog_label(struct catalog *catalog, const char *label)
{
	return named_frame(catalog, FRAME_LABEL, catalog_string(catalog, label), label);
}

frame_id catalog_kernel_function(struct catalog *catalog, const char *name)
{
	return named_frame(catalog, FRAME_KERNEL, catalog_string(catalog, name), name);
}

stack_id catalog_stack_base(struct catalog *catalog, enum walk_end end)
{
	if (end == WALK_ROOT)
		return 0;
	return catalog_stack(catalog, 0, named_frame(catalog, FRAME_TRUNCATED, end, LABEL_TRUNCATED));
}

stack_id catalog_graft(struct catalog *catalog, stack_id outer, stack_id inner)
{
	enum { BATCH = 256 };
	frame_id frames[BATCH];
	size_t count = 0;

	for (; inner && count < BATCH; inner = catalog->stacks.items[inner].caller)
		frames[count++] = catalog->stacks.items[inner].frame;
	if (inner)
		outer = catalog_graft(catalog, outer, inner);
	while (count)
		outer = catalog_stack(catalog, outer, frames[--count]);
	return outer;
}

const struct frame *catalog_stack_root(const struct catalog *catalog, stack_id stack)
{
	while (catalog->stacks.items[stack].caller)
		stack = catalog->stacks.items[stack].caller;
	return &catalog->frames.items[catalog->stacks.items[stack].frame];
}

bool catalog_stack_is_complete(const struct catalog *catalog, stack_id stack)
{
	enum frame_kind kind = catalog_stack_root(catalog, stack)->key.kind;

	return kind != FRAME_LABEL && kind != FRAME_TRUNCATED;
}

const char *catalog_function(const struct catalog *catalog, frame_id frame)
{
	const struct frame *entry = &catalog->frames.items[frame];

	if (!entry->symbol_count)
		return "";
	return catalog_text(catalog,
			    catalog->symbols.items[entry->first_symbol + entry->symbol_count - 1].function);
}
