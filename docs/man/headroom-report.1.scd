headroom-report(1)

# NAME

headroom-report - what show, history, top and report print

# SYNOPSIS

```
headroom show [--json] [--site FOLDER] JOB|RUN|last
headroom history [OPTION]...
headroom top [OPTION]...
headroom report [OPTION]... [OUTPUT]
```

# DESCRIPTION

```
headroom show 4711
headroom history --name align --since 7d
headroom report --since 30d --html report.html
```

*show* tells the story of one job. *history* lists the latest runs, *top*
follows the running ones, and *report* adds many runs up.

The terminal views fit the window, or *COLUMNS*, down to 20 columns: names lose
their middle, and the least important columns go. An empty column is left out.
The views use colour only on a terminal and never under *NO\_COLOR*, and plain
ASCII outside a UTF-8 locale.

# SELECTING RUNS

*history*, *top*, *export*, *report* and *forget* select runs with the same options.

*--name*, *--user*, *--account* or *--qos* *PATTERN*
	the exact text, or a shell pattern

*--status STATUS*
	one of the statuses of the trace format

*--since WHEN*, *--until WHEN*
	runs that started from one moment on, and before the other. Each is a time
	ago (*30d*) or a local date (*2024-03*, *2024-03-01*, *2024-03-01T09:30*),
	which stands for its start. *--older-than* is *--until*

*--site FOLDER*
	a site's history in place of your own

# ONE JOB

*show* first looks for a run with the whole id that you give, then for a
scheduler's job, and then for a run whose id starts so. A job is *4711*, the
task *4711\_3* of an array, or the part *4711+1* of a heterogeneous job. A step
such as *4711.0* stands for its job, and so does the file name *slurm-4711.out*.

For a job, *show* reads your history and asks *sacct*, which it gives 30 s.
Either is enough. Where both know an attempt, what it used comes from headroom's
own record, and how it ended comes from Slurm. If the job is yours, *show* then
adds your jobs of the last 30 days to your history, as *submit* does, and waits
up to 10 s for that. Other users' jobs are never stored.

Asked for
	What you wrote. Memory is for each node.

Booked, Tried
	What Slurm was told to reserve in its place, by the site or by *submit*. For
	an array it is that of the first task that was changed.

Used
	The peak memory, the reused file cache, the run time, and the mean number of
	busy CPUs and GPUs. The shares are of what you asked for. For a job that ran
	several commands under *run*, the peak is the higher of theirs and Slurm's.

Attempt
	Each start of a job that was requeued, with any top-up or rescue.

Memory, Time, CPUs
	For an array, the spread over its completed tasks.

Outliers
	Up to ten tasks that failed, met a limit, or used over twice the median
	memory or time and more than 64 MiB or a minute.

Next time
	The request that *predict* gives for this job, or for any task of its array.
	If that would not have
	covered the job itself, or one of its tasks, it is raised until it does, and
	the line says so. CPUs are listed only if half or more were idle, and that
	line takes a job with no *srun* step to have one task. There is no advice on
	memory that was not measured, nor from runs that only failed, nor while a
	requeued job has yet to end.

*--json* writes the job's latest run in the trace format.

# THE LATEST RUNS

*history* lists the latest 20 runs. JOB is the id that *squeue* shows, REQUEST is
what you asked for, and RESERVED is what *submit* or the site put in its place.
ATTEMPT is there for a job that was requeued. ARGUMENTS has those that tell the
listed runs of one name apart.

# RUNNING JOBS

*headroom top* lists the running jobs of your history, on every node that shares
it, with those most at risk first. *q* leaves. *--interval* sets the time
between updates. With *--once*, or into a pipe, it prints one table.

*headroom top --site FOLDER* lists the jobs that the hooks watch on the whole
cluster, once they are 5 s old, with the scheduler's id, the user and the
account. A job of several nodes shows its fullest. Its forecast comes from its
own curve alone. *top* takes the options that select runs, such as *--account*.

