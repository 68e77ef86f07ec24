launcher_sources += files(
  'cluster.c',
  'cluster_gain.c',
  'engine.c',
  'output.c',
  'sample.c',
  'totals.c',
  'trial.c',
)
