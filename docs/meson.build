scdoc = find_program('scdoc', required: false, disabler: true)
foreach page : ['headroom.1', 'headroom-batch.1', 'headroom-book.1', 'headroom-hook.1', 'headroom-predict.1',
  'headroom-replay.1', 'headroom-report.1', 'headroom-requests.1', 'headroom-run.1', 'headroom-setup.1',
  'headroom-submit.1', 'headroom-formats.5', 'headroom-policy.5', 'headroom-recognition.7', 'headroom-helper.8']
  custom_target(page, input: 'man' / page + '.scd', output: page, capture: true,
    command: [find_program('man/render'), scdoc, headroom, '@INPUT@'],
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1])
endforeach
