headroom-batch(1)

# NAME

headroom-batch - the file of tasks, their order, the log, and blocks on Slurm

# SYNOPSIS

```
headroom batch [OPTION]... [FILE]
headroom plan [OPTION]... [FILE]
```

# DESCRIPTION

```
for f in *.fq; do echo "gzip $f"; done >tasks
headroom batch --pool-memory 32G tasks
```

*headroom batch* runs a file of shell lines, as many at once as their forecasts
allow.

# THE FILE

Each line is one task, run with no input. Blank lines and comments are skipped,
and a line that ends in *\\* goes on in the next. With no file, or *-*, the
tasks come from stdin, which is read to its end first.

The shell is */bin/sh*, or */bin/bash* for a line with *&>*, *|&*, *<(*, *>(* or
*<<<*. For more of bash, such as *{1..3}*, or to use your own shell as GNU
parallel does, give *--shell bash* or *--shell "$SHELL"*.

*run*'s options are defaults for every task. A comment at the end of a line
overrides them for that task, with *--memory*, *--time*, *--cpus*, their
*--max-* forms, *--name* or one *--input*. Values are quoted as in the shell,
but not expanded:

```
spades.py -t 16 -s big.fq -o big   # headroom: --cpus 16 --memory 40G --name "big assembly"
```

A file has at most 1,000,000 tasks of at most 100,000 bytes each, and 1 GiB in
all.

# BACKGROUND PROCESSES AND WHAT A TASK INHERITS

A task lasts until its background processes have ended too, as in *a & b &*.
They are measured, limited and pooled with it. Its status is its shell's, so use
*wait $!* to have a background command's failure count.

A background process
	It is waited for, with a notice after 10 s. *--max-time* bounds the wait,
	and *--keep-leftovers* skips it.

A daemon: a process in a new session, as from *setsid* or *ssh-agent*
	It is named and left running, under the task's ceilings.

A daemon with the task's stdout or stderr open
	It gets 3 s to finish. What it prints later goes to a file in *$TMPDIR*,
	which is named.

A task inherits what it would from *xargs*: the environment, descriptors,
session, nice value, I/O priority, affinity, rlimits, umask, and ignored and
blocked signals. It differs in two ways. Its stdout and stderr are pipes, and it
has a process group of its own. A task that reads the terminal, as for a
password, has it until the task ends; others wait their turn.

# WHAT STARTS WHEN

Tasks must not depend on each other's order, unless *--jobs 1* is given.

. *Order.* Tasks with no forecast go first, largest input first, and then the
  longest, so that none is left for the end. Tasks so large that few fit at once
  count as longer.
. *Ramp-up.* One task starts. The number allowed then doubles, but only while
  work would be left for the new ones by the time they help (the test of Apache
  UIMA DUCC).
. *Learning.* Until one of a kind has completed, the second waits for the first
  to stop growing, or 10 s, and the rest are expected to need what those do. A
  *--memory* makes this unnecessary.
. *Admission.* A task starts when its curve fits in the pool of
  *headroom-run*(1). Small tasks fill in around a reservation for the first that
  does not fit.
. *Retry.* A task that was ended for memory runs again with twice as much, up to
  the pool's size or its ceiling.
. *Limits on processes.* Under *ulimit -u* or *pids.max*, each task counts as 8
  processes, 4 of them headroom's. If one still fails and says that it could not
  fork, it runs again beside half as many. Under *ulimit -n N*, at most N − 32
  run at once, and at least one.

A task is refused at once, with both numbers, if it asks for more than the pool
has, or if exactly the same command needed more last time. The other tasks still
run.

# OPTIONS

*--pool-memory SIZE*
	The memory that the tasks share, and each one's ceiling unless
	*--max-memory* is given. It is not recorded as a request. By default: the
	pool's budget, as far as it is free at the start.

*--jobs N*
	Run N at once whatever CPU they use, if memory allows.

*--log FILE*
	By default *FILE.headroom-log*; none for stdin.

*--resume*
	Skip the tasks that have finished, whether they succeeded or failed.

*--retry-failed*
	Resume, and run the failed ones again.

*--quiet*
	No progress bar and no closing line.

The exit status is 0 if every task succeeded, 1 if any failed or was refused,
and 2 for a usage error.

# OUTPUT, INTERRUPTION AND THE LOG

A task's stdout and stderr are passed on whole when it ends, and then it is
logged. A kill between the two repeats the output on *--resume*, and never loses
it. Output above 64 KiB waits in *$TMPDIR*. The stdout of a try that is to be
repeated is dropped.

Ctrl-C, TERM or HUP
	Running tasks get TERM, and KILL after 10 s or a second signal. The batch
	ends by that signal.

Ctrl-Z
	No more tasks start. Those that run go on.

The batch is killed
	Running tasks finish, print their output and are logged. *--resume* waits
	for them.

The output or the log cannot be written
	No more tasks start, and *--resume* runs the affected ones again.
	Half-written output is taken back from a file.

*$TMPDIR* is full
	The task's output is passed on as it comes, and other tasks' output waits
	for it. If it is retried, it prints again.

The log has one JSON object for each try, and is only ever added to. A line with
*batch\_start* marks each fresh start.

A try's object has these keys.

*line*, *name*
	the task

*key*
	a hash of its text, so that the file may be edited before *--resume*

*status*
	completed, failed, oom, timeout, cancelled, lost or refused. A task whose
	output could not be written is lost. That and a refusal have a *reason*.

*finished*
	false if *--resume* will run it again

*id*, *command*, *exit\_code*, *start*, *runtime*, *peak\_memory*,
*cpu\_seconds*
	from the run's record; *headroom show ID* has the rest

# ON SLURM

*headroom plan FILE* shows how tasks would be grouped into *blocks*: allocations
on one node, with a pool inside. *--json* gives every task's block and start.
*headroom batch --slurm FILE* submits them.

```
$ headroom plan --node-cpus 32 --node-memory 128G --queue-limit 1h tasks
400 tasks in 13 blocks, for nodes of 32 CPUs and 128 GiB, each for at most 1 h
Run times: 0 forecast (p90), 400 from --time, 0 assumed to take 10 min

BLOCKS       TASKS  EACH TAKES    CPUS    MEMORY  BUSY FOR    ASKS FOR    WHY
1              308  1-45 min        32  50.1 GiB  52 min      1 h         the queue's limit
2-12             8  45 min          32  50.1 GiB  45 min      1 h         the queue's limit
13               4  45 min          16  25.1 GiB  45 min      1 h         the queue's limit
```

*--partition NAME*
	Where to submit. Its commonest node and its time limit come from *sinfo*.
	Without Slurm, *plan* takes this machine for a node.

*--node-cpus N*, *--node-memory SIZE*
	The most that one block asks for.

*--queue-limit DURATION*
	The longest block. Give a short queue's limit where short jobs start sooner.

*--nodes N*
	Spread the tasks over N nodes, and keep at most N blocks in the queue (up to
	1,024). By default each block is filled in turn, with at most 16 in the
	queue.

*--sbatch=OPTION*
	Passed on to *sbatch*, such as *--sbatch=--account=lab*. May be repeated.

Tasks are taken longest first, by the p90 of their forecast, else their
*--time*, else as 10 minutes. Each goes to the fullest node that it fits, as in
HTCondor, which leaves whole nodes for wide tasks. A task whose median forecast
or *--time* is above the queue's limit is refused.

A block may be longer than its longest task _w_ by a factor that falls with _w_,
as in Swift's coasters: _w_ × (1.1 + 6.9 e^(−_w_ / 1000 s)). It may always be 5
minutes, and never passes the queue's limit. It asks for less if one and a half
times its work is less, unless a task's length was assumed.

```
longest task   block
     1 min       8 min  ##
     5 min      31 min  ########
    10 min      49 min  ############
    20 min      64 min  ################
    40 min      69 min  #################
     1 h        77 min  ###################
     2 h       133 min  #################################
```

*batch --slurm* submits one block. Whenever none is left waiting in the queue it
doubles their number, unless *sbatch --test-only* says that new ones would start
too late to help. When a block ends, its output is passed on, and what is left
is planned again with what has been learnt. A task that was cut short is given
twice its time, up to the queue's limit or 8 tries.

An interrupted batch cancels its blocks. If it is killed they run on, and
*--resume* takes them up again. The nodes must reach the *headroom* program, the
working folder and the log's folder under the same paths.

# SEE ALSO

*headroom*(1), *headroom-run*(1)
