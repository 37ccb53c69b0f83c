// Turns captured stacks into interned ones, following the address spaces that they were taken in.
#pragma once

#include "binary/machine.h"
#include "model/catalog_remap.h"
#include "model/options.h"
#include "runtimes/jit_reader.h"
#include "sources/source.h"

struct resolver_options {
	struct stack_options stacks;
	bool live;
	struct symfs *symfs;
	const struct source_info
		*source; // Read afresh, for the architecture and kernel of a file. May be NULL.
};

// `catalog` and what the options point to must outlive the resolver.
struct resolver *resolver_new(const struct resolver_options *options, struct catalog *catalog);
void resolver_free(struct resolver *resolver);
DEFINE_AUTO(resolver)

struct machine *resolver_machine(struct resolver *resolver);
// Takes every event, and follows the processes and their mappings.
void resolver_observe(struct resolver *resolver, const struct event *event);

struct resolved_stack {
	// User frames, then kernel frames. With a cookie, only the kernel frames, to graft on the user side
	// that EVENT_USER_STACK gives. 0 where that, or the depth limits, leave no frame.
	stack_id stack;
	// Not 0: a complete walk from `sp` read nothing at or above `top`. For source's learn_stack_top.
	uint64_t sp, top;
};

// The event's stack. Without one, or without a user side, it is `[truncated]` for WALK_NO_USER_STACK.
struct resolved_stack resolver_stack(struct resolver *resolver, const struct event *event);
// The process's interpreter, if it has one and runtimes are wanted.
struct loaded_interpreter resolver_interpreter(const struct resolver *resolver, int32_t pid);
// Its JIT reader, likewise; or NULL. It lasts until the next event.
struct jit_reader *resolver_jit_reader(struct resolver *resolver, int32_t pid);
// A FRAME_DATA.
frame_id resolver_lock(struct resolver *resolver, int32_t pid, uint64_t runtime_address);

// For when the catalog has been started afresh, and `remap` has copied what others still hold. It keeps those
// modules, and the JIT code of living processes, and releases the rest.
void resolver_carry_over(struct resolver *resolver, struct catalog_remap *remap);
// Lets a module's binary be freed once no process maps it. Its frames must have been named.
void resolver_release_binary(struct resolver *resolver, module_id module, struct profile_info *info);
size_t resolver_held_binaries(const struct resolver *resolver);

// What a module stands for: at most one of these, and neither for the kernel. They last until released.
struct module_origin {
	struct binary *binary; // May be missing: see binary_load().
	const struct jit_process *jit;
};

struct module_origin resolver_module_origin(const struct resolver *resolver, module_id module);

// Gives a JIT frame its `generation`, once for each frame of each stack. Without it, all are 0.
struct jit_clock {
	uint32_t (*generation)(void *context, module_id module, uint64_t runtime_address, uint64_t time_ns);
	void *context;
};

void resolver_set_jit_clock(struct resolver *resolver, struct jit_clock clock);

// Notes the unwind tables that had to be refused, and the stacks of JIT code that had to be cut.
void resolver_add_notes(const struct resolver *resolver, struct profile_info *info);
