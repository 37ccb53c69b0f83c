// One thread's stack, rebuilt from its branches.
#include "pt/calls.h"

#if HAVE_PT

#include "base/number.h"
#include "model/options.h"

void call_stack_free(struct call_stack *stack)
{
	vector_free(&stack->user.links);
	vector_free(&stack->kernel.links);
}

static void clear(struct link_stack *side)
{
	side->links.count = side->doubted = 0;
}

void call_stack_forget(struct call_stack *stack)
{
	clear(&stack->user);
	clear(&stack->kernel);
}

static bool is_recursive(const struct link_stack *side)
{
	if (side->links.count > USER_DEPTH_MAX)
		return true;
	vector_for_each (link, &side->links)
		for (const struct link *outer = side->links.items; outer < link; outer++)
			if (outer->address == link->address)
				return true;
	return false;
}

void call_stack_forget_if_recursive(struct call_stack *stack)
{
	if (is_recursive(&stack->user) || is_recursive(&stack->kernel))
		call_stack_forget(stack);
}

void call_stack_doubt_kernel(struct call_stack *stack)
{
	stack->kernel.doubted = stack->kernel.links.count;
}

static struct link *top_of(const struct link_stack *side)
{
	return side->links.count ? &side->links.items[side->links.count - 1] : NULL;
}

static bool top_is(const struct link_stack *side, enum link_kind kind)
{
	return side->links.count && top_of(side)->kind == kind;
}

static void pop(struct link_stack *side)
{
	side->links.count--;
	side->doubted = MIN(side->doubted, side->links.count);
}

void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent)
{
	call_stack_forget(stack);
	if (!top_is(&parent->user, LINK_SYSCALL))
		return;
	vector_append(&stack->user.links, parent->user.links.items, parent->user.links.count);
	// The child may have been given a stack of its own, as by posix_spawn.
	stack->user.doubted = stack->user.links.count - 1;
}

void link_stack_make_room(struct link_stack *side)
{
	size_t half = side->links.count / 2;

	if (side->links.count < CALL_DEPTH_MAX) {
		vector_reserve(&side->links, side->links.count + 1);
		return;
	}
	side->links.count -= half;
	side->doubted = excess(side->doubted, half);
	memmove(side->links.items, side->links.items + half, side->links.count * sizeof(struct link));
}

// An address inside the instruction that the link's frame waits in.
static uint64_t waiting_address(struct link link)
{
	return link.address - (link.kind == LINK_CALL);
}

static bool is_in_root(const struct call_stack *stack, struct code *code, uint64_t address)
{
	struct function_extent function;

	return code_function(code, stack->pid, address, &function) && function.is_root;
}

// Pops down to the innermost link to `target`, if there is one.
static bool pop_through(struct link_stack *side, uint64_t target)
{
	for (size_t i = side->links.count; i-- > 0;) {
		if (side->links.items[i].address != target)
			continue;
		side->links.count = i;
		if (i < side->doubted)
			side->doubted = 0;
		return true;
	}
	return false;
}

// Finds the frame of `function` that longjmp or an exception lands in, unless recursion leaves a doubt.
// An exception stops at the innermost of frames that wait in the same call; setjmp may have run in any.
static bool find_landing_frame(const struct link_stack *side, struct function_extent function,
			       bool is_longjmp, size_t *index)
{
	const struct link *found = NULL;

	for (size_t i = side->links.count; i-- > 0;) {
		const struct link *link = &side->links.items[i];

		if (waiting_address(*link) - function.start >= function.end - function.start)
			continue;
		if (found && (is_longjmp || found->address != link->address))
			return false;
		if (!found) {
			found = link;
			*index = i;
		}
	}
	return found;
}

static void land(struct call_stack *stack, struct code *code, uint64_t target, const struct block *landing)
{
	struct link_stack *side = &stack->user;
	struct function_extent function;
	size_t index;

	// Without the root, the frame could be among those that we never saw. And a leap straight back to the
	// caller is a switch to another coroutine.
	if (side->links.count && !side->doubted && top_of(side)->address != target &&
	    is_in_root(stack, code, waiting_address(side->links.items[0])) &&
	    code_function(code, stack->pid, target, &function) &&
	    find_landing_frame(side, function, landing->returned_to, &index))
		side->links.count = index;
	else
		clear(side);
}

