// Where in its own code a program was, as opposed to the libraries and wrappers that it waited in.
#pragma once

#include "analysis/frame_families.h"

// Whether the path ends in the program's own code: not the kernel's, a standard library's or a runtime's.
bool is_own_code(const struct paths *paths, path_id path);
// The innermost node from here up that is own code and no thin wrapper. Failing that a wrapper, or else 0.
path_id call_site_of(const struct paths *paths, path_id path);
// The innermost such node that has a name, or 0.
path_id named_call_site(const struct paths *paths, path_id path);
// The outermost such node, or 0.
path_id first_own_function(const struct paths *paths, path_id path);
// How many nodes from here up are own code and no thin wrapper.
uint32_t own_depth(const struct paths *paths, path_id path);
// The families of the frames under the call site: the kernel's, libraries' and wrappers'.
family_set families_under_call_site(const struct paths *paths, path_id path);
// The deepest node that both paths pass through, or 0.
path_id common_caller(const struct paths *paths, path_id a, path_id b);
