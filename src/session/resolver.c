// Interns walked stacks, and keeps the binaries and JIT processes that their frames refer to.
#include "session/resolver.h"

#include <sys/utsname.h>

#include "base/number.h"
#include "session/java_guard.h"
#include "unwind/chain.h"

struct resolver {
	struct resolver_options options;
	struct catalog *catalog;
	struct machine *machine;
	struct walker *walker;
	struct java_guard java;
	struct jit_clock jit_clock;
	struct utsname host;

	VECTOR(struct module_origin) origins; // By module.
	struct id_map jit_modules;            // By the address of the struct jit_process.
	module_id kernel_module;
	struct id_map in_exec; // Processes whose registers are still those of the program that they left.

	// The last stack, from its root. The next mostly starts the same, and then needs no look-ups for that
	// part.
	VECTOR(struct link) last_stack;
};

struct link {
	stack_id caller, stack;
	frame_id frame;
};

// A stack being built from its root.
struct builder {
	struct resolver *resolver;
	stack_id stack;
	size_t depth;
};

struct resolver *resolver_new(const struct resolver_options *options, struct catalog *catalog)
{
	struct resolver *resolver = NEW(struct resolver);

	resolver->options = *options;
	resolver->catalog = catalog;
	resolver->machine =
		machine_new(&(struct machine_options){.live = options->live, .symfs = options->symfs});
	resolver->walker = walker_new(options->stacks.call_graph);
	uname(&resolver->host);
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	machine_free(resolver->machine);
	walker_free(resolver->walker);
	java_guard_free(&resolver->java);
	vector_free(&resolver->origins);
	vector_free(&resolver->last_stack);
	id_map_free(&resolver->jit_modules);
	id_map_free(&resolver->in_exec);
	free(resolver);
}

struct machine *resolver_machine(struct resolver *resolver)
{
	return resolver->machine;
}

void resolver_set_jit_clock(struct resolver *resolver, struct jit_clock clock)
{
	resolver->jit_clock = clock;
}

static void observe_map(struct resolver *resolver, const struct event *event)
{
	const struct source_info *source = resolver->options.source;
	const struct map_event *map = &event->map;
	struct mapping_report report = {map->start, map->size,     map->file_offset, map->device,
					map->inode, map->build_id, event->text};

	if (source && source->kernel_release && strcmp(source->kernel_release, resolver->host.release) == 0)
		machine_assume_this_kernel(resolver->machine);
	if (map->kernel)
		machine_map_kernel(resolver->machine, &report);
	else
		machine_map(resolver->machine, event->pid, &report);
}

void resolver_observe(struct resolver *resolver, const struct event *event)
{
	if (event->type == EVENT_THREAD) {
		if (event->thread.forked && event->pid == event->tid) {
			machine_fork(resolver->machine, event->pid, event->thread.parent_pid);
			java_guard_forget(&resolver->java, event->pid);
		}
		machine_add_thread(resolver->machine, event->pid, event->tid);
	} else if (event->type == EVENT_EXEC) {
		machine_exec(resolver->machine, event->pid);
		java_guard_forget(&resolver->java, event->pid);
		id_map_set(&resolver->in_exec, (uint32_t)event->pid, true);
	} else if (event->type == EVENT_EXIT) {
		machine_exit_thread(resolver->machine, event->pid, event->tid);
		id_map_remove(&resolver->in_exec, (uint32_t)event->tid);
	} else if (event->type == EVENT_MAP) {
		observe_map(resolver, event);
	}
}

struct module_origin resolver_module_origin(const struct resolver *resolver, module_id module)
{
	return module < resolver->origins.count ? resolver->origins.items[module] : (struct module_origin){0};
}

// Two files of one path and no build ID, or two processes of one PID, are different instances.
static module_id add_module(struct resolver *resolver, const char *path, const struct build_id *build_id,
			    struct module_origin origin)
{
	struct module module = {.path = catalog_string(resolver->catalog, path), .build_id = *build_id};
	module_id id = catalog_module(resolver->catalog, &module);
	struct module_origin taken = resolver_module_origin(resolver, id);

