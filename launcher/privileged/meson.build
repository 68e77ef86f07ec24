launcher_sources += files(
  'hook_protocol.c',
  'hook_requests.c',
  'ledger.c',
  'setup.c',
  'site_handover.c',
  'sweep.c',
)
