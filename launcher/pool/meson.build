launcher_sources += files(
  'budget.c',
  'entry.c',
  'membership.c',
  'pool.c',
  'users.c',
)
