// What PHP's table of offsets, and the fuzzer, need of php.c.
#pragma once

#include "runtimes/interpreter.h"

// scripts/php-offsets says what each offset is.
struct php_version {
	uint32_t number; // 802 for 8.2. It is also the layout's `dialect`.
	uint32_t current_frame;
	uint32_t frame_instruction, frame_function, frame_flags, frame_caller, entry_flag_bit;
	uint32_t instruction_line;
	uint32_t function_name, function_class, function_file, function_lines;
	uint32_t class_name, string_length, string_data;
};

// `globals` is the ELF address of executor_globals.
void php_describe(struct interpreter *interpreter, const struct php_version *at, uint64_t globals);
