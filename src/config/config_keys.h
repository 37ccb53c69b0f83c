// The keys of the configuration, and the values that they take.
#pragma once

#include "base/error.h"
#include "model/options.h"

enum config_key {
	CONFIG_RECORD_MODE,
	CONFIG_USER_DEPTH,
	CONFIG_KERNEL_DEPTH,
	CONFIG_BACKEND,
	CONFIG_FREQUENCY,
	CONFIG_WAIT_THRESHOLD,
	CONFIG_IDLE,
	CONFIG_NOT_IDLE,
	CONFIG_KEY_COUNT,
};

enum {
	FREQUENCY_MAX_HZ = 100000, // The default of kernel.perf_event_max_sample_rate.
	CONFIG_VALUE_MAX = 160,    // With its key, a value fits the 200 bytes that inih allows a line.
};

struct config {
	char text[CONFIG_KEY_COUNT][CONFIG_VALUE_MAX + 1]; // "" for a key that is not set.

	// What the keys that are set say. The others are 0.
	struct stack_options stacks;
	enum backend backend;
	uint32_t frequency_hz;
	uint64_t wait_threshold_ns;
};

static inline bool config_has(const struct config *config, enum config_key key)
{
	return config->text[key][0];
}

// As "call-graph.record-mode".
const char *config_key_name(enum config_key key);
// The value that applies while the key is not set; "" where that depends on other keys.
const char *config_key_default(enum config_key key);
// A description of the values that the key takes, for messages.
const char *config_key_values(enum config_key key);
bool config_key_find(const char *name, enum config_key *key, struct error *err);
// Leaves the configuration as it was if the key does not take that value.
bool config_take(struct config *config, enum config_key key, const char *value, struct error *err);
// Overwrites what the configuration sets, and leaves the rest.
void config_apply(const struct config *config, enum backend *backend, struct record_options *options);

// The command line's options of the same names use these parsers too.
bool parse_call_graph(const char *text, struct stack_options *stacks);
bool parse_backend(const char *text, enum backend *backend);
