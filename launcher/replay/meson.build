launcher_sources += files(
  'cluster.c',
  'engine.c',
  'new_jobs.c',
  'output.c',
  'sample.c',
  'trial.c',
)
