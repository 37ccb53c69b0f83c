// A thread's latest stack from inside the kernel, kept until it is known who else needs it.
#include "sources/perf/saved_stack.h"

static void keep_chains(struct saved_stack *saved, const struct raw_stack *stack)
{
	saved->raw.kernel_count = stack->kernel ? stack->kernel_count : 0;
	saved->addresses.count = 0;
	vector_append(&saved->addresses, stack->kernel, saved->raw.kernel_count);
	vector_append(&saved->addresses, stack->user, stack->user_count);
	saved->raw.kernel = saved->addresses.items;
	saved->raw.user = stack->user ? saved->addresses.items + saved->raw.kernel_count : NULL;
}

static void keep_pieces(struct saved_stack *saved, const struct stack_piece *pieces, uint32_t count)
{
	size_t offset = 0;

	saved->pieces.count = saved->bytes.count = 0;
	vector_append(&saved->pieces, pieces, count);
	vector_for_each (piece, &saved->pieces)
		vector_append(&saved->bytes, piece->bytes, piece->size);
	vector_for_each (piece, &saved->pieces) {
		piece->bytes = saved->bytes.items + offset;
		offset += piece->size;
	}
	saved->raw.pieces = saved->pieces.items;
	saved->raw.piece_count = count;
}

void saved_stack_set(struct saved_stack *saved, uint64_t time_ns, const struct raw_stack *stack)
{
	saved->time_ns = time_ns;
	saved->raw = (struct raw_stack){.user_count = stack->user_count,
					.origin = stack->origin,
					.chain_end = stack->chain_end,
					.registers = stack->registers,
					.copy_is_cut = stack->copy_is_cut,
					.kernel_only = stack->kernel_only};
	saved->interpreted.count = 0;
	if (stack->interpreted) {
		vector_append(&saved->interpreted, stack->interpreted, stack->interpreted->size);
		saved->raw.interpreted = (void *)saved->interpreted.items;
	}
	keep_chains(saved, stack);
	keep_pieces(saved, stack->pieces, stack->piece_count);
}

void saved_stack_free(struct saved_stack *saved)
{
	vector_free(&saved->addresses);
	vector_free(&saved->pieces);
	vector_free(&saved->bytes);
	vector_free(&saved->interpreted);
}
