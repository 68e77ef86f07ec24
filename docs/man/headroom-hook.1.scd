headroom-hook(1)

# NAME

headroom-hook - watch every job of a batch system, and rescue those that asked for too little

# SYNOPSIS

```
headroom hook [--folder PATH] prolog|task-prolog|epilog [ARG]...
```

# DESCRIPTION

headroom works inside a batch job in two ways. As a *prefix* it needs no help
from an administrator, and *headroom-run*(1) describes that. As *hooks* it
covers every job with no change to its script, and under Slurm it can rescue one
that asked for slightly too little.

The prefix works under all five systems below. Only Slurm has rescue.

Slurm
	The hooks are its Prolog, TaskProlog and Epilog. They are tested on Slurm
	22.05, 24.11 and 26.05 with cgroup v2, on one node and on two nodes of one
	machine. With cgroup v1 they are tested on one node of 22.05.

Grid Engine
	The hooks are its prolog and epilog. They are tested on one node of Son of
	Grid Engine 8.1.9.

OpenPBS
	The hooks are its prologue and epilogue. They are tested only against its
	documented contract.

HTCondor
	The hook is its *USER\_JOB\_WRAPPER*. It is tested on HTCondor 23.9, in a
	pool of one machine with cgroup v2.

LSF
	The hook is its *JOB\_STARTER*. It is tested only against its documented
	contract.

# HOOKS

The scripts are in *contrib/*, and are installed under *PREFIX/share/headroom/*.
Each has a *PATH* line to adjust. A job is known by its name in the scheduler,
so give jobs of different kinds different names.

## Slurm

The page site.md of the manual has these steps in order, with booking. On every
node:

```
install -D -t /etc/slurm/headroom contrib/slurm/prolog contrib/slurm/task-prolog contrib/slurm/epilog
```

Add all three to *slurm.conf*, and run *scontrol reconfigure*:

```
Prolog=/etc/slurm/headroom/prolog
TaskProlog=/etc/slurm/headroom/task-prolog
Epilog=/etc/slurm/headroom/epilog
```

If you have such scripts already, call these from them. *PrologFlags=RunInJob*
is not supported. Without Slurm's cgroup plugins only the first task's process
tree is measured.

Each node calls *squeue* once at a job's start, and once at its end, or again
while Slurm is still completing the job. The first node asks more only once a
time warning is due or 70% of the job's time has passed. Every node warns about
its own memory and writes its part. The first follows the time limit, waits up
to 8 s for the others' parts, and gives the closing line.

The site monitor runs as the account *headroom*, to which the site's history
belongs. The packages make it, with the id 469 if that is free. With another
kind of install, or to choose the id, make it first, with the same id on every
node:

```
useradd --system --no-create-home --uid 469 headroom
```

Without the account, jobs are still watched and rescued, but nothing is stored
for the site, and *doctor* says so.

## Checking a node

Run *headroom doctor* as root on a compute node, and on a host that submits
jobs. It runs none of the scripts, and waits at most 8 s for
*scontrol show config*. Set *SLURM\_CONF* if *slurm.conf* is in an unusual
place. It checks the following.

*Prolog*, *TaskProlog*, *Epilog*
	Each is there, can be run, can be changed only by root or *SlurmUser*, and
	calls headroom. Patterns are expanded, and a script of yours is followed to
	the paths in it that contain *headroom*, *prolog* or *epilog*.

What they need
	The programs on their *PATH*, *headroom-hook*, and the *headroom* account

Slurm's settings
	*task/cgroup* with *ConstrainRAMSpace*; no *RunInJob*

Booking, and *rescue\_memory*
	The settings that top-ups need

*site\_history*
	Its owner and modes

On a host with Slurm, the lines after *Submit:* tell any user whether scripts
will be watched, whether memory and time can be lowered at this site and why
not, and whether *sacct* answers. *--json* has them under *submit*.

What is in order follows *Site:*. Each line after *Problems:* says what to do.
*--json* has them as the lists *site\_checks* and *site\_problems*. The exit
status is 0 either way.

## OpenPBS

On every node; PBS insists that root own them and nobody else can write them:

```
install -o root -m 755 contrib/openpbs/prologue contrib/openpbs/epilogue "$PBS_HOME/mom_priv/"
```

A site that uses *execjob\_prologue* hooks must call the scripts from those.

## Grid Engine

```
install -D -t /etc/gridengine/headroom contrib/gridengine/prolog contrib/gridengine/epilog
qconf -mattr queue prolog /etc/gridengine/headroom/prolog all.q
qconf -mattr queue epilog /etc/gridengine/headroom/epilog all.q
```

They run as the job's owner. They refuse to run as *root@*, which would be root
with a user's environment, and so they do not fill the site's history.

## HTCondor and LSF

Both put *headroom run* in front of the job, and run the job plainly if headroom
is missing.

For HTCondor, install the wrapper, add the setting to its configuration, and run
*condor\_reconfig*:

```
install contrib/htcondor/job-wrapper /usr/local/libexec/
USER_JOB_WRAPPER = /usr/local/libexec/job-wrapper
```

For LSF, install the starter, add the setting to *lsb.queues*, and run
*badmin reconfig*:

```
install contrib/lsf/job-starter /usr/local/libexec/
JOB_STARTER = /usr/local/libexec/job-starter
```

HTCondor asks a wrapper to *exec* the job. This one executes headroom, which
stays as the job's parent, passes on its signals and ends as it did. A job with
no *HOME* uses its account's home; for slot users set *HEADROOM\_HISTORY*.

## What the hooks do

*headroom hook [--folder PATH] prolog|task-prolog|epilog* prints nothing on
stdout, waits at most 0.7 s and exits 0, whatever is wrong. Only where the node
sets limits or has lent memory does a task prolog wait longer. Failures go to
syslog. The prolog leaves three processes outside the job, which end with it.
Under Slurm one more, *headroom-node*, serves all of a node's jobs.

*headroom-hook*
	This runs as root. It finds the job, starts the other two, and passes on
	their requests.

The site monitor
	This runs as *headroom*, or else as *nobody*. It measures the job, checks
	rescues, and adds the run to *site\_history*.

The user monitor
	This runs as the job's owner. It uses the owner's history, forecasts, and
	writes to the job's stderr.

- The site's record comes from the kernel and the scheduler alone. The page
  internals/security.md has the details.
- The user monitor takes the job's name, its request and the place of the
  owner's history from the job's environment. The owner's own policy file is not
  read.
- Killing any of them does not affect the job. With no process of the job and no
  epilog for an hour, they end.
- They meet through a socket in */run/headroom-hooks*, or under Grid Engine in
  the job's *TMPDIR*.
