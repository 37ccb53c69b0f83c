// Chooses the reader for a binary's code.
#include "unwind/arch/code_reader.h"

#include "unwind/arch/arm64/reader.h"
#include "unwind/arch/x86/reader.h"

static const struct code_reader x86 = {
	.follows_call = x86_follows_call,
	.reach = x86_reach,
	.never_returns = x86_never_returns,
	.read_prologue = x86_read_prologue,
	.largest_frame_bytes = x86_largest_frame_bytes,
	.follow_to_return = x86_follow_to_return,
	.follow_from_start = x86_follow_from_start,
	.correct_rules = x86_correct_rules,
	.is_signal_return = x86_is_signal_return,
	.is_process_start = x86_is_process_start,
	.is_thread_start = x86_is_thread_start,
	.is_context_start = x86_is_context_start,
	.is_dead_end = x86_is_dead_end,
	.is_after_clone = x86_is_after_clone,
	.is_clone_child = x86_is_clone_child,
	.rules_are_of_throw = x86_rules_are_of_throw,
	.throw_is_landing = x86_throw_is_landing,
	.context_is_being_loaded = x86_context_is_being_loaded,
	.context_is_switched_at = x86_context_is_switched_at,
};

static const struct code_reader arm64 = {
	.follows_call = arm64_follows_call,
	.reach = arm64_reach,
	.never_returns = arm64_never_returns,
	.read_prologue = arm64_read_prologue,
	.largest_frame_bytes = arm64_largest_frame_bytes,
	.follow_to_return = arm64_follow_to_return,
	.follow_from_start = arm64_follow_from_start,
	.correct_rules = arm64_correct_rules,
	.is_signal_return = arm64_is_signal_return,
	.is_process_start = arm64_is_process_start,
	.is_thread_start = arm64_is_thread_start,
	.is_context_start = arm64_is_context_start,
	.is_dead_end = arm64_is_dead_end,
	.is_after_clone = arm64_is_after_clone,
	.is_clone_child = arm64_is_clone_child,
	.rules_are_of_throw = arm64_rules_are_of_throw,
	.throw_is_landing = arm64_throw_is_landing,
	.context_is_being_loaded = arm64_context_is_being_loaded,
	.context_is_switched_at = arm64_context_is_switched_at,
};

const struct code_reader *code_reader_of(const struct binary *binary)
{
	return binary_architecture(binary) == ARCHITECTURE_ARM64 ? &arm64 : &x86;
}
