launcher_sources += files(
  'answer.c',
  'estimate.c',
  'lookup.c',
  'nextflow_config.c',
  'predict.c',
  'script.c',
)
