sources += files(
  'arch/blocks.c',
  'aux_window.c',
  'call_stack.c',
  'clock.c',
  'code_cache.c',
  'control_flow.c',
  'gap_notes.c',
  'sample_stacks.c',
  'seek.c',
  'thread_runs.c',
  'trace_steps.c',
  'trace_streams.c',
)
