launcher_sources += files(
  'acl.c',
  'array.c',
  'cgroup.c',
  'clock.c',
  'descriptors.c',
  'draft.c',
  'file.c',
  'folder.c',
  'machine.c',
  'process.c',
  'random.c',
)
