// The instruction set that a binary, a thread or a recording is of.
#pragma once

#include <stdbool.h>

// Recordings store these numbers.
enum architecture {
	ARCHITECTURE_X86_64,
	ARCHITECTURE_X86,
	ARCHITECTURE_ARM64,
	ARCHITECTURE_ARM, // 32-bit code on an arm64 kernel. It is named, but not unwound.
	ARCHITECTURE_UNKNOWN,
};

// Those of the processes that this machine can run.
#if defined(__x86_64__)
#define ARCHITECTURE_NATIVE ARCHITECTURE_X86_64
#define ARCHITECTURE_NATIVE_32_BIT ARCHITECTURE_X86
#elif defined(__aarch64__)
#define ARCHITECTURE_NATIVE ARCHITECTURE_ARM64
#define ARCHITECTURE_NATIVE_32_BIT ARCHITECTURE_ARM
#else
#error "dwell runs on x86-64 and arm64"
#endif

static inline const char *architecture_name(enum architecture architecture)
{
	static const char *const names[] = {"x86-64", "x86", "arm64", "arm", "unknown"};

	return names[architecture];
}

static inline bool architecture_is_32_bit(enum architecture architecture)
{
	return architecture == ARCHITECTURE_X86 || architecture == ARCHITECTURE_ARM;
}

// That of a 32-bit process on such a machine.
static inline enum architecture architecture_narrowed(enum architecture machine)
{
	return machine == ARCHITECTURE_X86_64  ? ARCHITECTURE_X86
	       : machine == ARCHITECTURE_ARM64 ? ARCHITECTURE_ARM
					       : machine;
}

static inline enum architecture native_architecture(bool is_32_bit)
{
	return is_32_bit ? ARCHITECTURE_NATIVE_32_BIT : ARCHITECTURE_NATIVE;
}

static inline unsigned word_bytes(enum architecture architecture)
{
	return architecture_is_32_bit(architecture) ? 4 : 8;
}

// Whether a call leaves its return address in a register. On x86 it pushes it.
static inline bool has_link_register(enum architecture architecture)
{
	return architecture == ARCHITECTURE_ARM64 || architecture == ARCHITECTURE_ARM;
}
