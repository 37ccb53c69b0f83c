// Keeps in memory only the part of a mapped file that is about to be read, or just was. All stays readable.
#pragma once

#include "base/cursor.h"

// `mapping` must outlive the pager. `sharers` is how many pagers share the allowance of memory.
struct pager *pager_new(struct cursor mapping, size_t sharers);
void pager_free(struct pager *pager);

// From now on, another thread maps the pages ahead and drops those behind, if the file is worth it.
void pager_use_thread(struct pager *pager);
// Reading has reached this offset.
void pager_advance(struct pager *pager, size_t offset);
// These bytes, which lie behind that, were read again.
void pager_revisit(struct pager *pager, const void *bytes, size_t size);
