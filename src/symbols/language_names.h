// The symbols of OCaml, D, Fortran, Pascal and Ada, as names in the source.
#pragma once

#include <stdbool.h>

// Each returns new text, or NULL for a symbol that is not spelled as the language's are.
// For the languages whose symbols cannot be mistaken for C's.
char *language_name(const char *symbol);
// Only for code that is known to be Ada, as C's names may have double underscores too.
char *language_name_of_ada(const char *symbol);

// Whether language_name() may know it.
bool language_is_mangled(const char *symbol);
