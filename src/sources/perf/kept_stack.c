// A thread's latest stack from inside the kernel, kept until it is known who else needs it.
#include "sources/perf/kept_stack.h"

static void keep_chains(struct kept_stack *kept, const struct raw_stack *stack)
{
	kept->raw.kernel_count = stack->kernel ? stack->kernel_count : 0;
	kept->addresses.count = 0;
	vector_append(&kept->addresses, stack->kernel, kept->raw.kernel_count);
	vector_append(&kept->addresses, stack->user, stack->user_count);
	kept->raw.kernel = kept->addresses.items;
	kept->raw.user = stack->user ? kept->addresses.items + kept->raw.kernel_count : NULL;
}

static void keep_pieces(struct kept_stack *kept, const struct stack_piece *pieces, uint32_t count)
{
	size_t offset = 0;

	kept->pieces.count = kept->bytes.count = 0;
	vector_append(&kept->pieces, pieces, count);
	vector_for_each (piece, &kept->pieces)
		vector_append(&kept->bytes, piece->bytes, piece->size);
	vector_for_each (piece, &kept->pieces) {
		piece->bytes = kept->bytes.items + offset;
		offset += piece->size;
	}
	kept->raw.pieces = kept->pieces.items;
	kept->raw.piece_count = count;
}

void kept_stack_set(struct kept_stack *kept, uint64_t time_ns, const struct raw_stack *stack)
{
	kept->time_ns = time_ns;
	kept->raw = (struct raw_stack){.user_count = stack->user_count,
				       .origin = stack->origin,
				       .chain_end = stack->chain_end,
				       .registers = stack->registers,
				       .copy_is_cut = stack->copy_is_cut,
				       .kernel_only = stack->kernel_only};
	keep_chains(kept, stack);
	keep_pieces(kept, stack->pieces, stack->piece_count);
}

void kept_stack_free(struct kept_stack *kept)
{
	vector_free(&kept->addresses);
	vector_free(&kept->pieces);
	vector_free(&kept->bytes);
}
