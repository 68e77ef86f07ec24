headroom-book(1)

# NAME

headroom-book - pack Slurm's nodes by forecast, while each job keeps its limits

# SYNOPSIS

```
headroom book [--once]
```

# DESCRIPTION

Slurm packs a node by what its jobs ask for, and most jobs ask for several times
what they use. A site can have Slurm pack by the forecast instead, while each
job keeps the limits that its owner asked for. The page site.md of the manual
has the steps.

```
$ headroom book --once
job 4711 of ann (align): booked --mem=5120M --time=86 in place of --mem=32768M --time=1440
job 4712_[9-1000] of bob (sweep): booked --mem=300M in place of --mem=4096M; time is not booked: it uses --signal
```

A job thus has two figures. Its _limit_ is what its owner asked for, and the
kernel and the job's own runtimes go by that. Its _booking_ is the forecast,
topped up as the job grows, and Slurm goes by that when it packs nodes and
backfills.

A wrong forecast therefore costs a wait, and never any work. Nothing here kills
or requeues a job. These promises hold:

. A job that fits its owner's request finishes, after one start of its script.
. Once its script has begun, a job that stays within its booking is never killed
  or held for a neighbour.
. A job that passes its owner's request ends as it would without headroom.
. No node deadlocks.

# IN THE QUEUE

*headroom book* runs as root on one host. Every five seconds it lists the
pending jobs, forecasts each from the site's history of its own user, and does
what the policy's *resize* says for that job.

*off*
	Nothing. This is the default.

*shadow*
	It says on its output what it would book.

*advise*
	It also puts that in the job's *AdminComment*, where *scontrol show job*
	shows it to the owner.

*apply*
	It sets the job's memory and time limit, and keeps the owner's figures at
	the end of *AdminComment*.

A job with few runs of its own kind is also forecast from its user's other jobs.
A job is booked again, up or down, when its forecast moves by a tenth, so an
array is sized from its first few tasks. A few siblings that needed far more do
not undo a booking that most would fit in. No request is divided by more than
*resize\_factor*, and none is raised. A job gets its owner's figures back if its
mode is no longer *apply*, or if its comment has *headroom=off*. A figure that
the owner changes while the job waits is the owner's new request.

*book* leaves a new job alone if it could start at once. It also leaves a
resource alone, and says why, in these cases:

Both
	The hooks are not known to work on some node of the job's partitions. The
	job is interactive, heterogeneous or in a reservation. Its request is above
	a limit of its partition, QOS or account. Its script asks Slurm about the
	job, calls headroom, or starts a step with options that may ask for memory
	or time.

Memory
	The job does not share its nodes, or asks by the GPU. Its script reads
	*SLURM\_MEM\_PER\_\**, which hold the booking. Earlier runs started steps
	that the script does not show. Part of the script cannot be read, and no
	such job has been watched yet. *MaxMemPerCPU* may have given it more CPUs. A
	QOS or an account limits its jobs' memory or billing together.

Time
	The job uses *--signal*, *--time-min* or *--deadline*, or asks for mail near
	its limit. Part of its script cannot be read. A reservation begins within a
	week and the job's time. A QOS or an account limits its jobs' minutes.

The script is checked as *headroom-submit*(1) checks it, with the files that it
sources and the scripts that it starts. A booking is kept above a QOS's
*MinTRES*, and above the size of any node that is too small for the owner's
request.

A pass costs two RPCs, and the hooks cost four for each job. With jobs to book a
pass reads the settings, nodes, partitions and reservations too, at most twice a
minute. Each change costs one RPC, and a job's first costs another for its
script, and a question to slurmdbd for its command line. A pass makes at most
400 such calls, at 20 a second. The gap between passes grows to twenty times
what the listing took.

## Which nodes

Each job that passes through a node's prolog and task prolog marks that node in
the site's history, and renews the mark while it runs. A mark lasts for an hour,
or until slurmd restarts. *book* sends a job of two seconds to a node that has
none. Nodes that are down or drained do not count, and one that is powered down
keeps its last mark.

Memory is booked only with all of these. Otherwise only time is, and
*headroom doctor* says what to change.

