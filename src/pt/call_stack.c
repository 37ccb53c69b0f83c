// One thread's stack, rebuilt from its branches.
#include "pt/call_stack.h"

#if HAVE_PT

#include "base/number.h"
#include "model/options.h"

void call_stack_free(struct call_stack *stack)
{
	vector_free(&stack->user.callers);
	vector_free(&stack->kernel.callers);
}

static void clear(struct caller_stack *side)
{
	side->callers.count = side->unverified = 0;
}

void call_stack_forget(struct call_stack *stack)
{
	clear(&stack->user);
	clear(&stack->kernel);
}

static bool is_recursive(const struct caller_stack *side)
{
	if (side->callers.count > USER_DEPTH_MAX)
		return true;
	vector_for_each (caller, &side->callers)
		for (const struct caller *outer = side->callers.items; outer < caller; outer++)
			if (outer->address == caller->address)
				return true;
	return false;
}

void call_stack_forget_if_recursive(struct call_stack *stack)
{
	if (is_recursive(&stack->user) || is_recursive(&stack->kernel))
		call_stack_forget(stack);
}

void call_stack_distrust_kernel(struct call_stack *stack)
{
	stack->kernel.unverified = stack->kernel.callers.count;
}

static struct caller *top_of(const struct caller_stack *side)
{
	return side->callers.count ? &side->callers.items[side->callers.count - 1] : NULL;
}

static bool top_is(const struct caller_stack *side, enum caller_kind kind)
{
	return side->callers.count && top_of(side)->kind == kind;
}

static void pop(struct caller_stack *side)
{
	side->callers.count--;
	side->unverified = MIN(side->unverified, side->callers.count);
}

void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent)
{
	call_stack_forget(stack);
	if (!top_is(&parent->user, CALLER_IN_SYSCALL))
		return;
	vector_append(&stack->user.callers, parent->user.callers.items, parent->user.callers.count);
	// The child may have been given a stack of its own, as by posix_spawn.
	stack->user.unverified = stack->user.callers.count - 1;
}

void caller_stack_make_room(struct caller_stack *side)
{
	size_t half = side->callers.count / 2;

	if (side->callers.count < CALL_DEPTH_MAX) {
		vector_reserve(&side->callers, side->callers.count + 1);
		return;
	}
	side->callers.count -= half;
	side->unverified = saturating_sub(side->unverified, half);
	memmove(side->callers.items, side->callers.items + half, side->callers.count * sizeof(struct caller));
}

// An address in the function that the frame belongs to. After a call, the return address may be past its end.
static uint64_t lookup_address(struct caller caller)
{
	return caller.address - (caller.kind == CALLER_IN_CALL);
}

static bool is_in_root(const struct call_stack *stack, struct code_cache *code, uint64_t address)
{
	struct function_extent function;

	return code_function(code, stack->pid, address, &function) && function.is_root;
}

// Pops frames up to and including the innermost that resumes at `target`, if there is one.
static bool pop_through(struct caller_stack *side, uint64_t target)
{
	for (size_t i = side->callers.count; i-- > 0;) {
		if (side->callers.items[i].address != target)
			continue;
		side->callers.count = i;
		if (i < side->unverified)
			side->unverified = 0;
		return true;
	}
	return false;
}

// Finds the frame of `function` that longjmp or an exception lands in. A recursive function has several.
// If all are suspended at the same call, an exception is caught by the innermost. In any other case, and
// for longjmp, whose setjmp may have run in any of them, the frame is unknown and the result is false.
static bool find_landing_frame(const struct caller_stack *side, struct function_extent function,
			       bool is_longjmp, size_t *index)
{
	const struct caller *found = NULL;

	for (size_t i = side->callers.count; i-- > 0;) {
		const struct caller *caller = &side->callers.items[i];

		if (lookup_address(*caller) - function.start >= function.end - function.start)
			continue;
		if (found && (is_longjmp || found->address != caller->address))
			return false;
		if (!found) {
			found = caller;
			*index = i;
		}
	}
	return found;
}

static void unwind_to(struct call_stack *stack, struct code_cache *code, uint64_t target,
		      const struct block *landing)
{
	struct caller_stack *side = &stack->user;
	struct function_extent function;
	size_t index;

	// Unless the stack reaches its root, the landing frame could be an outer one that the trace never
	// showed. A jump straight to the caller's return address is taken as a switch to another coroutine.
	if (side->callers.count && !side->unverified && top_of(side)->address != target &&
	    is_in_root(stack, code, lookup_address(side->callers.items[0])) &&
	    code_function(code, stack->pid, target, &function) &&
	    find_landing_frame(side, function, landing->returned_to, &index))
		side->callers.count = index;
	else
		clear(side);
}

