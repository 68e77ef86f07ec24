launcher_sources += files(
  'booked_job.c',
  'job_plan.c',
  'rescue.c',
  'site_limits.c',
  'site_monitor.c',
  'site_record.c',
  'site_root.c',
  'stages.c',
  'user_monitor.c',
)