- The nodes have cgroup v2, and *cgroup.conf* has *ConstrainRAMSpace=yes*,
  *AllowedRAMSpace=1600* and no *AllowedSwapSpace*.
- *slurm.conf* has
  *PartitionName=headroom Nodes=ALL Hidden=YES RootOnly=YES PriorityTier=100*.
- Slurm counts memory, and has no *OverMemoryKill*, *VSizeFactor* or
  *preempt/partition\_prio*.

*With AllowedRAMSpace=1600, the hooks set the limit of every job*, booked or
not, so they must run in every partition.

# ON THE NODE

One process of root's, *headroom-node*, looks after all of a node's jobs.

*Before a script begins*, its task prolog waits until the limits of the job and
of the step are its owner's. A booked job must also pass the banker's test:
there must still be an order in which every job on the node could reach its
owner's request and end. If there is none, the job waits there until another
ends. From then on the node keeps enough memory in reserve that the next job of
that size need not wait. A job that is not booked always passes.

*While it runs*, a job may use its booking and an equal share of whatever memory
is safely free. That share is how it has cache up to its limit, and how a sudden
jump goes on without a pause. A job whose need nears its booking, or that keeps
reading its own cache back from disk, is topped up by half, if the node passes
the banker's test with that.

*Top-ups are in Slurm's books* as one job of root's for each node, in the
partition *headroom*. It takes one CPU, and is made anew whenever its size
changes. With no CPU free it waits, first in line, and the memory is used all
the same.

*A job is held* if it needs more and nothing can be lent. The kernel slows it at
once, and after two seconds it is frozen, as by *scontrol suspend*. A second job
in the partition *headroom* then waits for the whole node, which keeps new jobs
off it.

*Time* is extended to the owner's limit in one step, six minutes before the
booked limit. Without slurmdbd a *--signal* on the command line cannot be seen,
so the job then always has half of its owner's time left until it is extended.
Any wait on the node of more than ten seconds is added to the limit, in whole
minutes.

A job of several nodes is topped up on each. No job on a node counts on such a
job to end, and two of them begin in the order in which Slurm started them, so
that they cannot wait for each other. Rescue is a top-up past the owner's
request.

The job's record has *book* and *top\_up* events, the booking as its request,
the owner's figures as *owner\_memory* and *owner\_walltime*, and its waits as
*held\_seconds*.

# WHEN SOMETHING FAILS

This is what happens when each part dies or does not answer.

*book*
	Pending jobs keep the figures that they have. Nodes need nothing from it.

A job's monitor
	The job loses its warnings or its record. Limits, top-ups and time do not
	depend on the monitors.

A job's *headroom-hook*
	The node's process goes on with the job.

*headroom-node*
	Any job's hook starts it again within two seconds. It goes on from the files
	in */run/headroom-ledger*.

All of them
	The next prolog starts it again. If none comes, *book* sends the node a job
	once its mark is two minutes old. Until then a job that outgrows its share
	is slowed or stays frozen, and no time is extended.

The controller
	Jobs go on growing into the node's free memory, and top-ups and extensions
	are tried again until it answers. A job that has just arrived waits for its
	figures, for ten minutes at most.

A top-up that nobody is left to cancel ends by itself with the node's last job.

# LIMITS

- Slurm counts a wait on the node as run time, and charges for it.
- A compiled program that reads *SLURM\_MEM\_PER\_NODE* or
  *SLURM\_JOB\_END\_TIME* itself sees the booking.
- Without slurmdbd, a *--signal* on the command line that is due in the first
  half of the job's time comes early.
- An extension can run into a reservation that was made after the job started.
- A job that Slurm starts in the moment between a jump and its top-up waits to
  begin until it fits.
- If every process of headroom's on a node is killed while all of its CPUs are
  taken, *book*'s job cannot start there until another job has ended.
- On Slurm 26.05, an allocation that only *ssh* sessions use, and that starts no
  step, is slowed past its request and not killed.
- A node has room for 1,024 jobs.

# SEE ALSO

*headroom*(1), *headroom-hook*(1), *headroom-policy*(5)
