launcher_sources += files(
  'decision.c',
  'forecasts.c',
  'node_checks.c',
  'pass.c',
  'queue.c',
  'scripts.c',
  'slurm_cluster.c',
  'unprivileged.c',
  'usage_limits.c',
)
