// The user's defaults: an INI file at $XDG_CONFIG_HOME/dwell/config.
#pragma once

#include "config/config_keys.h"

enum { CONFIG_FILE_MAX = 1 << 20 }; // Far more than a few keys and their comments need.

// Reads the user's file. Having none is no error.
bool config_load(struct config *config, struct error *err);
// An error begins with "line N".
bool config_parse(const char *text, size_t size, struct config *config, struct error *err);

// New memory, or NULL if the user has no home.
char *config_path(void);

// The text with one key set, or with an empty `value` unset, in new memory. All other lines stay as they are.
char *config_edit(const char *text, enum config_key key, const char *value, struct error *err);
// Does that to the user's file.
bool config_set(enum config_key key, const char *value, struct error *err);
