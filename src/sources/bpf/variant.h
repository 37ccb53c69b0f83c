// Loads another build of the running BPF object, so that some of its programs can take the place of theirs.
#pragma once

#include <stdbool.h>

struct bpf_object;

// `variant` is open, under the same name as `running`, and has the same global variables. It comes to share
// every map that both have. Only the programs that call `function` in `running` are loaded.
bool variant_load(struct bpf_object *variant, const struct bpf_object *running, const char *function);
