sources += files(
  'arch/sample_registers.c',
  'attr.c',
  'event_name.c',
  'record.c',
  'sample_stack.c',
  'translate.c',
)
