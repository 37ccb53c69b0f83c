sources += files(
  'calls.c', 'clock.c', 'code.c', 'flow.c', 'notes.c', 'runs.c', 'seek.c', 'stacks.c', 'steps.c',
  'streams.c', 'window.c', 'arch/blocks.c',
)
