// Holds what has a cookie until its user stack comes.
#include "timeline/joiner.h"

static void release(struct joiner *joiner, struct deferred item)
{
	stack_id *stack = item.is_call ? &item.call.stack : &item.span.stack;
	stack_id user = item.cookie == joiner->last_cookie ? joiner->last_stack : 0;

	*stack = catalog_graft(joiner->catalog,
			       user ?: catalog_stack_base(joiner->catalog, WALK_NO_USER_STACK), *stack);
	item.cookie = 0;
	joiner->release(joiner->context, &item);
}

static void release_all(struct joiner *joiner)
{
	vector_for_each (item, &joiner->held)
		release(joiner, *item);
	joiner->held.count = 0;
}

void joiner_add(struct joiner *joiner, const struct deferred *item)
{
	if (!item->cookie) {
		joiner->release(joiner->context, item);
	} else if (item->cookie == joiner->last_cookie) {
		release(joiner, *item);
	} else {
		if (joiner->held.count == JOINER_HELD_MAX)
			release_all(joiner);
		vector_push(&joiner->held, *item);
	}
}

void joiner_user_stack(struct joiner *joiner, uint64_t cookie, stack_id user_stack)
{
	joiner->last_cookie = cookie;
	joiner->last_stack = user_stack;
	release_all(joiner);
}

void joiner_give_up(struct joiner *joiner)
{
	release_all(joiner);
	vector_free(&joiner->held);
}

void joiner_transplant(struct joiner *joiner, struct transplant *transplant)
{
	joiner->last_stack = transplant_stack(transplant, joiner->last_stack);
	vector_for_each (item, &joiner->held)
		if (item->is_call)
			transplant_call(transplant, &item->call);
		else
			transplant_span(transplant, &item->span);
}
