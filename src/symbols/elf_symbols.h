// Reads an ELF file's symbol tables.
#pragma once

#include "binary/binary.h"
#include "symbols/symbol_table.h"

enum symbol_use { SYMBOLS_OF_CODE, SYMBOLS_OF_DATA };

// Adds those of the file's SHT_SYMTAB or SHT_DYNSYM; false if it has none. The names last as the binary.
bool elf_symbols_add(struct symbol_table *table, struct binary *binary, uint32_t section_type,
		     enum symbol_use use);

// The ELF file of symbols that Fedora and its kin compress into `.gnu_debugdata`, or NULL.
struct binary *elf_symbols_open_mini_debug(struct binary *binary);
