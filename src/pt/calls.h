// One thread's stack, rebuilt from its branches. It holds the innermost frames, and only those known to be
// true: whatever cannot be explained empties it.
#pragma once

#include "base/vector.h"
#include "model/event.h"
#include "pt/code.h"

enum {
	CALL_DEPTH_MAX = 1 << 16 // Past this, the outer half is forgotten.
};

enum link_kind {
	LINK_CALL,
	LINK_SYSCALL,
	LINK_INTERRUPT,
	LINK_SIGNAL,         // A handler runs on top of a system call or an interrupt.
	LINK_SIGNAL_RETURNED // The handler has returned, and sigreturn comes next.
};

// Where a frame goes on when what it waits for is done.
struct link {
	uint64_t address;
	enum link_kind kind;
};

struct link_stack {
	VECTOR(struct link) links;
	size_t doubted; // So many of the outermost do not count until a return to one of them proves them.
};

// A zeroed one is empty.
struct call_stack {
	struct link_stack user, kernel;
	int32_t pid;
};

void call_stack_free(struct call_stack *stack);
void call_stack_forget(struct call_stack *stack);
// Laps of a loop may have run unseen, which matters only if that loop is a recursion.
void call_stack_forget_if_recursive(struct call_stack *stack);
// The kernel has run unseen, or for another thread.
void call_stack_doubt_kernel(struct call_stack *stack);
// Starts a new process's stack from that of its parent, which is in the system call that made it.
void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent);

void link_stack_make_room(struct link_stack *side);

static inline struct link_stack *call_stack_side(struct call_stack *stack, uint64_t address)
{
	return is_kernel_address(address) ? &stack->kernel : &stack->user;
}

static inline void call_stack_push(struct call_stack *stack, uint64_t address, enum link_kind kind)
{
	struct link_stack *side = call_stack_side(stack, address);

	if (side->links.count == side->links.capacity)
		link_stack_make_room(side);
	side->links.items[side->links.count++] = (struct link){address, kind};
}

// Handles the usual return, to the innermost caller. False for any other, which is for call_stack_return().
static inline bool call_stack_pop(struct call_stack *stack, uint64_t target)
{
	struct link_stack *side = call_stack_side(stack, target);
	size_t count = side->links.count;

	if (count <= side->doubted || side->links.items[count - 1].address != target)
		return false;
	side->links.count--;
	return true;
}

// `landing` is the block at `target`.
void call_stack_return(struct call_stack *stack, struct code *code, uint64_t target,
		       const struct block *landing);
// A jump from code that has set the stack pointer.
void call_stack_leap(struct call_stack *stack, struct code *code, uint64_t target,
		     const struct block *landing);
// The thread comes back from the kernel, or tracing resumes inside the kernel.
void call_stack_resume(struct call_stack *stack, struct code *code, uint64_t address);

// Storage for the chains of one sample at a time.
struct chain_buffers {
	VECTOR(uint64_t) user, kernel;
};

// The chains of a thread that is at `address`, from the leaf. The user's is empty where it is unknown.
// Returns whether they reach the root.
bool call_stack_read(const struct call_stack *stack, struct code *code, uint64_t address,
		     struct chain_buffers *chains);
