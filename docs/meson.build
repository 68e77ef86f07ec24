scdoc = find_program('scdoc', required: false, disabler: true)
foreach page : ['headroom.1', 'headroom-policy.5', 'headroom-helper.8']
  custom_target(page, input: 'man' / page + '.scd', output: page, capture: true,
    command: [find_program('man/render'), scdoc, headroom, '@INPUT@'],
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1])
endforeach
