headroom-run(1)

# NAME

headroom-run - the details of running a job, alone or beside others

# SYNOPSIS

```
headroom run [OPTION]... -- COMMAND [ARG]...
headroom run [OPTION]... -c SHELL-LINE
headroom attach --pid PID | --cgroup PATH
```

# DESCRIPTION

```
headroom run -- bwa mem ref.fa reads.fq >out.sam
headroom run --max-time 4h --signal USR1@5m -- ./simulate
```

*run* starts a command, measures it, and warns before it passes a limit. This
page has the full rules, and *headroom*(1) lists the options. A limit is also
called a ceiling here, and the memory that is reserved for a job at one moment
is its grant.

# WORDS

need
	Memory that the job cannot give back: anonymous, shared and tmpfs,
	unreclaimable kernel memory, swap. Each page counts once. Page cache is
	reported apart, and what the job reuses counts in requests.

request
	*--memory*, *--time*, *--cpus*: what you expect. It is raised as needed and
	never causes a kill.

ceiling
	The least of *--max-memory*, *--max-time* or *--max-cpus*, the policy, the
	batch job, and the enclosing cgroups.

grant
	What the job is entitled to now. It follows the forecast: up ahead of need,
	and down when unused.

hold
	The job reached the memory that other jobs leave free, and the kernel slowed
	it until headroom reacted.

lower bound
	A run that was killed or cut short. It teaches "at least this much".

Sizes are binary, in any case: *512M*, *1.5G*, *4gb*, *4 GiB*. Durations look
like *90s*, *1h30m*, *2d*, *1:30:00* or *1-12:00:00*. Schedulers disagree on a
bare number and on *10:00*, so both are refused, with the two readings.

# WHAT YOU SEE

Everything goes to stderr, or with *--log FILE* to that file. *--quiet* keeps
only what explains a kill or a failure to start.

At the start
	What similar runs lead one to expect, and whether the job is likely to die
	or to waste. Any ceiling that cannot be enforced as asked.

A grant passes the request
	The old and new figures, and the reason.

A ceiling is likely to be passed
	The chance, the time left and what to ask for. It is said once, again if it
	gets much worse, and withdrawn if it passes.

At the end
	The verdict, the peak, and the request to paste next time.

*headroom show last* has every decision with its reason, including those not
printed. *--json FILE* writes the same record in the trace format of
*headroom-formats*(5). A run keeps 200 events; past that, routine ones make way.

# ACTING ON A WARNING

*--signal USR1@5m*
	Signals the job's first process five minutes before its time ceiling or a
	forecast OOM, so that it can checkpoint.

*--before-kill LINE*
	Runs a shell line at that moment. *--lead* sets how early (default one
	minute).

*--on-warning LINE*
	Runs a shell line on each warning, stall and kill.

*--skip-doomed*
	Does not start a job that is likely to pass a ceiling, and exits with 125.

A lead never strikes in the first quarter of the time to the kill, so that the
job can set its handler. The lines get *HEADROOM\_EVENT*, *HEADROOM\_MESSAGE*,
*HEADROOM\_ID*, *HEADROOM\_NAME* and *HEADROOM\_PID*, and their output goes to
stderr.

# HOW A JOB ENDS

*run* ends with the job's own status or signal, except in these cases.

124
	The time ceiling: TERM to every process, then KILL after *--grace* (10 s).
	Time spent stopped or held does not count. A scheduler's deadline is warned
	of, but left to the scheduler.

137
	Out of memory, by the kernel's counters and whatever the job's own status.
	The whole job is ended, so that no pool of workers waits for a dead one.
	With *--oom continue* it goes on and ends as it will.

125
	headroom did not start the job: a usage error, *--mode cgroup* without a
	cgroup, *--skip-doomed*, or a broken site policy.

126, 127
	As in the shell

A job that fails with its runtime's own out-of-memory error keeps its status,
and is recorded as *oom*.

# WORK IN THE BACKGROUND

A script that ends in *xz big &* gets its work done, as it does without
headroom. What happens to the processes that outlive the command depends on the
case.

By default
	After half a second, headroom names them and leaves them running, under the
	ceilings of the job's cgroup. Their work is not measured, so the run gives
	no advice and forecasts do not learn from it.

Under a time ceiling, or a memory ceiling that is kept by sampling
	Only headroom can enforce these, so it waits for the processes and measures
	them as part of the job. The status stays the command's. A signal that ends
	the wait ends them too. *--keep-leftovers* skips the wait.

A daemon, which has left the session
	It is named and left running, and is never waited for.

When the job is ended for a ceiling
	They are ended with it.

When you cancel the job, so that the command dies of a signal other than HUP
	They are named, sent TERM, and killed two seconds later. *--keep-leftovers*
	spares them.

