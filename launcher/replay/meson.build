launcher_sources += files(
  'cluster.c',
  'engine.c',
  'output.c',
  'sample.c',
  'trial.c',
)
