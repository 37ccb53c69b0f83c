// Decodes the few instructions that linkers and the vDSO use to pass a call on.
#pragma once

#include "base/architecture.h"
#include "base/cursor.h"

// A stub has 8 bytes in .plt.got, 16 in most PLTs, 24 with arm64's authentication, and 32 with retpolines.
enum { STUB_ALIGNMENT = 8, STUB_USUAL_BYTES = 16, STUB_BYTES_MAX = 32 };

enum stub_kind {
	STUB_NONE,
	STUB_THROUGH_SLOT,     // Jumps through the GOT slot at address `value`.
	STUB_THROUGH_GOT,      // The same, with `value` counted from the GOT's base.
	STUB_RELOCATION_INDEX, // Asks the dynamic linker for this one of the PLT's relocations.
	STUB_JUMP,             // Jumps to address `value`.
};

struct stub {
	enum stub_kind kind;
	uint64_t value;
};

// `code` starts at `address`.
struct stub stub_decode(struct cursor code, uint64_t address, enum architecture architecture);
// Whether a relocation of this type fills its slot with what a function of the binary returns.
bool stub_is_chosen_at_start(uint32_t relocation_type, enum architecture architecture);
