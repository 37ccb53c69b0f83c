// Recognises the frame that the x86-64 kernel puts on an alternate signal stack.
#include "sources/arch/signal_frame.h"

#include <string.h>

enum {
	CONTEXT_ALIGNMENT = 16,
	CONTEXT_FLAGS = 7, // UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS
	USER_CODE_SEGMENT = 0x33,
};

// The start of the kernel's struct ucontext.
struct saved_context {
	uint64_t flags, link;
	uint64_t stack_start, stack_flags, stack_size;
	uint64_t general[15], sp, ip, processor_flags;
	uint16_t code_segment;
};

static bool is_on_stack(const struct saved_context *context, uint64_t address)
{
	return address - context->stack_start < context->stack_size;
}

bool signal_frame_find(const struct stack_piece *piece, uint64_t sp, struct signal_frame *frame)
{
	struct saved_context context;

	for (size_t offset = -piece->address % CONTEXT_ALIGNMENT; offset + sizeof(context) <= piece->size;
	     offset += CONTEXT_ALIGNMENT) {
		memcpy(&context.flags, piece->bytes + offset, sizeof(context.flags));
		if (!context.flags || context.flags > CONTEXT_FLAGS || piece->address + offset < sp)
			continue;
		memcpy(&context, piece->bytes + offset, sizeof(context));
		// A nested signal's frame leads to the same stack, and the outermost one's away from it.
		if (context.link || context.code_segment != USER_CODE_SEGMENT || !is_on_stack(&context, sp) ||
		    !is_on_stack(&context, piece->address + offset) || is_on_stack(&context, context.sp))
			continue;
		*frame = (struct signal_frame){context.stack_start + context.stack_size, context.sp};
		return true;
	}
	return false;
}