	if (taken.binary || taken.jit) {
		module.instance = (uint32_t)resolver->catalog->modules.count;
		id = catalog_module(resolver->catalog, &module);
	}
	if (id >= resolver->origins.count)
		vector_resize(&resolver->origins, id + 1);
	resolver->origins.items[id] = origin;
	return id;
}

static module_id module_of_binary(struct resolver *resolver, struct binary *binary)
{
	struct binary_slot *slot = binary_slot(binary, BINARY_SLOT_RESOLVER);

	if (!slot->state) {
		machine_keep_binary(resolver->machine, binary);
		slot->state =
			(void *)(uintptr_t)add_module(resolver, binary_path(binary), binary_build_id(binary),
						      (struct module_origin){.binary = binary});
	}
	return (module_id)(uintptr_t)slot->state;
}

static module_id module_of_jit(struct resolver *resolver, int32_t pid)
{
	const struct jit_process *process = machine_keep_jit_process(resolver->machine, pid);
	module_id module = (module_id)id_map_get(&resolver->jit_modules, (uintptr_t)process);

	if (!module) {
		AUTO_FREE char *path = format_string("/tmp/perf-%d.map", process->own_pid);

		module = add_module(resolver, path, &(struct build_id){0},
				    (struct module_origin){.jit = process});
		id_map_set(&resolver->jit_modules, (uintptr_t)process, module);
	}
	return module;
}

static frame_id user_frame(struct resolver *resolver, const struct event *event,
			   const struct walk_frame *frame)
{
	if (frame->step->tag)
		return frame->step->tag;
	struct frame_key key = {.kind = FRAME_USER, .address = walk_frame_address(frame)};
	struct jit_clock clock = resolver->jit_clock;

	if (frame->mapping && frame->mapping->binary) {
		key.module = module_of_binary(resolver, frame->mapping->binary);
		key.address = mapping_file_offset(frame->mapping, key.address);
		return frame->step->tag = catalog_frame(resolver->catalog, key);
	}
	if (frame->mapping) {
		key.kind = FRAME_JIT;
		key.module = module_of_jit(resolver, event->pid);
		key.generation = clock.generation ? clock.generation(clock.context, key.module, key.address,
								     event->time_ns)
						  : 0;
	}
	return catalog_frame(resolver->catalog, key);
}

static inline void add_frame(struct builder *builder, frame_id frame)
{
	struct resolver *resolver = builder->resolver;

	if (builder->depth == resolver->last_stack.count)
		vector_resize(&resolver->last_stack, builder->depth + 1);
	struct link *link = &resolver->last_stack.items[builder->depth++];

	if (link->frame != frame || link->caller != builder->stack)
		*link = (struct link){builder->stack, catalog_stack(resolver->catalog, builder->stack, frame),
				      frame};
	builder->stack = link->stack;
}

static void add_kernel_frames(struct builder *builder, const struct raw_stack *stack)
{
	struct resolver *resolver = builder->resolver;

	for (uint32_t i = MIN(stack->kernel_count, resolver->options.stacks.kernel_depth); i--;) {
		if (stack->kernel_names) {
			add_frame(builder,
				  catalog_kernel_function(resolver->catalog, stack->kernel_names[i]));
			continue;
		}
		if (!resolver->kernel_module)
			resolver->kernel_module = add_module(resolver, KERNEL_PATH, &(struct build_id){0},
							     (struct module_origin){0});
		add_frame(builder, catalog_frame(resolver->catalog,
						 (struct frame_key){.kind = FRAME_KERNEL,
								    .module = resolver->kernel_module,
								    .address = stack->kernel[i] - (i > 0)}));
	}
}

// NULL while recording.
static const char *recorded_command(const struct resolver *resolver)
{
	const struct source_info *source = resolver->options.source;

	if (resolver->options.live)
		return NULL;
	return source && source->command ? source->command : "";
}

