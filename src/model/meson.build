sources += files(
  'catalog.c', 'profile.c',
)
