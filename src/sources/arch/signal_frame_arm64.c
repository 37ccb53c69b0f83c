// Recognises the frame that the arm64 kernel puts on an alternate signal stack.
#include "sources/arch/signal_frame.h"

#include <string.h>

#include "sources/arch/signal_context_arm64.h"

static bool is_on_stack(const struct signal_context *context, uint64_t address)
{
	return address - context->stack_start < context->stack_size;
}

bool signal_frame_find(const struct stack_piece *piece, uint64_t sp, struct signal_frame *frame)
{
	struct signal_context context;

	for (size_t offset = -piece->address % SIGNAL_CONTEXT_ALIGNMENT;
	     offset + sizeof(context) <= piece->size; offset += SIGNAL_CONTEXT_ALIGNMENT) {
		memcpy(&context.first_record,
		       piece->bytes + offset + offsetof(struct signal_context, first_record),
		       sizeof(context.first_record));
		if (context.first_record != FLOATING_POINT_RECORD || piece->address + offset < sp)
			continue;
		memcpy(&context, piece->bytes + offset, sizeof(context));
		// A nested signal's frame leads to the same stack, and the outermost one's away from it.
		if (context.flags || context.link || !is_on_stack(&context, sp) ||
		    !is_on_stack(&context, piece->address + offset) || is_on_stack(&context, context.sp))
			continue;
		*frame = (struct signal_frame){context.stack_start + context.stack_size, context.sp};
		return true;
	}
	return false;
}
