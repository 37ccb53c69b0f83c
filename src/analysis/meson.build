sources += files(
  'agenda.c', 'call_text.c', 'causes.c', 'chains.c', 'copies.c', 'crews.c', 'diff.c', 'diff_tree.c', 'exits.c',
  'gaps.c', 'hotspots.c', 'idle.c', 'lines.c', 'merge.c', 'outline.c', 'overview.c', 'paths.c', 'query.c',
  'selection.c', 'timetable.c', 'tree.c', 'wait_kinds.c',
)
