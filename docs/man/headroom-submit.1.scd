headroom-submit(1)

# NAME

headroom-submit - when a request is changed, and how a job is requeued

# SYNOPSIS

```
headroom submit [--dry-run] [SBATCH OPTION]... SCRIPT [ARG]...
headroom submit qsub|bsub|condor_submit ARG...
```

# DESCRIPTION

```
headroom submit --dry-run --requeue job.sh
headroom submit --requeue job.sh
```

*submit* takes the place of *sbatch*. It measures the job, and sets its memory
and time from those of similar runs.

*submit* lowers a request only for a job that has *--requeue*, in its script or
on the command line, or *SBATCH\_REQUEUE* in its environment. That is Slurm's
way to say that a script may run again from the start. A site's *JobRequeue=1*
does not count. *--comment=headroom=off*, or *HEADROOM\_RESIZE=off* in the
environment, has *submit* leave a job alone altogether. Where the site books a
job, *submit* does not lower it as well.

It takes sbatch's options, a script, stdin or *--wrap*, and ends by running
sbatch, so stdout and the status are sbatch's. *--dry-run* only says what it
would do and why. It prints nothing of its own with *--quiet*, or with
*--parsable* when stderr goes to the same place as stdout. If headroom fails, or
has no answer in 30 s, the job goes as written.

With or without *--requeue*, a request that earlier runs show to be too small is
raised, within the limits of the partition and the QOS. A job is known by its
name, and by its arguments or, if it has none, by its script's commands.

Scripts and workflow tools never see an alias. For those, put the folder
*contrib/bin* (installed as */usr/share/headroom/bin*) at the front of *PATH*.
Its *sbatch* runs *headroom submit*, which runs the next *sbatch* on the *PATH*.
A wrapper of your own works in the same way.

# HOW A JOB IS LEARNT

Slurm always gets your own script and its path. A script that starts with
*#!/bin/bash* or *#!/usr/bin/env bash* is watched, with all of its steps on its
first node. To do that, *submit* adds *BASH\_ENV* and *HEADROOM\_START* to
sbatch's environment. On the node they start the script below a guard process,
which takes both out again, passes on Slurm's signals, and ends as the script
does. headroom writes to the job's files only about a retry. *headroom show* has
its warnings.

These jobs cannot be watched without leaving a trace, so they are never lowered:

- Scripts for any other interpreter, */bin/sh* among them, and *--wrap*.
- bash with *-l*, *-p*, *-v* or POSIX mode, whether on the script's first line
  or in *SHELLOPTS*.
- Jobs with an *--export* that does not begin with *ALL*.
- Heterogeneous jobs, and jobs with *--clusters*, a container, a burst buffer,
  *#PBS* or *#BSUB* lines, or any option or *SBATCH\_* variable that headroom
  does not know.
- All jobs at a site that has *proctrack/pgid*, or whose *TaskProlog* mentions
  *BASH\_ENV*.

They are learnt from Slurm's accounting. The first *submit* reads your last 30
days from *sacct*, in a process that the submission does not wait for. Later
ones read what is new: at most every 10 s for a job that is not watched, and
otherwise once a day. *--dry-run* does wait, so it can give advice on the first
day.

# OPTIONS IN THE SCRIPT

```
#HEADROOM --on-warning COMMAND --input PATH --param NAME=VALUE
```

Such lines may stand anywhere in a script, and the marker may be in any case.
Words are split as on an *#SBATCH* line: quotes work, *#* starts a comment, and
nothing is expanded. *submit*, the job and *predict* all read them. If one is
faulty, *submit* names it, and all of them are ignored.

*--input* and *--param*
	These describe the job, as they do for *run*. An input that does not exist
	yet leaves the request as written.

*--on-warning*
	The command runs on the node, inside the job, with the variables that
	*headroom*(1) lists. Its output is discarded, and the job's end waits for it
	for 5 s at most. It runs only for a limit that you asked for, since a job
	that nears a lowered one is requeued. The job must be one that is watched,
	and *submit* says so if it is not.

# WHAT IS LOWERED

headroom lowers a request only if all of the following show that a retry will
work. *--dry-run* names what stands in the way.

The options
	Each is known not to depend on the request, and the job names one partition
	at most. *--deadline* and *--reservation* rule out both. *--signal* and
	*--time-min* rule out time. *--exclusive*, *--mem-per-gpu* and a job that
	may get several nodes rule out memory.

