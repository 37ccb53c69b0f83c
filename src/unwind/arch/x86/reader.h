// The answers for x86 to the questions of code_reader.h, which describes each.
#pragma once

#include "unwind/arch/code_reader.h"

bool x86_follows_call(const struct binary *binary, uint64_t return_address, uint64_t *target);
enum reach x86_reach(const struct binary *binary, uint64_t start, struct address_range goal);
bool x86_never_returns(const struct binary *binary, struct address_range function);
struct prologue x86_read_prologue(const struct binary *binary, uint64_t function_start, uint64_t address);
uint64_t x86_largest_frame_bytes(const struct binary *binary, struct address_range function);
bool x86_follow_to_return(const struct binary *binary, uint64_t address, bool after_call,
			  struct rules *rules);
bool x86_follow_from_start(const struct binary *binary, uint64_t function_start, uint64_t address,
			   struct rules *rules);
uint64_t x86_correct_rules(const struct binary *binary, struct address_range function, uint64_t address,
			   struct rules *rules);
bool x86_is_signal_return(const struct binary *binary, uint64_t address, struct rules *rules);
bool x86_is_process_start(const struct binary *binary, uint64_t address);
bool x86_is_thread_start(const struct binary *binary, uint64_t address);
bool x86_is_context_start(const struct binary *binary, uint64_t address);
bool x86_is_dead_end(const struct binary *binary, uint64_t address);
bool x86_is_after_clone(const struct binary *binary, uint64_t address);
bool x86_is_clone_child(const struct registers *registers);
bool x86_rules_are_of_throw(const struct rules *rules);
bool x86_throw_is_landing(const struct binary *binary, struct address_range function, uint64_t address);
bool x86_context_is_being_loaded(const struct binary *binary, struct address_range function,
				 uint64_t address);
bool x86_context_is_switched_at(const struct binary *binary, uint64_t address);

// Whether the instructions from the start of a function up to `address` write to FP.
bool x86_has_set_frame_pointer(const struct binary *binary, uint64_t function_start, uint64_t address);