JOB, ATTEMPT, REQUEST
	as in *history*

NEED, RESERVED, LIMIT
	the memory that the job needs now, what headroom or its scheduler has
	reserved for it, and what it cannot pass

USE
	the same three as a bar

TREND
	the need from the start until now

DONE
	how far the job says that it is

ENDS IN
	the forecast time left, p50 to p90; *overdue* past the p90

RISK
	the greatest chance of passing a limit, and which one; *low* under 5%, *?*
	with no forecast

AS OF
	the age of these figures

The figures come from checkpoints, which a long job writes about every 30 s.
After 90 s without one, the risk reads *silent*. A job whose supervisor has died
leaves the list and becomes lost.

# ONE RUN

*headroom show ID* gives a run's facts, its chart, and every decision with its
reason and inputs. The facts include attributes such as the account, and the
peak and limit of further resources such as processes. A job of several nodes gets
a bar for each, up to 32, and its imbalance: the fullest and the busiest node
against the mean. Each GPU has two lines under the chart, for its memory and its
utilisation.

The axis marks a raise *^*, a lowering *v*, a hold *h*, a warning *!*, a kill
*X* and any other event *\**. A reservation, forecast or limit over four times
the peak is left off the chart. A peak after *>* is a lower bound, because the run
was cut short or a node's part is missing; one after *~* is an estimate.

# MANY RUNS

```
headroom report --since 30d
headroom report --site /shared/headroom-site --since 2024-03 --until 2024-04 --html march.html
headroom report --site /shared/headroom-site --since 7d --prometheus /var/lib/prometheus/node-exporter/headroom.prom
```

*report* takes the options that select runs, such as *--account* and *--qos*. It
writes to stdout, or replaces the file that you name in one step. A text report
replaces only an earlier report or an empty file, so *headroom report job.sh*
cannot destroy a script. *--limit* sets the rows of each table in the terminal
and on the page. Those two leave out the table of accounts or of QOS if it would
have only one row.

A job here is one user's runs of one name. Every format counts names that differ
only by a number or a tag as one kind, shown as *align\_#*; *--by-name* keeps
them apart.

hours allocated
	CPUs, memory request and GPUs of all nodes, times run time, of every run
	that ended. Outside a batch job, a run counts only the CPUs that it asked for
	with *--cpus* or started ranks on

hours idle
	those less CPU time, peak memory times run time, and the time that GPUs
	worked. Users, accounts, QOS and jobs are ranked by the sum of their shares
	of the three

request to use
	the highest peak and the longest run plus 20%, rounded up, and the most
	cores used. Memory is at least 64 MiB. There is no memory after an OOM, no
	time after a timeout, and nothing until a run has completed. This is a rough
	guide for ranking jobs: *show* and *predict* give the request to paste

share used: memory
	peak times run time, over request times run time, of completed runs

share used: CPU
	CPU time over requested CPUs times run time

share used: time
	run time over requested time, of completed runs

over-requesters
	jobs with no OOM whose user last asked for over twice their highest peak, by
	unused GiB-hours; ENOUGH is that peak plus 20%, rounded up

jumps
	among a job's last 24 runs, all since some date are 20% above all of at
	least 5 before, and the median is up by half and by 16 MiB; a single run
	must double the highest before it. INPUT is the change in input size

forecasts
	of completed runs, at the start and halfway: the median error of the p50,
	and the share within the p90, which should be near 90%

warnings
	runs that were warned and hit the limit, were warned and completed, or hit
	it unwarned

A share counts only the runs that have both figures.

A memory request is *--memory*, or what was asked of a scheduler. *--max-memory*
and the size of the pool reserve nothing, so they are no requests. A run that
the pool ended to make room is shown and counted as _evicted_, not as an OOM.
Its status in the trace format, and for *--status*, is *oom*.

## Against the scheduler's accounting

