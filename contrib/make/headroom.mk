# Runs every line of every recipe under headroom: "include headroom.mk", or "make -f Makefile -f headroom.mk".
# Put it last, or each $(shell ...) after it is recorded too.
SHELL := headroom
.SHELLFLAGS := run --quiet --keep-leftovers -- /bin/sh -c
