sources += files(
  'catalog.c', 'profile.c', 'transplant.c',
)