A run counts whole in the period in which it started, and each attempt of a
requeued job is a run. So a month's runs and core-hours are the count and the sum of the
rows that started in it, of

```
sacct --allusers --allocations --duplicates --starttime 2024-03-01 --endtime 2024-04-01 --format Start,CPUTimeRAW
```

The lines under the headline say what the totals leave out: runs that are still
going, runs whose use is not known, and runs that a full or damaged history has
lost. A job that never started is not counted. Nor is one that no hook saw,
until it is imported.

## What changing requests saved and cost

The first sentence of a report gives the first row of this table, or else the
last.

right-sizing did
	These are the runs whose request *submit* or *book* changed. What was freed
	is the user's request less the one that was set, and an attempt that was cut
	short counts against it. A run was kept from failing if its request was
	raised and it completed past what its user asked for.

rescue did
	These are the runs whose limit was raised while they ran. What was added
	counts as negative freed hours. A run was kept from failing if it completed
	past its old limit, and cut short if it met the raised limit too.

right-sizing would
	This is what *replay* works out for the scheduler's jobs among the runs, had
	*submit* set every request.

The last row replays at most *--sample* runs, 5,000 unless told otherwise. Of
more, it takes the kinds that reserve most for each run, says what share of the
GiB-hours they hold, and scales nothing up.

## A large site

A report on 100,000 imported jobs takes about 1.5 s and 57 MiB on one core of a
virtual AMD EPYC, as *build/tests/bench\_report FOLDER 100000* measures it.

Each job that a report lists takes about 0.5 KiB of memory, so avoid *--by-name*
where most names differ. *--run*, *export* and *history --all* first put all of
a site's runs in a temporary database, which takes several times as long.

## Formats

*--html*
	one page with no script and nothing to load: what booking saved and cost,
	what it would gain on the cluster that *--cluster* gives (with *--site*, by
	default Slurm's default partition) by the latest 20,000 runs or more, the
	totals, a trend by week, the tables, the six jobs that leave most idle,
	outcomes against forecasts, and the latest run of six jobs laid over the
	runs that it was matched with. *--run ID* picks the run. It shows no command
	line

*--json*
	one object with *total*, *names*, *users*, *accounts*, *qos*, *weeks*,
	*savings*, *missing*, *over\_requesters*, *jumps*, *forecasts* and
	*warnings*

*--csv*
	a row for each job. Text that a spreadsheet would take for a formula gets a
	leading *'*

*--prometheus*
	a gauge *headroom\_KEY{user,name}* for each key below,
	*headroom\_account\_KEY{account}* for each account, and
	*headroom\_jump\_ratio*, *headroom\_forecast\_median\_error*,
	*headroom\_forecast\_p90\_cover* and *headroom\_warnings*

The page draws each of those jobs' last 200 or so peaks against what they follow
most closely: input size, CPUs, a number in the name, one of the command's first
four numbers, or run time. A week runs from Monday, and a long run is spread
over its weeks.

The three formats for programs share these keys. A figure that is not known is
null, empty or left out.

*runs*, *completed\_runs*, *failed\_runs*, *oom\_runs*, *timeout\_runs*,
*cancelled\_runs*, *lost\_runs*, *evicted\_runs*
	counts

*runtime\_seconds*, *requested\_seconds*
	time used and requested

*cpu\_seconds*, *allotted\_cpu\_seconds*
	CPU time used and allotted

*peak\_bytes*, *requested\_byte\_seconds*, *unused\_byte\_seconds*
	memory

*memory\_efficiency*, *cpu\_efficiency*, *time\_efficiency*
	the shares used, where 1 is all

*allocated\_core\_seconds*, *allocated\_byte\_seconds*,
*allocated\_gpu\_seconds*, and *idle\_* for each
	the hours allocated and idle. *weeks* has only these

# SEE ALSO

*headroom*(1), *headroom-formats*(5)
