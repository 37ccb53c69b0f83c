// Where PHP keeps what dwell reads. scripts/php-offsets writes this file.
#pragma once

#include "runtimes/php/php.h"

static const struct php_version php_versions[] = {
	{800, .current_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
	 .frame_caller = 48, .entry_flag_bit = 17, .instruction_line = 24, .function_name = 8,
	 .function_class = 16, .function_file = 144, .function_lines = 152, .class_name = 8,
	 .string_length = 16, .string_data = 24},
	{801, .current_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
	 .frame_caller = 48, .entry_flag_bit = 17, .instruction_line = 24, .function_name = 8,
	 .function_class = 16, .function_file = 144, .function_lines = 152, .class_name = 8,
	 .string_length = 16, .string_data = 24},
	{802, .current_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
	 .frame_caller = 48, .entry_flag_bit = 17, .instruction_line = 24, .function_name = 8,
	 .function_class = 16, .function_file = 152, .function_lines = 160, .class_name = 8,
	 .string_length = 16, .string_data = 24},
	{803, .current_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
	 .frame_caller = 48, .entry_flag_bit = 17, .instruction_line = 24, .function_name = 8,
	 .function_class = 16, .function_file = 144, .function_lines = 152, .class_name = 8,
	 .string_length = 16, .string_data = 24},
	{804, .current_frame = 488, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
	 .frame_caller = 48, .entry_flag_bit = 17, .instruction_line = 24, .function_name = 8,
	 .function_class = 16, .function_file = 168, .function_lines = 176, .class_name = 8,
	 .string_length = 16, .string_data = 24},
	{805, .current_frame = 512, .frame_instruction = 0, .frame_function = 24, .frame_flags = 40,
	 .frame_caller = 48, .entry_flag_bit = 17, .instruction_line = 24, .function_name = 8,
	 .function_class = 16, .function_file = 168, .function_lines = 176, .class_name = 8,
	 .string_length = 16, .string_data = 24},
};
