launcher_sources += files(
  'answer.c',
  'estimate.c',
  'lookup.c',
  'nextflow_config.c',
  'past_job.c',
  'predict.c',
  'script.c',
)