# WHAT DOES NOT CHANGE

The job has the environment, descriptors, terminal, process group, signal mask
and dispositions, rlimits and CPU affinity that it would have had. Its parent is
headroom, and the shell's *$\_* names headroom.

- Each signal arrives once, whether it was sent to headroom, to the process
  group or by the terminal.
- Ctrl-Z and *fg* work. Time spent stopped is recorded apart and is not learnt
  as run time.
- headroom closes its copies of the job's descriptors, all but stderr, so pipes
  end when the job closes them.
- It nests: an inner *headroom run* stays inside the outer job, and its OOM is
  its own.
- A history that is locked, full, read-only or damaged costs one line. It is
  read and written on another thread, and headroom waits at most five seconds
  for it after the job has ended.

If headroom itself is killed, the job runs on under its memory ceiling. Its
watchdog process (*hr-guardian*) lifts the grants and any pause at once. The
next run marks the record *lost*, removes the cgroup once it is empty, and lifts
the job's own CPU ceiling, which it cannot tell from a grant. *--max-time* is no
longer enforced; a site's time ceiling is, by the sweep.

Containers that a daemon starts, as with *docker run*, are not children of the
job. They are neither measured nor limited.

# THE POOL

Concurrent runs on a machine share one budget of memory and CPUs. There is no
daemon to start.

## The budget

The budget is the least of these. Jobs share it with those that have the same
one.

*--pool-memory SIZE*
	the user's jobs that give the same size

the limit of an enclosing cgroup, such as a container's or a Slurm job's
	the jobs below that cgroup

the policy's *pool\_memory* and *pool\_cpus*, or the machine's memory, swap and
CPUs
	every job

A run inside another run is already counted in the outer one. It shares only
with the runs nested beside it.

## Lending, pausing and ending

What counts is what a job needs now, so memory that was requested and is idle is
lent. A job that needs more than its *--memory*, or gave none, is a *borrower*.
A job within its request is never paused or ended, and neither is a job that is
alone, or any job while half of the budget is free. The pool acts in these
cases.

Growing jobs would overfill the pool.
	The growing borrowers that have done the least work are paused. Steady jobs
	run on, since pausing frees nothing.

A borrower would take the room in which another could reach its forecast peak
and end.
	It is paused before both are stuck, by the same banker's test as a Slurm
	node's.

Room comes free.
	Paused jobs resume, those with the most work done first.

All are paused, or the rest make no progress.
	The job nearest to its peak runs on, while there is any room.

The pool is 97% full and all are stuck, or a job needs back what it lent; or the
pool is overfilled by a tenth.
	One borrower is ended with status 137: the one that has done the least work,
	among those large enough to matter.

Each of these is an event in the job's record (*pause*, *resume*, *evict*), with
the figures. Time spent paused is not run time.

The pool acts on samples, which come 10 ms apart when it is nearly full, so a
fast job can overshoot it, unless the kernel holds it. For a hard bound use
*--max-memory* or an enclosing cgroup. CPUs only decide when a job may start; no
job is paused for them.

## Waiting for room

*run --wait* starts a job only when its forecast curve fits beside the curves of
the running jobs, at every moment until it should end. Two jobs that peak at
different times can therefore share memory that their peaks could not.

What a waiting job is expected to need depends on what is known of it.

similar runs in history
	their mean curve plus a margin, and the CPUs that they really used. The
	margin is the whole way to the p90 for a job that fills the pool, and
	shrinks with the square root of the number of such jobs that fit.

a request and no history
	the request, for *--time*

neither
	32 MiB and one CPU, until it has been measured

Waiting jobs start in order of arrival. The first that does not fit gets a
reservation, and a later one may pass it only if that does not delay it. If such
jobs overrun their forecasts, no more may pass. A *--memory* above the machine's
memory or a limit is first cut to that, with a message. One that is still larger
than the pool is refused at once with status 125. A job that is only forecast to
be that large runs alone.

## Jobs that wait for each other

Jobs can depend on each other through pipes, locks and job servers, which
headroom cannot see. So no forecast keeps a job paused or waiting while the
others make no progress. Progress is growth, more than 0.15 of a core, more than
about 1 MiB/s of reading and writing, or waiting for a CPU or a disk.

The rules loosen with the time for which there has been no progress.

After 1 s, for one job
	It counts for an eighth of a CPU.

After 2 s, for all running jobs
	One paused job resumes, and is paused again only if the pool is full. One
	waiting job starts if it fits in the memory that is really free, whatever
	the CPUs and its turn.

After 10 s, for one job
	It counts for no CPU, and only for the memory that it holds.