The script's use of Slurm
	It calls no Slurm command but *scontrol show hostnames*, and *srun* with
	options that ask for no memory or time. It uses only Slurm variables that
	say nothing of the request. With *--mem-per-cpu* on several CPUs, any step
	rules out memory, as do *java*, *node* and *headroom*, which go by the
	limit.

A second run of the script
	No work follows *rm*, *mv*, *mkdir* without *-p*, *ln* without *-f*,
	*sed -i*, compression in place, or a program's *>>*. *rm -f* before any
	work, and *echo* to a log, are fine.

The parts that cannot be read
	After *eval*, a command in a variable, or a file that is not there, time is
	left alone. Memory is lowered once headroom has seen that very script
	complete.

Earlier runs
	None of this script's went by its memory limit.

The site's settings
	No *job\_submit* or *cli\_filter* plugin could route the job or forbid its
	retry, and *KillWait* is at least 10 s. For memory, the site has no
	*OverMemoryKill*, *VSizeFactor* or *OOMKillStep*, and *MaxMemPerCPU* gives
	the job no CPUs.

The site's limits
	The partition and the QOS allow what you asked for. Memory stays at or above
	the QOS's *MinTRES*.

"The script" includes the files that it sources and the scripts that it names,
up to 64 files of 1 MiB each. They are read again on the node, in case they have
changed. headroom cannot see what a compiled program or an imported module does
to your files, so *--requeue* remains your word that running it twice is safe.

# RETRIES

headroom plans a few requests to try in turn, and the last is always your own. A
job whose request was lowered is requeued in these cases:

- The kernel finds it out of memory, in any step. The script is killed in the
  same moment, so its next line does not run. It gets the next memory and the
  next time.
- It has 15 s left, or 1% of a long limit, up to 2 min. It gets the next time.
- Its forecast gives it a 95% chance to pass a limit, or 70% where waiting would
  lose much more work, or it has passed a limit that is not enforced. It gets
  the first request that covers the forecast.
- It stalls for want of the cache that it reuses, or runs out of time with its
  memory full. It gets the memory that you asked for.
- One of its programs reads the memory limit, as Java does to size its heap, or
  Slurm refuses one of its steps. It gets the memory that you asked for.
- It starts where no retry would work: under *memory.oom.group*, on several
  nodes, or without headroom. It is requeued with your own request before the
  script begins.
- It starts in a cgroup that is left over from an attempt which ran out of
  memory, where Slurm would end it as OUT\_OF\_MEMORY whatever it did. It is
  requeued before the script begins, and Slurm then removes that cgroup.

A job that fails in any other way, or is cancelled, is not retried. The job
keeps its id, so its dependents wait for it, and a task of an array is requeued
alone. Slurm lets it start again after two minutes, and empties its output
unless it has *--open-mode=append*. The new output begins by saying which
attempt it is, and why. If the site refuses the new request, or the job has
started twenty times, it is held and its output says so. The nodes must have
*scontrol*.

While memory is lowered, a process named *hr-reserve* holds 8 MiB of it and
offers itself to the kernel as the first to be killed. Its death kills the
script, and leaves room to run *scontrol* in. While time is lowered,
*SLURM\_JOB\_END\_TIME* has the end that you asked for. *SLURM\_MEM\_PER\_NODE*
has the real figure, since *srun* goes by it.

# WHAT IT COSTS THE CONTROLLER

*submit* reads the site's settings from *slurm.conf*, and asks the controller
for them only where there is no such file. To change a request it makes one RPC
for the partition, and one more where the site enforces a QOS. A raise that
other limits might hold up is first put to *sbatch --test-only*, which uses up a
job id. A running job makes no RPC until it is about to be requeued, except
before Slurm 23.02, where a lowered job asks once for its end time.

# OTHER SCHEDULERS

```
headroom submit qsub job.pbs
```

Without sbatch on the *PATH*, or with *qsub*, *bsub* or *condor\_submit* as the
first word, *submit* raises a request that history shows to be too small, and
submits the job as written if that is refused. It lowers nothing, and neither
watches nor retries the job. It goes by the job's name, so the history must come
from the hooks of *headroom-hook*(1) or an import. This route is tested only
against stand-ins for those commands.

# SEE ALSO

*headroom*(1), *headroom-predict*(1), *headroom-book*(1)
