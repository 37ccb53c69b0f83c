sources += files(
  'context_switches.c',
  'deferred_stacks.c',
  'thread_timeline.c',
  'time_attributor.c',
  'timeline.c',
)
