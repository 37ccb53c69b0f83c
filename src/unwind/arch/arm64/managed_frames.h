// Unwind rules for Go's frames on arm64.
#pragma once

#include "unwind/managed_frames.h"

// As managed_frame_rules(), for a frame that is no root.
enum cached_rule_kind arm64_managed_frame_rules(const struct binary *binary,
						const struct managed_frame *frame, uint64_t address,
						bool is_caller, struct rules *rules);
