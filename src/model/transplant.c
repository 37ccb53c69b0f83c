// Translates IDs between two catalogs.
#include "model/transplant.h"

struct transplant transplant_start(struct catalog *into, const struct catalog *from)
{
	struct transplant transplant = {
		.from = from,
		.into = into,
		.strings = allocate(from->strings.values.count, sizeof(uint32_t)),
		.modules = allocate(from->modules.count, sizeof(uint32_t)),
		.frames = allocate(from->frames.count, sizeof(uint32_t)),
		.stacks = allocate(from->stacks.count, sizeof(uint32_t)),
	};

	for (module_id id = 1; id < from->modules.count; id++) {
		struct module module = from->modules.items[id];

		module.path = transplant_string(&transplant, module.path);
		module.instance = (uint32_t)into->modules.count;
		transplant.modules[id] = catalog_module(into, &module);
	}
	return transplant;
}

void transplant_free(struct transplant *transplant)
{
	free(transplant->strings);
	free(transplant->modules);
	free(transplant->frames);
	free(transplant->stacks);
}

string_id transplant_string(struct transplant *transplant, string_id string)
{
	string_id *known = &transplant->strings[string];

	if (string && !*known)
		*known = catalog_string(transplant->into, catalog_text(transplant->from, string));
	return *known;
}

static void copy_names(struct transplant *transplant, const struct frame *frame, frame_id copy)
{
	AUTO(vector) VECTOR(struct symbol) symbols = {0};

	vector_append(&symbols, transplant->from->symbols.items + frame->first_symbol, frame->symbol_count);
	vector_for_each (symbol, &symbols) {
		symbol->function = transplant_string(transplant, symbol->function);
		symbol->file = transplant_string(transplant, symbol->file);
	}
	catalog_name_frame(transplant->into, copy, symbols.items, frame->symbol_count);
}

frame_id transplant_frame(struct transplant *transplant, frame_id frame)
{
	const struct frame *original = &transplant->from->frames.items[frame];
	frame_id *known = &transplant->frames[frame];
	struct frame_key key = original->key;

	if (!frame || *known)
		return *known;
	if (key.kind == FRAME_LABEL || (key.kind == FRAME_KERNEL && !key.module))
		key.address = transplant_string(transplant, (string_id)key.address);
	key.module = transplant->modules[key.module];
	*known = catalog_frame(transplant->into, key);
	if (original->looked_up && !transplant->into->frames.items[*known].looked_up)
		copy_names(transplant, original, *known);
	return *known;
}

stack_id transplant_stack(struct transplant *transplant, stack_id stack)
{
	const struct stack_node *nodes = transplant->from->stacks.items;

	if (!stack || transplant->stacks[stack])
		return transplant->stacks[stack];
	AUTO(vector) VECTOR(stack_id) missing = {0};
	for (stack_id node = stack; node && !transplant->stacks[node]; node = nodes[node].caller)
		vector_push(&missing, node);
	while (missing.count) {
		stack_id node = missing.items[--missing.count];

		transplant->stacks[node] =
			catalog_stack(transplant->into, transplant->stacks[nodes[node].caller],
				      transplant_frame(transplant, nodes[node].frame));
	}
	return transplant->stacks[stack];
}

void transplant_span(struct transplant *transplant, struct span *span)
{
	span->name = transplant_string(transplant, span->name);
	span->stack = transplant_stack(transplant, span->stack);
	span->waker_name = transplant_string(transplant, span->waker_name);
	span->waker_stack = transplant_stack(transplant, span->waker_stack);
	span->syscall = transplant_string(transplant, span->syscall);
	span->lock = transplant_frame(transplant, span->lock);
}

void transplant_call(struct transplant *transplant, struct call *call)
{
	call->name = transplant_string(transplant, call->name);
	call->syscall = transplant_string(transplant, call->syscall);
	call->arguments = transplant_string(transplant, call->arguments);
	call->stack = transplant_stack(transplant, call->stack);
}

void transplant_info(struct transplant *transplant, struct profile_info *info)
{
	info->backend = transplant_string(transplant, info->backend);
	info->command = transplant_string(transplant, info->command);
	info->host = transplant_string(transplant, info->host);
	info->kernel_release = transplant_string(transplant, info->kernel_release);
	info->boot_id = transplant_string(transplant, info->boot_id);
	vector_for_each (counter, &info->counters)
		counter->name = transplant_string(transplant, counter->name);
	vector_for_each (note, &info->notes)
		*note = transplant_string(transplant, *note);
}
