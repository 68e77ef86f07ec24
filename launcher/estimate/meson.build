launcher_sources += files(
  'answer.c',
  'answer_json.c',
  'estimate.c',
  'lookup.c',
  'nextflow_config.c',
  'resize.c',
  'script.c',
  'sizing.c',
)
