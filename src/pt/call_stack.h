// One thread's stack, rebuilt from its branches. It holds only the innermost frames that are known to be
// true, so any control flow that cannot be explained empties it.
#pragma once

#include "base/vector.h"
#include "model/event.h"
#include "pt/code_cache.h"

enum {
	// 1 MiB for each thread, and 16 times USER_DEPTH_MAX. Past this, the outer half is forgotten.
	CALL_DEPTH_MAX = 1 << 16
};

// Why a frame is suspended.
enum caller_kind {
	CALLER_IN_CALL,
	CALLER_IN_SYSCALL,
	CALLER_INTERRUPTED,
	CALLER_IN_SIGNAL,      // A handler runs on top of a system call or an interrupt.
	CALLER_SIGNAL_RETURNED // The handler has returned, and sigreturn comes next.
};

// A suspended frame, and the address at which it will resume.
struct caller {
	uint64_t address;
	enum caller_kind kind;
};

struct caller_stack {
	VECTOR(struct caller) callers;
	size_t unverified; // This many of the outermost are left out of stacks until a return reaches one.
};

// A zeroed one is empty.
struct call_stack {
	struct caller_stack user, kernel;
	int32_t pid;
};

void call_stack_free(struct call_stack *stack);
void call_stack_forget(struct call_stack *stack);
// For when iterations of a loop may be missing from the trace. That changes the stack only in a recursion.
void call_stack_forget_if_recursive(struct call_stack *stack);
// For when the kernel has run untraced, or for another thread: marks all kernel frames as unverified.
void call_stack_distrust_kernel(struct call_stack *stack);
// Starts a new process's stack from that of its parent, which is in the system call that made it.
void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent);

void caller_stack_make_room(struct caller_stack *side);

static inline struct caller_stack *call_stack_side(struct call_stack *stack, uint64_t address)
{
	return is_kernel_address(address) ? &stack->kernel : &stack->user;
}

static inline void call_stack_push(struct call_stack *stack, uint64_t address, enum caller_kind kind)
{
	struct caller_stack *side = call_stack_side(stack, address);

	if (side->callers.count == side->callers.capacity)
		caller_stack_make_room(side);
	side->callers.items[side->callers.count++] = (struct caller){address, kind};
}

// Handles the usual return, to the innermost caller. False for any other, which is for call_stack_return().
static inline bool call_stack_pop(struct call_stack *stack, uint64_t target)
{
	struct caller_stack *side = call_stack_side(stack, target);
	size_t count = side->callers.count;

	if (count <= side->unverified || side->callers.items[count - 1].address != target)
		return false;
	side->callers.count--;
	return true;
}

// `landing` is the block at `target`.
void call_stack_return(struct call_stack *stack, struct code_cache *code, uint64_t target,
		       const struct block *landing);
// A jump from code that has set the stack pointer.
void call_stack_nonlocal_jump(struct call_stack *stack, struct code_cache *code, uint64_t target,
			      const struct block *landing);
// The thread comes back from the kernel, or tracing resumes inside the kernel.
void call_stack_resume(struct call_stack *stack, struct code_cache *code, uint64_t address);

// Storage for the chains of one sample at a time.
struct chain_buffers {
	VECTOR(uint64_t) user, kernel;
};

// The chains of a thread that is at `address`, from the leaf. The user's is empty where it is unknown.
// Returns whether they reach the root.
bool call_stack_read(const struct call_stack *stack, struct code_cache *code, uint64_t address,
		     struct chain_buffers *chains);
