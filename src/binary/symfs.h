// The folder given with --symfs. It stands in for the root, and any file in it can be found by build ID.
#pragma once

#include "base/build_id.h"
#include "base/cleanup.h"

// NULL for a NULL folder, which must otherwise outlive the result. Nothing is read yet.
struct symfs *symfs_new(const char *folder);
void symfs_free(struct symfs *symfs);
DEFINE_AUTO(symfs)

const char *symfs_folder(const struct symfs *symfs);

// Offers `use` the path of each file of that build that has the section, until it accepts one. The first call
// reads the headers of every file in the folder. Any thread may call it.
bool symfs_search(struct symfs *symfs, const struct build_id *build_id, const char *section,
		  bool (*use)(void *context, const char *path), void *context);
