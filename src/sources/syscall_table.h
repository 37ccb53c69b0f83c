// What each system call's arguments mean. Only the syscall*.c files use this.
#pragma once

#include <stdint.h>

#include "base/architecture.h"

// A signature has one of these letters for each argument.
enum argument_type {
	ARGUMENT_ADDRESS = 'a', // A struct sockaddr, with its length next.
	ARGUMENT_CLOCK = 'c',
	ARGUMENT_DESCRIPTOR = 'f',
	ARGUMENT_INT = 'i',
	ARGUMENT_LONG = 'l',
	ARGUMENT_MODE = 'o',
	ARGUMENT_POINTER = 'p',
	ARGUMENT_STRING = 's',
	ARGUMENT_TIMESPEC = 't',
	ARGUMENT_SIZE = 'u',
	ARGUMENT_HEX = 'x',
	ARGUMENT_AT_FLAGS = 'A',
	ARGUMENT_FCNTL_COMMAND = 'C',
	ARGUMENT_FUTEX_OPERATION = 'F',
	ARGUMENT_MESSAGE_FLAGS = 'G',
	ARGUMENT_FLOCK_OPERATION = 'L',
	ARGUMENT_MAP_FLAGS = 'M',
	ARGUMENT_OPEN_FLAGS = 'O',
	ARGUMENT_PROTECTION = 'P',
	ARGUMENT_SIGNAL = 'S',
	ARGUMENT_WAIT_OPTIONS = 'W',
};

// For a call that is not listed, six numbers in hexadecimal.
const char *syscall_signature(int64_t number, enum architecture architecture);