void call_stack_return(struct call_stack *stack, struct code *code, uint64_t target,
		       const struct block *landing)
{
	struct link_stack *side = call_stack_side(stack, target);

	if (side == &stack->kernel) {
		if (!pop_through(side, target))
			call_stack_doubt_kernel(stack);
	} else if (top_is(side, LINK_SIGNAL)) {
		top_of(side)->kind = LINK_SIGNAL_RETURNED;
	} else if (side->links.count && top_of(side)->address == target) {
		pop_through(side, target);
	} else {
		land(stack, code, target, landing);
	}
}

static bool starts_function(const struct call_stack *stack, struct code *code, uint64_t address)
{
	struct function_extent function;

	return code_function(code, stack->pid, address, &function) && function.start == address &&
	       function.end > address;
}

void call_stack_leap(struct call_stack *stack, struct code *code, uint64_t target,
		     const struct block *landing)
{
	// The dynamic linker restores the stack pointer before its tail call to a function that it has bound.
	if (!is_kernel_address(target) && !starts_function(stack, code, target))
		land(stack, code, target, landing);
}

static bool resumes_at(struct link link, uint64_t address)
{
	bool restarts = link.kind != LINK_INTERRUPT && link.address == address + SYSCALL_INSTRUCTION_BYTES;

	return link.address == address || restarts;
}

static void resume_user(struct call_stack *stack, struct code *code, uint64_t address)
{
	struct link_stack *side = &stack->user;
	size_t count = side->links.count;

	if (count > 1 && top_is(side, LINK_SYSCALL) &&
	    side->links.items[count - 2].kind == LINK_SIGNAL_RETURNED)
		pop(side);

	struct link *entry = top_of(side);
	bool was_in_kernel = entry && entry->kind != LINK_CALL && entry->kind != LINK_SIGNAL;

	if (was_in_kernel && resumes_at(*entry, address))
		pop(side);
	else if (was_in_kernel && starts_function(stack, code, address) &&
		 !code_is_entry(code, stack->pid, address))
		entry->kind = LINK_SIGNAL;
	else
		clear(side);
}

void call_stack_resume(struct call_stack *stack, struct code *code, uint64_t address)
{
	if (!is_kernel_address(address)) {
		clear(&stack->kernel);
		resume_user(stack, code, address);
	} else if (!call_stack_pop(stack, address)) {
		call_stack_doubt_kernel(stack);
	}
}

// Writes the links under `count`, innermost first, as return addresses. Returns how many.
static size_t write_callers(const struct link_stack *side, size_t count, size_t limit, uint64_t *chain)
{
	size_t written = MIN(excess(count, side->doubted), limit);

	for (size_t i = 0; i < written; i++)
		chain[i] = waiting_address(side->links.items[count - 1 - i]) + 1;
	return written;
}

bool call_stack_read(const struct call_stack *stack, struct code *code, uint64_t address,
		     struct chain_buffers *chains)
{
	const struct link_stack *user = &stack->user, *kernel = &stack->kernel;
	size_t count = user->links.count;

	vector_reserve(&chains->user, 1 + USER_DEPTH_MAX);
	vector_reserve(&chains->kernel, KERNEL_DEPTH_MAX);
	chains->user.count = chains->kernel.count = 0;
	if (is_kernel_address(address)) {
		chains->kernel.items[0] = address;
		chains->kernel.count = 1 + write_callers(kernel, kernel->links.count, KERNEL_DEPTH_MAX - 1,
							 chains->kernel.items + 1);
		if (kernel->doubted || !(top_is(user, LINK_SYSCALL) || top_is(user, LINK_INTERRUPT)))
			return false;
		address = user->links.items[--count].address;
	}
	chains->user.items[0] = address;
	chains->user.count = 1 + write_callers(user, count, USER_DEPTH_MAX, chains->user.items + 1);
	return !user->doubted &&
	       is_in_root(stack, code, count ? waiting_address(user->links.items[0]) : address);
}

#endif
