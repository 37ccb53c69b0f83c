// Translates IDs between two catalogs.
#include "model/catalog_remap.h"

struct catalog_remap catalog_remap_start(struct catalog *into, const struct catalog *from)
{
	return (struct catalog_remap){
		.from = from,
		.into = into,
		.strings = allocate(from->strings.values.count, sizeof(uint32_t)),
		.modules = allocate(from->modules.count, sizeof(uint32_t)),
		.frames = allocate(from->frames.count, sizeof(uint32_t)),
		.stacks = allocate(from->stacks.count, sizeof(uint32_t)),
	};
}

void catalog_remap_free(struct catalog_remap *remap)
{
	free(remap->strings);
	free(remap->modules);
	free(remap->frames);
	free(remap->stacks);
}

string_id remap_string(struct catalog_remap *remap, string_id string)
{
	string_id *known = &remap->strings[string];

	if (string && !*known)
		*known = catalog_string(remap->into, catalog_text(remap->from, string));
	return *known;
}

module_id remap_module(struct catalog_remap *remap, module_id module)
{
	module_id *known = &remap->modules[module];
	struct module copy = remap->from->modules.items[module];

	if (module && !*known) {
		copy.path = remap_string(remap, copy.path);
		*known = catalog_module(remap->into, &copy);
	}
	return *known;
}

static void copy_names(struct catalog_remap *remap, const struct frame *frame, frame_id copy)
{
	AUTO(vector) VECTOR(struct symbol) symbols = {0};

	vector_append(&symbols, remap->from->symbols.items + frame->first_symbol, frame->symbol_count);
	vector_for_each (symbol, &symbols) {
		symbol->function = remap_string(remap, symbol->function);
		symbol->file = remap_string(remap, symbol->file);
	}
	catalog_name_frame(remap->into, copy, symbols.items, frame->symbol_count);
}

frame_id remap_frame(struct catalog_remap *remap, frame_id frame)
{
	const struct frame *original = &remap->from->frames.items[frame];
	frame_id *known = &remap->frames[frame];
	struct frame_key key = original->key;

	if (!frame || *known)
		return *known;
	if (key.kind == FRAME_LABEL || (key.kind == FRAME_KERNEL && !key.module))
		key.address = remap_string(remap, (string_id)key.address);
	key.module = remap_module(remap, key.module);
	*known = catalog_frame(remap->into, key);
	const struct frame *copy = &remap->into->frames.items[*known];
	if (original->looked_up && (!copy->looked_up || copy->symbol_count < original->symbol_count))
		copy_names(remap, original, *known);
	return *known;
}

stack_id remap_stack(struct catalog_remap *remap, stack_id stack)
{
	const struct stack_node *nodes = remap->from->stacks.items;

	if (!stack || remap->stacks[stack])
		return remap->stacks[stack];
	AUTO(vector) VECTOR(stack_id) missing = {0};
	for (stack_id node = stack; node && !remap->stacks[node]; node = nodes[node].caller)
		vector_push(&missing, node);
	while (missing.count) {
		stack_id node = missing.items[--missing.count];

		remap->stacks[node] = catalog_stack(remap->into, remap->stacks[nodes[node].caller],
						    remap_frame(remap, nodes[node].frame));
	}
	return remap->stacks[stack];
}

target_id remap_target(struct catalog_remap *remap, target_id target)
{
	if (!target)
		return 0;
	struct wait_target copy = remap->from->targets.items[target];
	copy.name = remap_string(remap, copy.name);
	copy.holder = remap_string(remap, copy.holder);
	return catalog_target(remap->into, &copy);
}

void remap_interval(struct catalog_remap *remap, struct interval *interval)
{
	interval->name = remap_string(remap, interval->name);
	interval->stack = remap_stack(remap, interval->stack);
	interval->waker_name = remap_string(remap, interval->waker_name);
	interval->waker_stack = remap_stack(remap, interval->waker_stack);
	interval->syscall = remap_string(remap, interval->syscall);
	interval->lock = remap_frame(remap, interval->lock);
	interval->target = remap_target(remap, interval->target);
}

void remap_syscall(struct catalog_remap *remap, struct slow_syscall *call)
{
	call->name = remap_string(remap, call->name);
	call->syscall = remap_string(remap, call->syscall);
	call->arguments = remap_string(remap, call->arguments);
	call->stack = remap_stack(remap, call->stack);
	call->target = remap_target(remap, call->target);
}

void remap_request(struct catalog_remap *remap, struct request *request)
{
	request->group = remap_string(remap, request->group);
	request->call_target = remap_target(remap, request->call_target);
}

void remap_info(struct catalog_remap *remap, struct profile_info *info)
{
	info->backend = remap_string(remap, info->backend);
	info->command = remap_string(remap, info->command);
	info->host = remap_string(remap, info->host);
	info->kernel_release = remap_string(remap, info->kernel_release);
	info->boot_id = remap_string(remap, info->boot_id);
	info->trigger = remap_string(remap, info->trigger);
	vector_for_each (counter, &info->counters)
		counter->name = remap_string(remap, counter->name);
	vector_for_each (note, &info->notes)
		*note = remap_string(remap, *note);
}

void remap_thread(struct catalog_remap *remap, struct thread *thread)
{
	thread->name = remap_string(remap, thread->name);
	thread->command = remap_string(remap, thread->command);
	thread->cgroup = remap_string(remap, thread->cgroup);
	thread->container = remap_string(remap, thread->container);
}
