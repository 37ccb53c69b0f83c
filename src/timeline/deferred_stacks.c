// Holds what has a cookie until its user stack comes.
#include "timeline/deferred_stacks.h"

static void release(struct deferred_stacks *deferred_stacks, struct deferred item)
{
	stack_id *stack = item.is_syscall ? &item.call.stack : &item.interval.stack;
	stack_id user = item.cookie == deferred_stacks->last_cookie ? deferred_stacks->last_stack : 0;

	*stack = catalog_graft(deferred_stacks->catalog,
			       user ?: catalog_stack_base(deferred_stacks->catalog, WALK_NO_USER_STACK),
			       *stack);
	item.cookie = 0;
	deferred_stacks->release(deferred_stacks->context, &item);
}

static void release_all(struct deferred_stacks *deferred_stacks)
{
	vector_for_each (item, &deferred_stacks->held)
		release(deferred_stacks, *item);
	deferred_stacks->held.count = 0;
}

void deferred_stacks_add(struct deferred_stacks *deferred_stacks, const struct deferred *item)
{
	if (!item->cookie) {
		deferred_stacks->release(deferred_stacks->context, item);
	} else if (item->cookie == deferred_stacks->last_cookie) {
		release(deferred_stacks, *item);
	} else {
		if (deferred_stacks->held.count == DEFERRED_STACKS_HELD_MAX)
			release_all(deferred_stacks);
		vector_push(&deferred_stacks->held, *item);
	}
}

void deferred_stacks_user_stack(struct deferred_stacks *deferred_stacks, uint64_t cookie, stack_id user_stack)
{
	deferred_stacks->last_cookie = cookie;
	deferred_stacks->last_stack = user_stack;
	release_all(deferred_stacks);
}

void deferred_stacks_give_up(struct deferred_stacks *deferred_stacks)
{
	release_all(deferred_stacks);
	vector_free(&deferred_stacks->held);
}

void deferred_stacks_remap(struct deferred_stacks *deferred_stacks, struct catalog_remap *remap)
{
	deferred_stacks->last_stack = remap_stack(remap, deferred_stacks->last_stack);
	vector_for_each (item, &deferred_stacks->held)
		if (item->is_syscall)
			remap_syscall(remap, &item->call);
		else
			remap_interval(remap, &item->interval);
}
