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
# With the default shell, make runs a line without shell syntax by itself. Such a line must get the program of its name,
# and not the shell's builtin: "echo -e" differs between them.
if [ $# = 8 ] && [ "$6" = /bin/sh ] && { [ "$7" = -c ] || [ "$7" = -ec ]; }; then
  case $8 in
    'echo '* | 'printf '* | 'kill '* | pwd | 'pwd '*)
      unquoted() {
        case $1 in
          *\'*\'*) unquoted "${1%%\'*}${1#*\'*\'}" ;;
          *[][\#\;\"*?\&\|\<\>\(\){}\$\`^~!]* | *[!\\]'
'*) return 1 ;;
        esac
      }
      if unquoted "$8"; then set -- "$1" "$2" "$3" "$4" "$5" "$6" "$7" "exec $8"; fi
      ;;
  esac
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
