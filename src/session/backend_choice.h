// Chooses and opens the live source.
#pragma once

#include "model/profile.h"
#include "sources/source.h"

// With BACKEND_AUTO, the first that works. If `may_fall_back`, a call graph that needs missing hardware
// becomes `auto` in `options`, and `*note` says so.
struct source *backend_open(enum backend backend, struct record_options *options, bool may_fall_back,
			    char **note, struct error *err);
