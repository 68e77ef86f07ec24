headroom-helper(8)

# NAME

headroom-helper - give a user's new job a cgroup under the site's ceilings

# DESCRIPTION

This is the one setuid program of *headroom*(1), which starts it when needed. It
takes no arguments and is of no use by hand.

A user who runs it gains a cgroup for their own new process, under the site's
ceilings, and nothing else. It does nothing until root has run *headroom setup*.
To switch it off, run *headroom setup --undo* or clear its setuid bit; jobs then
fall back to a systemd scope or to process mode.

# FILES

_/var/lib/headroom/ceilings_
	The policy as the helper reads it, written by *headroom setup* and
	*headroom sweep*.

# SEE ALSO

*headroom-policy*(5), *headroom-setup*(1), and internals/security.md in the docs folder.
