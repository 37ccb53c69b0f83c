// Interns walked stacks, and keeps the binaries and JIT processes that their frames refer to.
#include "session/stack_resolver.h"

#include <sys/utsname.h>

#include "base/number.h"
#include "session/interpreted_frames.h"
#include "session/jit_readers.h"
#include "session/jit_walks.h"
#include "session/maps_repair.h"
#include "unwind/callchain.h"

struct resolver {
	struct resolver_options options;
	struct catalog *catalog;
	struct machine *machine;
	struct maps_repair *repair;
	struct walker *walker;
	struct jit_walks jit_walks;
	struct jit_readers jit_readers;
	struct jit_reader *reader; // That of the last walk's process, or NULL.
	struct jit_clock jit_clock;
	struct interpreted_frames interpreted;
	struct utsname host;

	VECTOR(struct module_origin) origins; // By module.
	struct id_map jit_modules;            // By the address of the struct jit_process.
	module_id kernel_module;
	size_t held_binaries;
	uint32_t last_instance;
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

static void find_interpreters(void *context, int32_t pid)
{
	struct resolver *resolver = context;
	struct address_space space = machine_space(resolver->machine, pid);

	for (size_t i = 0; i < space.count; i++)
		interpreted_frames_observe(&resolver->interpreted, &space.mappings[i]);
}

struct resolver *resolver_new(const struct resolver_options *options, struct catalog *catalog)
{
	struct resolver *resolver = NEW(struct resolver);

	resolver->options = *options;
	resolver->catalog = catalog;
	resolver->machine =
		machine_new(&(struct machine_options){.live = options->live, .symfs = options->symfs});
	resolver->repair = maps_repair_new(resolver->machine, options->live);
	if (!options->stacks.no_runtimes)
		machine_watch_repairs(resolver->machine,
				      (struct repair_watcher){find_interpreters, resolver});
	resolver->walker = walker_new(options->stacks.call_graph);
	uname(&resolver->host);
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	maps_repair_free(resolver->repair);
	jit_readers_free(&resolver->jit_readers);
	machine_free(resolver->machine);
	walker_free(resolver->walker);
	jit_walks_free(&resolver->jit_walks);
	interpreted_frames_free(&resolver->interpreted);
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
	struct mapping_report report = {
		map->start, map->size,     map->file_offset,    map->device,
		map->inode, map->build_id, .path = event->text, .time_ns = event->time_ns};

	if (source && source->kernel_release && strcmp(source->kernel_release, resolver->host.release) == 0)
		machine_assume_this_kernel(resolver->machine);
	if (map->kernel)
		machine_map_kernel(resolver->machine, &report);
	else
		machine_map(resolver->machine, event->pid, &report);
	if (resolver->options.live && !resolver->options.stacks.no_runtimes)
		interpreted_frames_observe(
			&resolver->interpreted,
			address_space_find(machine_space(resolver->machine, event->pid), map->start));
}

void resolver_observe(struct resolver *resolver, const struct event *event)
{
	maps_repair_advance(resolver->repair, event->time_ns);
	if (event->type == EVENT_THREAD) {
		if (event->thread.forked && event->pid == event->tid) {
			machine_fork(resolver->machine, event->pid, event->thread.parent_pid);
			jit_walks_forget(&resolver->jit_walks, event->pid);
		}
		machine_add_thread(resolver->machine, event->pid, event->tid);
		machine_name_process(resolver->machine, event->pid,
				     event->pid == event->tid ? event->text : NULL);
	} else if (event->type == EVENT_EXEC) {
		machine_exec(resolver->machine, event->pid);
		machine_name_process(resolver->machine, event->pid, event->text);
		jit_walks_forget(&resolver->jit_walks, event->pid);
		id_map_set(&resolver->in_exec, (uint32_t)event->pid, true);
	} else if (event->type == EVENT_EXIT) {
		machine_exit_thread(resolver->machine, event->pid, event->tid);
		id_map_remove(&resolver->in_exec, (uint32_t)event->tid);
	} else if (event->type == EVENT_MAP) {
		observe_map(resolver, event);
	}
	jit_readers_observe(&resolver->jit_readers, event);
	maps_repair_observe(resolver->repair, event);
}

struct module_origin resolver_module_origin(const struct resolver *resolver, module_id module)
{
	return module < resolver->origins.count ? resolver->origins.items[module] : (struct module_origin){0};
}

// What the resolver keeps in a binary's slot.
struct binary_identity {
	module_id module;  // 0 while the binary is not held.
	uint32_t instance; // Stays, so that the binary is the same module in every segment.
};

static struct binary_identity *identity_of(struct binary *binary)
{
	struct binary_slot *slot = binary_slot(binary, BINARY_SLOT_RESOLVER);

