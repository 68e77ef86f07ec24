launcher_sources += files(
  'story.c',
  'story_text.c',
)
