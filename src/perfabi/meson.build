sources += files(
  'attr.c', 'event_name.c', 'record.c', 'sample_stack.c', 'translate.c', 'arch/sample_registers.c',
)
