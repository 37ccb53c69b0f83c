sources += files(
  'apply.c', 'cfi_index.c', 'cfi_program.c', 'cfi_record.c', 'chain.c', 'expression.c', 'function_starts.c',
  'go.c', 'hotspot.c', 'recover.c', 'search.c', 'sframe.c', 'site.c', 'tables.c', 'walker.c', 'arch/code.c',
  'arch/decode.c', 'arch/follow.c', 'arch/kept_sp.c', 'arch/landmarks.c',
)
