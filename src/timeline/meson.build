sources += files(
  'context_switches.c',
  'deferred_stacks.c',
  'request_sampler.c',
  'thread_timeline.c',
  'time_attributor.c',
  'timeline.c',
)