- *headroom-hook* is looked for beside *headroom*, as in a build folder, and
  then in *PREFIX/libexec/headroom*.
- Where */proc* is mounted with *hidepid*, the site's record needs the
  scheduler's cgroups.

The closing line is appended to the job's stderr file a moment after the job has
ended. An interactive job gets its warnings but no closing line, and so may a
job of a few milliseconds: *headroom show last* has their record. The policy's
*notify* command runs as the owner on each warning. A prefix inside a hooked job
keeps a record of its own command, and the job still counts once.

At *action = observe* nothing is written to the job's files. Under Slurm,
*--comment=headroom=off* leaves one job without a user monitor, and so without
lines, rescue or a record of the owner's own. The site's record is kept all the
same.

# RESCUE

Rescue is off until the site's policy gives it a grace, and needs the Slurm
hooks:

```
[defaults]
site_history = /shared/headroom

[queue long]
rescue_memory = 4G
rescue_time = 30m
```

*rescue\_memory*
	When the chance of an OOM reaches 30%, the job's cgroup limits are raised to
	the forecast, in one step or several, by at most this much in all. That is
	not done if similar runs show the grace to be too little.

*rescue\_time*
	The limit is extended once with *scontrol*, by whole minutes and by at most
	this much. That is done in the last tenth of the limit or its last two
	minutes, if the chance of a timeout is 30% and the job is expected to end
	within the grace.

An extension stops at the partition's *MaxTime*, at the *MaxWall* of the job's
QOS or association, before the next reservation of any of the job's nodes, and
at the end of the job's own. If the controller does not tell these, there is no
extension. Limits on totals, such as *GrpWall*, are not checked.

A rescue of memory is a top-up past the owner's request. It is given only if the
node has that memory free and stays safe, and the job is never held for it. Each
rescue goes to syslog and into the record, and the owner reads:

```
headroom: [41:07] rescued: the site raised the memory limit 8.0 GiB -> 9.6 GiB. Next time ask for --mem=10G
```

A sudden jump in a job with no history comes too fast to rescue. Use the
settings of *headroom-book*(1) with *rescue\_memory*. Without the partition for
top-ups, Slurm does not know of the memory, and a job that it sends into that
memory has to wait on the node. Without *AllowedRAMSpace=1600*, Slurm restores
the first limit whenever it starts a step, which can kill the rescued job.

# NEWER SLURM

Later releases differ from 22.05 in these ways. Each is tested on 24.11 or
26.05, but for the variables, which are tested on mock commands.

In any release, variables can change what Slurm's commands print
	headroom's own calls go without *SQUEUE\_\**, *SCONTROL\_\**, *SINFO\_\**,
	*SCANCEL\_\**, *SACCT\_\** and *SLURM\_TIME\_FORMAT*. Questions about the
	job that it is in also go without *SLURM\_CLUSTERS*.

From 24.11, *OOMKillStep* sets *memory.oom.group*
	The hooks record the OOM and give the closing line. A prefix dies with the
	job, and is recorded afterwards.

From 25.11, *namespace/linux* puts the job in a pid namespace
	The prefix and the hooks both work. The hooks find the job in the node's
	*/proc*, and do not use the value of *SLURM\_TASK\_PID*. A prefix that is
	killed there is recorded only after ten minutes.

From 26.05, a job's cgroup is named by its SLUID, such as *sEKNKTV3WPV500*
	The prefix and the hooks both work, also where the scope has the node's
	name. The hooks take the job's id from the title of its *slurmstepd*.

From 26.05, a running job's memory limit can be lowered
	Warnings follow from the next sample, and the record has a *limit\_lowered*
	event. A rescue's grace counts from the lowered limit, and a booked job is
	topped up no further.

*CLONE\_NEWUSER* among the namespace's flags is not tested. The kernel should
then keep the hooks from opening the job's files, so that they write no lines
and read no progress.

# SEE ALSO

*headroom*(1), *headroom-book*(1), *headroom-policy*(5)
