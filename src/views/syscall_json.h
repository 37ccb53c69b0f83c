// The JSON members that `report` and `trace` share.
#pragma once

#include "base/json.h"
#include "model/profile.h"

// "running_ns", "runnable_ns", "blocked_ns" and "lost_ns".
void states_write_json(struct json *json, const uint64_t state_ns[STATE_COUNT]);
// All but the call's start and stack.
void syscall_write_json(struct json *json, const struct profile *profile, const struct slow_syscall *call);
