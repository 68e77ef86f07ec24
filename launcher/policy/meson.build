launcher_sources += files(
  'helper_table.c',
  'policy.c',
  'policy_file.c',
  'seccomp_filter.c',
)
