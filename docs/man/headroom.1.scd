headroom(1)

# NAME

headroom - learn what jobs need, say what to ask for, and warn before a limit

# SYNOPSIS

*headroom show* _JOB_++
*headroom submit* [_SBATCH OPTION_]... _SCRIPT_++
*headroom run* [_OPTION_]... *--* _COMMAND_ [_ARG_]...++
*headroom* _SUBCOMMAND_ [_OPTION_]... [_OPERAND_]...

# DESCRIPTION

*headroom show* _JOB_ says what a Slurm job asked for and used, and what it
should ask for next time. *headroom submit* takes the place of *sbatch*, and can
set that request itself.

*headroom run* goes in front of a command. It starts the job in a cgroup of its
own where it may, samples its memory and CPU, and compares the early trajectory
with earlier and still-running jobs. It raises the job's limits ahead of need,
warns before an out-of-memory kill or an overrun, and ends with the request to
make next time. It prints nothing on stdout.

A _request_ (*--memory*, *--time*, *--cpus*) is what you expect. It is raised as
needed and never causes a kill. A _limit_, which these pages also call a ceiling,
does end a job. It is the least of *--max-memory*, *--max-time* or *--max-cpus*,
the policy, the batch job and the enclosing cgroups. _Need_ is the memory that a job cannot give back; page cache is
reported apart, and the part that a job reuses counts in requests and advice.

Sizes are binary, in any case: 512M, 1.5G, 4gb, "4 GiB". Durations look like
90s, 1h30m, 2d, 1:30:00 or 1-12:00:00. A bare number and 10:00 mean different
things to different schedulers, and are refused. Long options cannot be
abbreviated.

# COMMANDS

@COMMANDS@

# EXIT STATUS

*run* ends as its job did, by the same status or signal, except for:

*124*
	The job reached its time limit.

*125*
	headroom did not start the job.

*126*, *127*
	The command could not be executed, or was not found.

*137*
	The job ran out of memory.

The other commands give 0 on success, 1 on failure and 2 for a usage error.
*hook* always gives 0, and *submit* ends as the submit command does.

# ENVIRONMENT

*HEADROOM_HISTORY*
	The history's folder. The default is _headroom_ under *XDG_STATE_HOME*, or
	under _~/.local/state_.

*HEADROOM_HISTORY_STORAGE*
	_local_ or _shared_, in place of the choice made from the file system's type.

*HEADROOM_HISTORY_RUNS*
	The most runs to keep.

*HEADROOM_INDEX*
	Where a node keeps its index of a shared history.

*HEADROOM_RESIZE*
	_off_ keeps *submit* from changing a job.

*HEADROOM_POOL*
	The folder through which concurrent jobs share the machine.

*NO_COLOR*
	Turns colour off.

A command started by *--on-warning*, *--before-kill* or the policy's _notify_
gets *HEADROOM_EVENT*, *HEADROOM_MESSAGE*, *HEADROOM_ID*, *HEADROOM_NAME* and
*HEADROOM_PID*.

# FILES

_/etc/headroom/policy.conf_, _/etc/headroom/policy.d/\*.conf_
	The site's policy.

_~/.config/headroom/policy.conf_
	Your own policy, which can only tighten the site's.

# EXAMPLES

```
headroom show 4711
headroom submit --requeue job.sh
headroom run -- bwa mem ref.fa reads.fq > out.sam
headroom run --max-time 4h --signal USR1@5m -- ./simulate
headroom predict --cpus 2,4,8 -- xz -T0 big.tar
headroom show last
```

# SEE ALSO

*headroom-run*(1), *headroom-submit*(1), *headroom-predict*(1),
*headroom-report*(1), *headroom-batch*(1), *headroom-requests*(1) and
*headroom-replay*(1) have the full rules of those commands.

*headroom-setup*(1), *headroom-hook*(1), *headroom-book*(1),
*headroom-policy*(5) and *headroom-helper*(8) are for administrators.

*headroom-recognition*(7) says how jobs are told apart, how secrets are masked
and how progress is read. *headroom-formats*(5) describes the history and the logs that can be imported.
The manual in the docs folder starts with getting-started.md.
