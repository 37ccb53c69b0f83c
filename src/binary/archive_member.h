// Finds an ELF file that lies uncompressed inside another file, as libraries do in an APK or a JAR.
#pragma once

#include <stdint.h>

struct archive_member {
	uint64_t offset; // 0 if there is none, or if the file itself is the ELF file.
	char *name;      // New text: its name in a zip file, or else its offset. NULL with an offset of 0.
};

// The member whose segments hold this offset of the open file.
struct archive_member archive_find_member(int fd, uint64_t code_offset);
