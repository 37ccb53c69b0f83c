// Remembers the code that walks have handed over, and gives walked frames their names and lines.
#pragma once

#include "runtimes/interpreter.h"

struct code_table *code_table_new(void);
void code_table_free(struct code_table *table);
DEFINE_AUTO(code_table)

void code_table_add(struct code_table *table, const struct interpreter *interpreter,
		    const struct walked_code *walked);
// False for code that is unknown, or is about to be forgotten.
bool code_table_has(const struct code_table *table, uint64_t key);
// Grows whenever the table, to bound its memory, has marked all its code to be forgotten. Walks must then
// hand it over again. Those that are under way still get their names.
uint32_t code_table_generation(const struct code_table *table);

// Valid until the next call. NULL for WALKED_NO_THREAD. A stack with unknown code counts as torn.
struct interpreted_stack *code_table_name_stack(struct code_table *table, const struct walked_stack *walked);
