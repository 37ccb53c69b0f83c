// The user's defaults: an INI file at $XDG_CONFIG_HOME/dwell/config.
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
	CONFIG_KEY_COUNT,
};

enum {
	CONFIG_VALUE_MAX = 63,
	CONFIG_FILE_MAX = 1 << 20,
	FREQUENCY_MAX_HZ = 100000,
};

struct config {
	char text[CONFIG_KEY_COUNT][CONFIG_VALUE_MAX + 1]; // "" for a key that is not set.
	unsigned line[CONFIG_KEY_COUNT];                   // Where it was last set, from 1.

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

// Reads the user's file. Having none is no error.
bool config_load(struct config *config, struct error *err);
// An error begins with "line N".
bool config_parse(const char *text, size_t size, struct config *config, struct error *err);
// Overwrites what the configuration sets, and leaves the rest.
void config_apply(const struct config *config, enum backend *backend, struct record_options *options);

// New memory, or NULL if the user has no home.
char *config_path(void);
// As "call-graph.record-mode".
const char *config_key_name(enum config_key key);
// What the key takes, for people.
const char *config_key_values(enum config_key key);
bool config_key_find(const char *name, enum config_key *key, struct error *err);

// The text with one key set, or with an empty `value` unset, in new memory. All other lines stay as they are.
char *config_edit(const char *text, enum config_key key, const char *value, struct error *err);
// Does that to the user's file.
bool config_set(enum config_key key, const char *value, struct error *err);

// These read the values of the options of the same names too.
bool parse_call_graph(const char *text, struct stack_options *stacks);
bool parse_backend(const char *text, enum backend *backend);
