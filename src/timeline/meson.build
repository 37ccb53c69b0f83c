sources += files(
  'joiner.c', 'ledger.c', 'switches.c', 'timeline.c', 'track.c',
)
