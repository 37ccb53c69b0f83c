sources += files(
  'attach.c', 'counters.c', 'order.c', 'rings.c', 'sideband.c', 'sleeper.c', 'sleeper_lock.c', 'syscall.c',
  'syscall_flags.c', 'syscall_table.c', 'trace_functions.c', 'tracepoint.c', 'arch/signal_frame.c',
  'perf/branch_pmu.c', 'perf/branches.c', 'perf/calls.c', 'perf/census.c', 'perf/collector.c',
  'perf/gears.c', 'perf/handoff.c', 'perf/intake.c', 'perf/kept_stack.c', 'perf/losses.c', 'perf/merge.c',
  'perf/plan.c', 'perf/probe.c', 'perf/roster.c', 'perf/source.c', 'perf/taps.c', 'perf/wakes.c',
  'perf/watcher.c', 'perfdata/description.c', 'perfdata/formats.c', 'perfdata/header.c', 'perfdata/input.c',
  'perfdata/off_cpu.c', 'perfdata/pager.c',
  'perfdata/perfdata.c', 'perfdata/queue.c', 'perfdata/replay.c', 'perfdata/roles.c',
  'perfdata/scheduler.c', 'perfdata/stream.c', 'perfdata/trace.c', 'perfdata/trace_index.c',
  'poll/account.c', 'poll/discovery.c', 'poll/poll.c', 'poll/poller.c', 'poll/program.c', 'poll/stops.c',
  'poll/watch.c', 'poll/arch/stopped.c',
)
subdir('bpf')