static struct walk walk_user_side(struct resolver *resolver, const struct event *event)
{
	const struct raw_stack *stack = event->stack;
	const struct source_info *source = resolver->options.source;
	struct address_space space = machine_space(resolver->machine, event->pid);
	struct walk walk = {.end = stack->chain_end ? stack->chain_end : WALK_NO_USER_STACK};

	if (stack->user_count)
		walk = chain_walk(resolver->walker, space, stack, resolver->options.live);
	else if (walker_can_walk(stack))
		walk = walker_walk(resolver->walker, space, stack);
	if (walk.may_have_jit)
		java_guard_check(&resolver->java, event->pid, recorded_command(resolver), resolver->walker,
				 &walk);
	if (source && source->foreign_architecture && !stack->chain_end)
		walk.end = stack->user_count > 1 ? WALK_CHAIN_ENDED : WALK_UNSUPPORTED;
	// The kernel has dropped the old program and not yet started the new one: there is no user side.
	if (walk.count && id_map_get(&resolver->in_exec, (uint32_t)event->pid)) {
		if (!walk.frames[0].mapping && stack->kernel_count && walker_can_walk(stack))
			return (struct walk){.end = WALK_ROOT};
		id_map_remove(&resolver->in_exec, (uint32_t)event->pid);
	}
	return walk;
}

static void add_user_frames(struct builder *builder, const struct event *event, struct walk walk)
{
	struct resolver *resolver = builder->resolver;
	uint32_t depth = resolver->options.stacks.user_depth;

	builder->stack =
		catalog_stack_base(resolver->catalog, walk.count > depth ? WALK_DEPTH_LIMIT : walk.end);
	for (uint32_t i = MIN(walk.count, depth); i--;)
		add_frame(builder, user_frame(resolver, event, &walk.frames[i]));
}

struct resolved_stack resolver_stack(struct resolver *resolver, const struct event *event)
{
	const struct raw_stack *stack = event->stack;
	struct builder builder = {.resolver = resolver};
	struct resolved_stack resolved = {0};
	bool is_deferred_side = event->type == EVENT_USER_STACK;

	if (!stack)
		return (struct resolved_stack){
			.stack = catalog_stack_base(resolver->catalog, WALK_NO_USER_STACK)};
	if (resolver->options.stacks.user_depth && !stack->kernel_only &&
	    (!stack->cookie || is_deferred_side)) {
		struct walk walk = walk_user_side(resolver, event);

		add_user_frames(&builder, event, walk);
		if (walk.top)
			resolved = (struct resolved_stack){.sp = walk.frames[0].sp, .top = walk.top};
	}
	if (!is_deferred_side)
		add_kernel_frames(&builder, stack);
	resolved.stack = builder.stack;
	return resolved;
}

frame_id resolver_lock(struct resolver *resolver, int32_t pid, uint64_t runtime_address)
{
	uint64_t elf_address;
	struct binary *binary =
		address_space_find_data(machine_space(resolver->machine, pid), runtime_address, &elf_address);
	struct frame_key key = {.kind = FRAME_DATA, .address = runtime_address, .generation = (uint32_t)pid};

	if (binary)
		key = (struct frame_key){.kind = FRAME_DATA,
					 .address = elf_address,
					 .module = module_of_binary(resolver, binary)};
	return catalog_frame(resolver->catalog, key);
}

void resolver_forget_frames(struct resolver *resolver)
{
	resolver->last_stack.count = 0;
	vector_for_each (origin, &resolver->origins)
		if (origin->binary)
			tables_clear_tags(origin->binary);
}

void resolver_add_notes(const struct resolver *resolver, struct profile_info *info)
{
	if (java_guard_advice(&resolver->java))
		profile_note(resolver->catalog, info, java_guard_advice(&resolver->java));
	vector_for_each (origin, &resolver->origins) {
		const char *complaint = origin->binary ? tables_complaint(origin->binary) : NULL;
		AUTO_FREE char *note =
			complaint ? format_string("%s: %s", binary_path(origin->binary), complaint) : NULL;

		if (note)
			profile_note(resolver->catalog, info, note);
	}
}
