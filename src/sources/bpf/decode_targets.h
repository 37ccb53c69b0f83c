// Turns what the BPF programs found a thread to wait for into a target.
#pragma once

#include "sources/bpf/records.h"
#include "sources/targets/socket_target.h"

// The result points into `found` and `name`. Its kind is FOR_UNKNOWN where nothing was found.
struct raw_target decode_target(const struct found_target *found, char name[TARGET_NAME_BYTES]);
struct raw_target decode_cpu_holder(const struct cpu_holder *holder);