After 10 s, for all running jobs
	A waiting job starts although it does not fit, as a borrower. A paused job
	goes past a *--pool-memory* budget. Where the budget is a real limit, one
	borrower is ended.

A job that spins while it waits looks like one that works. So a job that has
been paused for 10 s in all may use the room that is kept for growth between
samples, and after 5 minutes the room that is kept for other jobs' forecast
peaks. A job that needs more than that, or a CPU, waits until the spinning job
ends.

## Failures and other users

- Nobody waits for a lock. A supervisor that has died, is stopped, or has been
  silent for 15 s is left out.
- If the pool's folder cannot be used, one line says so and the job runs on its
  own.
- Only the user's own files are read. On a site install, what other users hold
  comes from the kernel's counters for their cgroups, so there is nothing to
  forge. However much they take, each user keeps an equal share of the budget.
- Without a site install, other users' jobs are not seen.

The files are in *$HEADROOM\_POOL* if that is set, else in */run/headroom/pool*
if *headroom setup* has made it, else in */dev/shm/headroom-pool-UID*. A pool
sees up to 4,096 jobs, among the first 50,000 names in its folder.

# INSIDE A BATCH JOB

```
#!/bin/sh
#SBATCH --mem=8G --time=2:00:00
exec headroom run --signal USR1@10m -- ./simulate input.dat
```

The job stays in the scheduler's cgroup, whose limits are its ceilings. Warnings
go to the job's stderr, *--signal* comes ahead of the time limit or a forecast
OOM, and the closing line advises in the scheduler's syntax. The tasks of an
array learn from each other, even while they run.

Use *exec* for a script's last command. When Slurm ends a job it kills
everything as soon as the script's shell has died, and a run that is cut off so
is recorded from its last checkpoint, as *lost*, with no closing line. The same
happens in the rare case that the kernel kills headroom too, under the limit
that they share.

headroom learns about the batch job from these variables and commands.

Slurm
	*SLURM\_JOB\_ID* or *SLURM\_JOB\_END\_TIME* shows that there is a job. CPUs
	come from *SLURM\_CPUS\_ON\_NODE*. Memory comes from
	*SLURM\_MEM\_PER\_NODE*, *\_PER\_CPU* or *\_PER\_GPU*, and then from
	*scontrol*. The deadline comes from *SLURM\_JOB\_END\_TIME*, and then from
	*squeue*. Nodes and tasks come from *SLURM\_JOB\_NUM\_NODES*,
	*SLURM\_TASKS\_PER\_NODE* and *SLURM\_CPUS\_PER\_TASK*, GPUs from
	*SLURM\_GPUS\_ON\_NODE* or *SLURM\_GPUS*, the cluster from
	*SLURM\_CLUSTER\_NAME*, and the attempt from *SLURM\_RESTART\_COUNT*.

PBS
	*PBS\_JOBID* shows that there is a job. CPUs come from *NCPUS* or
	*PBS\_NUM\_PPN*. *qstat -f* gives the deadline, and the memory of a job of
	one node. Nodes and tasks come from *PBS\_NODEFILE*, GPUs from *NGPUS* or
	*PBS\_GPUFILE*, and the cluster from the server in the job's id.

LSF
	*LSB\_JOBID* shows that there is a job. CPUs come from *LSB\_DJOB\_NUMPROC*,
	and memory from *LSB\_CG\_MEMLIMIT*. *bjobs* gives the deadline, to the
	minute. Nodes and tasks come from *LSB\_MCPU\_HOSTS*, GPUs from
	*CUDA\_VISIBLE\_DEVICES\_ORIG*, and the cluster from *LSF\_CLUSTER\_NAME* if
	the site sets it.

Grid Engine
	*SGE\_JOB\_SPOOL\_DIR* shows that there is a job. CPUs come from *NSLOTS*,
	and memory from *h\_vmem*. The deadline is the job's own *s\_rt* or *h\_rt*,
	from *qstat -j*. Nodes come from *NHOSTS*, GPUs from *SGE\_HGR\_gpu*, and
	the cluster from *SGE\_CLUSTER\_NAME*. *RESTARTED* says only whether this is
	the first attempt.

HTCondor
	*\_CONDOR\_JOB\_AD* shows that there is a job. CPUs, memory and GPUs come
	from the machine ad. The deadline comes from *allowed\_execute\_duration* or
	*allowed\_job\_duration*, nodes from *MinHosts*, and the attempt from
	*NumShadowStarts*. The submit machine stands for the cluster.

Torque, LSF and Grid Engine count only slots. Slots on one node are recorded as
one task's CPUs, and slots on several as a task each.

A job is also known by its cgroup's path, and a lower limit on that cgroup wins.
Grid Engine's *qstat* answers only on a submit or admin host, and does not show
a time limit that the queue sets.

