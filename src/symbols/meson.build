sources += files(
  'binary_names.c', 'debuginfod.c', 'demangle.c', 'dwarf_index.c', 'dwarf_view.c', 'elf_symbols.c',
  'jit_code.c', 'jit_files.c', 'jit_runtime.c', 'jitdump.c', 'kallsyms.c', 'kernel_names.c', 'perf_map.c',
  'plt.c', 'range_index.c', 'split_dwarf.c', 'symbol_table.c', 'vdso.c', 'arch/stubs.c',
)
