sources += files(
  'abilities.c', 'allowance.c', 'archive.c', 'backend.c', 'import.c', 'java_guard.c',
  'kernel_stack.c', 'load.c', 'namer.c',
  'recording.c', 'resolver.c', 'sample_sums.c', 'session.c', 'snapshot.c',
)
