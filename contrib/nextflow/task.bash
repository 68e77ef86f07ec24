# shellcheck shell=bash
# As BASH_ENV, this starts a Nextflow task's shell again under headroom, with the same options. Every task's script is
# called .command.sh, so the run is named after the process, which heads the .command.run beside it.
headroom_restart() {
  local word words=() name=
  while IFS= read -r -d '' word; do words+=("$word"); done <"/proc/$$/cmdline"
  word=${words[${#words[@]} - 1]}
  [[ ${word##*/} == .command.sh ]] || return 0
  if [[ ${HEADROOM_BASH_ENV:-none} == none || $HEADROOM_BASH_ENV == "$BASH_ENV" ]]; then unset BASH_ENV; else BASH_ENV=$HEADROOM_BASH_ENV; fi
  unset HEADROOM_BASH_ENV
  name=$(sed -nE "s/^(# NEXTFLOW TASK: |### name: ')([^ ']+).*/\2/p" "${word%.sh}.run" 2>/dev/null) || true
  if command -v headroom >/dev/null; then
    words=(headroom run --quiet --keep-leftovers --name "${name:-nextflow}" -- "${words[@]}")
  fi
  exec "${words[@]}"
}
headroom_restart