void call_stack_return(struct call_stack *stack, struct code_cache *code, uint64_t target,
		       const struct block *landing)
{
	struct caller_stack *side = call_stack_side(stack, target);

	if (side == &stack->kernel) {
		if (!pop_through(side, target))
			call_stack_distrust_kernel(stack);
	} else if (top_is(side, CALLER_IN_SIGNAL)) {
		top_of(side)->kind = CALLER_SIGNAL_RETURNED;
	} else if (side->callers.count && top_of(side)->address == target) {
		pop_through(side, target);
	} else {
		unwind_to(stack, code, target, landing);
	}
}

static bool starts_function(const struct call_stack *stack, struct code_cache *code, uint64_t address)
{
	struct function_extent function;

	return code_function(code, stack->pid, address, &function) && function.start == address &&
	       function.end > address;
}

void call_stack_nonlocal_jump(struct call_stack *stack, struct code_cache *code, uint64_t target,
			      const struct block *landing)
{
	// The dynamic linker restores the stack pointer before its tail call to a function that it has bound.
	if (!is_kernel_address(target) && !starts_function(stack, code, target))
		unwind_to(stack, code, target, landing);
}

static bool resumes_at(struct caller caller, uint64_t address)
{
	bool restarts =
		caller.kind != CALLER_INTERRUPTED && caller.address == address + SYSCALL_INSTRUCTION_BYTES;

	return caller.address == address || restarts;
}

static void resume_user(struct call_stack *stack, struct code_cache *code, uint64_t address)
{
	struct caller_stack *side = &stack->user;
	size_t count = side->callers.count;

	if (count > 1 && top_is(side, CALLER_IN_SYSCALL) &&
	    side->callers.items[count - 2].kind == CALLER_SIGNAL_RETURNED)
		pop(side);

	struct caller *entry = top_of(side);
	bool was_in_kernel = entry && entry->kind != CALLER_IN_CALL && entry->kind != CALLER_IN_SIGNAL;

	if (was_in_kernel && resumes_at(*entry, address))
		pop(side);
	else if (was_in_kernel && starts_function(stack, code, address) &&
		 !code_is_entry(code, stack->pid, address))
		entry->kind = CALLER_IN_SIGNAL;
	else
		clear(side);
}

void call_stack_resume(struct call_stack *stack, struct code_cache *code, uint64_t address)
{
	if (!is_kernel_address(address)) {
		clear(&stack->kernel);
		resume_user(stack, code, address);
	} else if (!call_stack_pop(stack, address)) {
		call_stack_distrust_kernel(stack);
	}
}

// Writes the callers under `count`, innermost first, as return addresses. Returns how many.
static size_t write_callers(const struct caller_stack *side, size_t count, size_t limit, uint64_t *chain)
{
	size_t written = MIN(saturating_sub(count, side->unverified), limit);

	for (size_t i = 0; i < written; i++)
		chain[i] = lookup_address(side->callers.items[count - 1 - i]) + 1;
	return written;
}

bool call_stack_read(const struct call_stack *stack, struct code_cache *code, uint64_t address,
		     struct chain_buffers *chains)
{
	const struct caller_stack *user = &stack->user, *kernel = &stack->kernel;
	size_t count = user->callers.count;

	vector_reserve(&chains->user, 1 + USER_DEPTH_MAX);
	vector_reserve(&chains->kernel, KERNEL_DEPTH_MAX);
	chains->user.count = chains->kernel.count = 0;
	if (is_kernel_address(address)) {
		chains->kernel.items[0] = address;
		chains->kernel.count = 1 + write_callers(kernel, kernel->callers.count, KERNEL_DEPTH_MAX - 1,
							 chains->kernel.items + 1);
		if (kernel->unverified ||
		    !(top_is(user, CALLER_IN_SYSCALL) || top_is(user, CALLER_INTERRUPTED)))
			return false;
		address = user->callers.items[--count].address;
	}
	chains->user.items[0] = address;
	chains->user.count = 1 + write_callers(user, count, USER_DEPTH_MAX, chains->user.items + 1);
	return !user->unverified &&
	       is_in_root(stack, code, count ? lookup_address(user->callers.items[0]) : address);
}

#endif
