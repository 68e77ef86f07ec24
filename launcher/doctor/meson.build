launcher_sources += files(
  'doctor.c',
  'slurm.c',
)