	if (!slot->state)
		*slot = (struct binary_slot){NEW(struct binary_identity), free};
	return slot->state;
}

static void set_origin(struct resolver *resolver, module_id module, struct module_origin origin)
{
	if (module >= resolver->origins.count)
		vector_resize(&resolver->origins, module + 1);
	resolver->origins.items[module] = origin;
	if (origin.binary)
		*identity_of(origin.binary) =
			(struct binary_identity){module, resolver->catalog->modules.items[module].instance};
	if (origin.jit)
		id_map_set(&resolver->jit_modules, (uintptr_t)origin.jit, module);
}

// Two files of one path and no build ID, or two processes of one PID, are different instances.
static module_id add_module(struct resolver *resolver, const char *path, const struct build_id *build_id,
			    struct module_origin origin)
{
	struct module module = {.path = catalog_string(resolver->catalog, path),
				.build_id = *build_id,
				.instance = origin.binary ? identity_of(origin.binary)->instance : 0};

	if (!module.instance && !build_id->size && (origin.binary || origin.jit))
		module.instance = ++resolver->last_instance;
	module_id id = catalog_module(resolver->catalog, &module);

	if (resolver_module_origin(resolver, id).binary) {
		module.instance = ++resolver->last_instance;
		id = catalog_module(resolver->catalog, &module);
	}
	set_origin(resolver, id, origin);
	return id;
}

static module_id module_of_binary(struct resolver *resolver, struct binary *binary)
{
	if (identity_of(binary)->module)
		return identity_of(binary)->module;
	machine_keep_binary(resolver->machine, binary);
	resolver->held_binaries++;
	return add_module(resolver, binary_path(binary), binary_build_id(binary),
			  (struct module_origin){.binary = binary});
}

static module_id module_of_jit(struct resolver *resolver, int32_t pid)
{
	const struct jit_process *process = machine_keep_jit_process(resolver->machine, pid);
	module_id module = (module_id)id_map_get(&resolver->jit_modules, (uintptr_t)process);

	if (!module) {
		AUTO_FREE char *path = format_string(JIT_MODULE_PREFIX "%d.map", process->own_pid);

		module = add_module(resolver, path, &(struct build_id){0},
				    (struct module_origin){.jit = process});
	}
	return module;
}

static module_id module_of_reader(struct resolver *resolver, int32_t pid)
{
	return resolver->reader->is_interpreter
		       ? module_of_binary(resolver, jit_readers_binary(&resolver->jit_readers, pid))
		       : module_of_jit(resolver, pid);
}

static frame_id user_frame(struct resolver *resolver, const struct event *event,
			   const struct walk_frame *frame)
{
	if (frame->jit_id.code)
		return jit_readers_intern(resolver->reader, frame->jit_id, resolver->catalog,
					  module_of_reader(resolver, event->pid));
	if (frame->cached_rule->tag)
		return frame->cached_rule->tag;
	struct frame_key key = {.kind = FRAME_USER, .address = walk_frame_address(frame)};
	struct jit_clock clock = resolver->jit_clock;

	if (frame->mapping && frame->mapping->binary) {
		key.module = module_of_binary(resolver, frame->mapping->binary);
		key.address = mapping_file_offset(frame->mapping, key.address);
		frame_id id = catalog_frame(resolver->catalog, key);

		// A reader's frames all share their rule.
		if (frame->cached_rule->kind != CACHED_RULE_JIT_READER)
			frame->cached_rule->tag = id;
		return id;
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

struct jit_reader *resolver_jit_reader(struct resolver *resolver, int32_t pid)
{
	return resolver->options.live && !resolver->options.stacks.no_runtimes
		       ? jit_readers_find(&resolver->jit_readers, resolver->machine, pid)
		       : NULL;
}

static struct walk walk_stack(struct resolver *resolver, const struct event *event)
{
	const struct raw_stack *stack = event->stack;
	struct address_space space = machine_space(resolver->machine, event->pid);

	resolver->reader = resolver_jit_reader(resolver, event->pid);
	walker_use_reader(resolver->walker, resolver->reader, event->time_ns);
	if (stack->user_count)
		return chain_walk(resolver->walker, space, stack, resolver->options.live);
	if (walker_can_walk(stack))
		return walker_walk(resolver->walker, space, stack);
	return (struct walk){.end = stack->chain_end ? stack->chain_end : WALK_NO_USER_STACK};
}

static struct walk walk_user_side(struct resolver *resolver, const struct event *event)
{
	const struct raw_stack *stack = event->stack;
	const struct source_info *source = resolver->options.source;
	struct walk walk = walk_stack(resolver, event);

	// The kernel has dropped the old program and not yet started the new one: there is no user side.
	if (walk.count && id_map_get(&resolver->in_exec, (uint32_t)event->pid)) {
		if (!walk.frames[0].mapping && stack->kernel_count && walker_can_walk(stack))
			return (struct walk){.end = WALK_ROOT};
		id_map_remove(&resolver->in_exec, (uint32_t)event->pid);
	}
	if (maps_repair_find_unreported(resolver->repair, event, &walk))
		walk = walk_stack(resolver, event);
	if (walk.may_have_jit)
		jit_walks_check(&resolver->jit_walks, event->pid, recorded_command(resolver),
				resolver->walker, &walk);
	if (source && source->architecture == ARCHITECTURE_UNKNOWN && !stack->chain_end)
		walk.end = stack->user_count > 1 ? WALK_CHAIN_ENDED : WALK_UNSUPPORTED;
	maps_repair_cut_stale(resolver->repair, event->pid, &walk);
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

struct loaded_interpreter resolver_interpreter(const struct resolver *resolver, int32_t pid)
{
	return interpreted_frames_find(&resolver->interpreted, resolver->machine, pid);
}

static struct frame_origin origin_in(struct resolver *resolver, struct loaded_interpreter loaded)
{
	return (struct frame_origin){resolver->catalog, loaded, module_of_binary(resolver, loaded.binary)};
}

// As add_user_frames(), with the interpreter's frames. Returns whether kernel frames may follow them.
static bool add_merged_frames(struct builder *builder, const struct event *event, struct walk walk,
			      struct loaded_interpreter loaded)
{
	struct resolver *resolver = builder->resolver;
	struct merged_stack *merged = &resolver->interpreted.merged;
	struct frame_origin origin = origin_in(resolver, loaded);
	uint32_t depth = resolver->options.stacks.user_depth;

	stack_merge(merged, loaded, event->stack, walk);
	builder->stack = catalog_stack_base(resolver->catalog,
					    merged->frames.count > depth ? WALK_DEPTH_LIMIT : merged->end);
	for (size_t i = MIN(merged->frames.count, depth); i--;) {
		struct merged_frame frame = merged->frames.items[i];

		add_frame(builder, frame.native ? user_frame(resolver, event, frame.native)
						: interpreted_frames_intern(&resolver->interpreted, &origin,
									    event->stack->interpreted,
									    frame.interpreted));
	}
	return !merged->lacks_leaf;
}

struct resolved_stack resolver_stack(struct resolver *resolver, const struct event *event)
{
	const struct raw_stack *stack = event->stack;
	struct builder builder = {.resolver = resolver};
	struct resolved_stack resolved = {0};
	bool is_deferred_side = event->type == EVENT_USER_STACK, has_kernel_side = !is_deferred_side;

	if (!stack)
		return (struct resolved_stack){
			.stack = catalog_stack_base(resolver->catalog, WALK_NO_USER_STACK)};
	if (resolver->options.stacks.user_depth && !stack->kernel_only &&
	    (!stack->cookie || is_deferred_side)) {
		struct walk walk = walk_user_side(resolver, event);
		struct loaded_interpreter loaded = resolver_interpreter(resolver, event->pid);

		if (loaded.interpreter)
			has_kernel_side &= add_merged_frames(&builder, event, walk, loaded);
		else
			add_user_frames(&builder, event, walk);
		if (walk.top)
			resolved = (struct resolved_stack){.sp = walk.frames[0].sp, .top = walk.top};
	}
	if (has_kernel_side)
		add_kernel_frames(&builder, stack);
	resolved.stack = builder.stack;
	return resolved;
}

static bool is_interpreter_lock(const struct resolver *resolver, int32_t pid, uint64_t runtime_address)
{
	struct loaded_interpreter loaded = resolver_interpreter(resolver, pid);

	return loaded.interpreter && elf_range_holds(loaded.interpreter->lock, runtime_address - loaded.bias);
}

frame_id resolver_lock(struct resolver *resolver, int32_t pid, uint64_t runtime_address)
{
	if (is_interpreter_lock(resolver, pid, runtime_address)) {
		struct frame_origin origin = origin_in(resolver, resolver_interpreter(resolver, pid));

		return interpreted_frames_lock(&origin);
	}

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

static void release_binary(struct resolver *resolver, struct binary *binary)
{
	tables_clear_tags(binary);
	identity_of(binary)->module = 0;
	machine_release_binary(binary);
	resolver->held_binaries--;
}

void resolver_carry_over(struct resolver *resolver, struct catalog_remap *remap)
{
	AUTO(vector) __typeof__(resolver->origins) old = resolver->origins;

	memset(&resolver->origins, 0, sizeof(old));
	id_map_free(&resolver->jit_modules);
	resolver->last_stack.count = 0;
	resolver->kernel_module = remap->modules[resolver->kernel_module];
	for (module_id id = 1; id < old.count; id++) {
		struct module_origin origin = old.items[id];
		module_id module =
			origin.jit && !origin.jit->ended ? remap_module(remap, id) : remap->modules[id];

		if (module && origin.binary)
			tables_clear_tags(origin.binary);
		if (module)
			set_origin(resolver, module, origin);
		else if (origin.binary)
			release_binary(resolver, origin.binary);
		else if (origin.jit)
			machine_release_jit_process(resolver->machine, origin.jit);
	}
	machine_sweep_binaries(resolver->machine);
}

static void note_refused_table(const struct resolver *resolver, struct binary *binary,
			       struct profile_info *info)
{
	const char *complaint = binary ? tables_complaint(binary) : NULL;
	AUTO_FREE char *note = complaint ? format_string("%s: %s", binary_path(binary), complaint) : NULL;

	if (note)
		profile_note(resolver->catalog, info, note);
}

void resolver_release_binary(struct resolver *resolver, module_id module, struct profile_info *info)
{
	struct binary *binary = TAKE(resolver->origins.items[module].binary);

	note_refused_table(resolver, binary, info);
	release_binary(resolver, binary);
}

size_t resolver_held_binaries(const struct resolver *resolver)
{
	return resolver->held_binaries;
}

void resolver_add_notes(const struct resolver *resolver, struct profile_info *info)
{
	AUTO_FREE char *cut_walks = jit_walks_note(&resolver->jit_walks);

	interpreted_frames_add_notes(&resolver->interpreted, resolver->catalog, info);
	jit_readers_add_notes(&resolver->jit_readers, resolver->catalog, info);
	if (cut_walks)
		profile_note(resolver->catalog, info, cut_walks);
	vector_for_each (origin, &resolver->origins)
		note_refused_table(resolver, origin->binary, info);
}
