# Runs every line of every recipe under headroom: "include headroom.mk" on the Makefile's last line, or
# "make -f Makefile -f headroom.mk".
#
# SHELL stays as it is, because recipes use it too. This file puts its own name before .SHELLFLAGS, so that make runs
#
#     SHELL headroom.mk headroom run --quiet --keep-leftovers -- SHELL FLAGS LINE
#
# It is therefore a shell script too, as far as its "exec". make takes the line after this one for a comment. \
define() { :; }
define .headroom.script
# Whether make would have run this line by itself, without a shell.
is_simple() {
  case $1 in *[\\\']*) set -- "$(printf %s "$1" | LC_ALL=C /bin/sed -zE "s/\\\\.|'[^']*'/=/g" 2>/dev/null)" ;; esac
  case $1 in *[][\\\'\#\;\"*?\&\|\<\>\(\){}\$\`^~!]* | *'
'*) return 1 ;; esac
  set -- $1
  case ${1:-:} in
    *=* | . | : | alias | bg | break | case | cd | command | continue | eval | exec | exit | export | fc | fg | \
      for | getopts | hash | if | jobs | login | logout | read | readonly | return | set | shift | test | times | \
      trap | type | ulimit | umask | unalias | unset | wait | while) return 1 ;;
  esac
}
dropped_variables() {
  [ "${BASH_VERSION-}" ] ||
    LC_ALL=C /bin/sed -z "/^[A-Za-z_][A-Za-z0-9_]*=/d; s/'/'\\\\''/g; s/.*/'&' /" /proc/$$/environ 2>/dev/null
}
# Such a line must get the program and not the shell's builtin, whose "echo -e" differs. It must also get the variables
# that dash has dropped for their names, such as exported functions.
if [ $# = 8 ] && [ "$6" = /bin/sh ] && { [ "$7" = -c ] || [ "$7" = -ec ]; } && is_simple "$8"; then
  eval "exec /usr/bin/env $(dropped_variables)"' "$1" "$2" "$3" "$4" "$5" '"$8"
fi
exec "$@"
endef

ifndef .headroom.file
.headroom.file := $(wildcard $(abspath $(lastword $(MAKEFILE_LIST))))
.headroom.program := $(abspath $(firstword $(wildcard $(addsuffix /headroom,$(subst :, ,$(PATH))))))
$(eval .headroom.flags = $(if $(filter simple,$(flavor .SHELLFLAGS)),$(subst $$,$$$$,$(.SHELLFLAGS)),$(value .SHELLFLAGS)))

# Any other SHELL, such as python3 or "bash -x", could not run this file unnoticed. Its lines run without headroom, and
# so does a $(shell ...) outside a rule.
.headroom.shells := env sh bash dash ksh mksh zsh -e -u -eu -ue -o -eo -uo -euo -ueo errexit nounset pipefail
.headroom.applies = $(if $(filter-out $(.headroom.shells),$(notdir $(SHELL))),,$@)

ifeq ($(words $(.headroom.file) $(.headroom.program)),2)
.headroom.prefix := $(.headroom.file) $(.headroom.program) run --quiet --keep-leftovers --
.SHELLFLAGS = $(if $(.headroom.applies),$(.headroom.prefix) $(SHELL) )$(.headroom.flags)
else
$(warning running without headroom: it is not in PATH, or its path or that of headroom.mk has a blank)
endif
endif

# Makefiles find themselves by the last word of this list.
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))
