// Finds the FDE that covers an address.
#pragma once

#include "base/vector.h"
#include "unwind/cfi_record.h"

// A zeroed one finds nothing. Set `section`; without a header, the first look-up reads all of it.
struct cfi_index {
	struct cfi_section section;
	struct section
		header; // The search table of .eh_frame_hdr, with the address that its entries count from.
	VECTOR(struct cfi_entry) entries;
	bool is_built;
};

// Takes up an .eh_frame_hdr, where it has a usable table. Returns the address of .eh_frame, or 0.
uint64_t cfi_index_use_header(struct cfi_index *index, struct section header);
bool cfi_index_find(struct cfi_index *index, uint64_t address, struct cfi_function *function);
void cfi_index_free(struct cfi_index *index);
