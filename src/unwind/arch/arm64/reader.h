// The answers for arm64 to the questions of code_reader.h, which describes each.
#pragma once

#include "unwind/arch/code_reader.h"

bool arm64_follows_call(const struct binary *binary, uint64_t return_address, uint64_t *target);
enum reach arm64_reach(const struct binary *binary, uint64_t start, struct address_range goal);
bool arm64_never_returns(const struct binary *binary, struct address_range function);
struct prologue arm64_read_prologue(const struct binary *binary, uint64_t function_start, uint64_t address);
uint64_t arm64_largest_frame_bytes(const struct binary *binary, struct address_range function);
bool arm64_follow_to_return(const struct binary *binary, uint64_t address, bool after_call,
			    struct rules *rules);
bool arm64_follow_from_start(const struct binary *binary, uint64_t function_start, uint64_t address,
			     struct rules *rules);
uint64_t arm64_correct_rules(const struct binary *binary, struct address_range function, uint64_t address,
			     struct rules *rules);
bool arm64_is_signal_return(const struct binary *binary, uint64_t address, struct rules *rules);
bool arm64_is_process_start(const struct binary *binary, uint64_t address);
bool arm64_is_thread_start(const struct binary *binary, uint64_t address);
bool arm64_is_context_start(const struct binary *binary, uint64_t address);
bool arm64_is_dead_end(const struct binary *binary, uint64_t address);
bool arm64_is_after_clone(const struct binary *binary, uint64_t address);
bool arm64_is_clone_child(const struct registers *registers);
bool arm64_rules_are_of_throw(const struct rules *rules);
bool arm64_throw_is_landing(const struct binary *binary, struct address_range function, uint64_t address);
bool arm64_context_is_being_loaded(const struct binary *binary, struct address_range function,
				   uint64_t address);
bool arm64_context_is_switched_at(const struct binary *binary, uint64_t address);