*squeue*, *qstat* and *bjobs* run in the background: first after 2 s, so short
commands cost the controller nothing, and then whenever a third of the time left
has passed, between 10 s and an hour apart. That is how an extension is noticed,
and how the deadline is found on Slurm before 23.02. Under Slurm the first
question also asks *scontrol* for the job's memory and the site's time limits.
Without an answer the last deadline known stands. A deadline only ever warns and
signals: the scheduler does the killing.

## Jobs submitted from jobs

A job inherits the variables of the job that submitted it. headroom finds its
own limits all the same.

- Among the variables of several systems, it takes the system whose daemon is
  the nearest ancestor, or else the one that owns the cgroup.
- It goes by *SLURM\_JOB\_ID* and not by Slurm's array variables, so that is a
  task's *scheduler\_job*. The one task that has the array's own number goes by
  *ARRAY\_TASK*.
- Of two *SLURM\_MEM\_PER\_\** variables, it takes the one nearest to the
  cgroup's limit. Without a limit it takes the largest, until the controller
  answers.
- It ignores a step's or a rank's variables in a script that Slurm, Grid Engine
  or HTCondor started.

## Advice

The closing line and each warning end with options to paste. They go to whoever
set the limit:

Outside a batch job
	*run*'s *--memory* and *--time*, or *--max-memory* and *--max-time* where
	that ceiling is too low

In a batch job
	The scheduler's options

In a batch job, under a ceiling of *run*'s that is too low
	That option, and then any of the scheduler's that is too low as well

A limit of the policy, an enclosing cgroup or the machine
	No option goes above it, and the line says "no option raises" it

Slurm's *MaxTime*, or the *MaxWall* of a QOS or an association
	*--time* stops there, and the line says what the job may need. A time
	warning waits up to 30 s for the controller to tell these. Without an
	answer, a longer time comes with "MaxTime is not known".

Schedulers refuse a mix of two ways of asking, so advice keeps to the job's own:

Slurm
	*--mem*, *--mem-per-cpu* or *--mem-per-gpu*

PBS
	The job's *select=* line with its first chunk's *mem* changed, once *qstat*
	has answered; else *mem* or *pmem*

Grid Engine
	*h\_vmem* for each slot. It limits address space, so it covers the job's and
	headroom's own, which can be far more than the need.

LSF
	*-M* with a unit, so that *LSF\_UNIT\_FOR\_LIMITS* does not matter. It sets
	the limit, and leaves *rusage[mem=]* alone.

## Ranks

Put the prefix after the launcher. In front of *srun* it would measure only
*srun* itself.

```
srun headroom run -- ./solver
mpiexec -n 64 headroom run --signal USR1@5m -- ./solver
```

The ranks give one closing line and one record. Memory is requested by the node,
so the first rank on each node follows all the ranks there, warns of that node's
memory, and writes its part. No node waits for another to end. The last one
gives the closing line, with advice for the fullest, and completes *--json*. A
node or rank that runs out of memory says so at once.

```
headroom: done in 41 min, peak 11 GiB, 62.0 cores; n17 was the fullest of 8 nodes. Next time: --mem=13G --time=0:55:00
```

*--memory* and *--max-memory* apply to each rank. *--signal* reaches every rank
ahead of the deadline, and a node's ranks ahead of its OOM.

Which nodes are measured depends on how headroom was started.

*srun headroom run*
	every node of the step

*mpiexec headroom run*
	every node, if Open MPI starts ranks on all the nodes of a Slurm job; else
	rank 0's node

*headroom run* in the script
	the first node

the hooks
	under Slurm, every node that ran a step; else the first node

With a node unseen, the run is a lower bound, and the closing line says so in
place of advice. If a step of under 30 s ends with a part missing, its first
node waits 2 s for it.

Slurm's, Open MPI's and MPICH's launchers are recognised. A rank that is a
script must *exec* headroom to count as one; otherwise each *headroom run* in it
is a job of its own, as suits a task farm.

# ATTACHING TO A RUNNING JOB

```
headroom attach --pid 4711
headroom attach --cgroup /sys/fs/cgroup/system.slice/backup.service --name backup
```

*attach* measures, forecasts, warns and records until the process ends or the
cgroup is empty. It never limits or signals the job, so its *--max-memory* and
*--max-time* only say what to warn about. Interrupting it leaves the job
running, and records the run as *lost*. A process is timed from its own start,
and a cgroup from the attach.

Only a parent is sure to learn an exit status. A job that ends with no OOM kill
and no status in sight is recorded as *completed*, without an *exit\_code*.
*--pid* misses descendants whose parent has ended; *--cgroup* misses none.

# SEE ALSO

*headroom*(1), *headroom-batch*(1), *headroom-policy*(5)
