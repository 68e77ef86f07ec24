launcher_sources += files(
  'doctor.c',
  'site_history.c',
  'slurm.c',
)
