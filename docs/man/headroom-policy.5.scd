headroom-policy(5)

# NAME

headroom-policy - ceilings and rules for jobs run through headroom

# SYNOPSIS

_/etc/headroom/policy.conf_++
_/etc/headroom/policy.d/\*.conf_++
_~/.config/headroom/policy.conf_

# DESCRIPTION

```
[defaults]
max_memory = 16G
max_time = 1d

[group staff]
max_memory = 64G
```

A policy is an INI file in UTF-8. Drop-ins are read after the main file, in
order of name. The site's files and their folders must belong to root and be
writable by no one else.

Sections apply in this order, wherever they stand; within one kind, the last
line wins: *[defaults]*, *[group* _NAME_*]*, *[user* _NAME_*]*,
*[account* _PATTERN_*]*, *[qos* _PATTERN_*]*, *[queue* _PATTERN_*]*, *[name* _PATTERN_*]*. Patterns are shell patterns. A
*[name]* section can only tighten a ceiling, a grace or a filter, since users name their
own jobs. A user's own policy applies last and can only tighten.

Sizes and durations are written as for *headroom*(1), and _unlimited_ lifts a
ceiling. A comment starts with ; or #.

# CEILINGS FOR EACH JOB

*max_memory*
	Memory. The default, as for every ceiling without one below, is _unlimited_.

*max_swap*
	Swap on top of a memory ceiling. Default 0. With no memory ceiling, swap is
	limited only if this is set.

*max_cpus*, *max_pids*, *max_time*
	CPUs (fractions are allowed), processes and threads, and run time.

*max_growth*
	How many times its request a job may grow to, in memory, time and CPUs. The
	product is a ceiling.

# CEILINGS FOR EACH USER

These bind all of a user's jobs together, through the helper. They belong in
*[defaults]*, *[group]* or *[user]*, in the site's policy.

*user_max_memory*, *user_max_swap*, *user_max_cpus*, *user_max_pids*
	As for one job.

*user_max_jobs*
	Jobs with a cgroup at one time. Default 256, and never more than 4096.

*helper*
	_yes_ (the default) or _no_: whether the user may use the helper.

*helper_cgroups*
	Patterns for the cgroups from which the helper may be used. The default is
	the root and login sessions: / /user.slice/user-\*.slice/session-\*.scope

# ACTIONS

*action*
	_observe_ records; _warn_ also warns; _adapt_ (the default) also moves
	grants and shares the pool. Ceilings hold at every level.

*on_oom*
	When a process is killed for memory: _kill_ the whole job (the default), or
	_continue_. If the site sets _kill_, *--oom continue* has no effect.

*on_overrun*
	When a job is forecast to run over: _extend_ its *--time* (the default),
	only _warn_, or also _kill_ it once it is 95% likely to pass its ceiling.

*notify*
	A shell line, run as the user on each warning and kill. It ends at " ;",
	which starts a comment. See *headroom*(1) for its environment.

*syslog*
	_yes_ or _no_: one line for each limit change and kill. It is on wherever
	there is a site policy.

*seccomp*
	A list of profiles: _none_ (the default), _contain_, _offline_, _site_. A
	user can add to it, but not take away.

*seccomp_deny*
	The system calls that the _site_ profile refuses.

*rescue_memory*, *rescue_time*
	The most that the batch-system hooks may add to a job that would otherwise
	be killed. Default 0, which is off.

*resize*
	What *headroom book* does with a pending job's *--mem* and *--time*: _apply_
	a booking from the forecast, _advise_ one in the job's AdminComment, _shadow_
	it on its own output, or nothing (_off_, the default). The job's limits stay
	its owner's. A *[name]* section can only move it towards _off_.

# THE MACHINE

These belong in *[defaults]*.

*resize_factor*
	*headroom book* divides a request by at most this. Default 16.

*pool_memory*, *pool_cpus*
	What concurrent jobs share. The default is the enclosing cgroup's or the
	machine's.

*site_history*
	The folder of the history that the hooks and *headroom import --site* fill.
	A user sees and learns from their own runs in it.

*site_readers*
	A group that sees every user's runs there, as root does.

*site_sharing* (no)
	Whether a job with few runs of its own also learns from other users' runs
	of the same kind and request, without their names. This and
	*site_readers* take full effect at the next *headroom import --site*.

# A BROKEN POLICY

While the site's policy has a fault, the last sound one that *headroom setup* or
*headroom sweep* saw applies, tightened by the lines that can be read. If there
is none, no job starts. A fault in a user's own policy loses that line only.

# LIMITS

A file may have 8 MiB, a line 197 characters, and a section name 48. A policy
may have 100,000 settings.

# SEE ALSO

*headroom*(1), *headroom-helper*(8)
