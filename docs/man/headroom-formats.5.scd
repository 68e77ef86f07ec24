headroom-formats(5)

# NAME

headroom-formats - the history, the trace format and importable logs

# THE HISTORY'S FOLDER

Your history is in *$HEADROOM\_HISTORY*, or else in *headroom* under
*$XDG\_STATE\_HOME* or *~/.local/state*. Command lines can hold secrets, so its
files have mode 0600 and its folders 0700. Root refuses a history that belongs
to another user. Programs should read *headroom export*, and not these files.

*runs/*
	The runs that have ended, in files that never change. This is the history
	itself, and all that a backup needs.

*running/*
	One checkpoint for each running job, or for each of its nodes.

*index-\*.db*
	An index of the runs. You may delete it at any time, and it is then made
	again. It holds no command, name or user.

*accounting*
	The time from which *submit* has yet to read *sacct*. If you delete it,
	*submit* reads recent jobs again.

*shared*
	A mark that the folder is on a network file system. Each node then keeps its
	own index in *$HEADROOM\_INDEX*, or else in */var/tmp* or */tmp*. The mark
	overrides *HEADROOM\_HISTORY\_STORAGE=local*, so that the file server treats
	the folder as its clients do.

*history.db*
	The runs of release 0.1 or 0.2. They are moved into *runs/*, and the file is
	then deleted. Do not delete it yourself.

*\*.damaged*
	A file that failed its checksum. Its intact runs were kept, so you may
	delete it.

NFS, Lustre, GPFS, BeeGFS, CephFS, PanFS, WekaFS, OrangeFS, GFS2, OCFS2, SMB,
AFS, 9P and FUSE count as network file systems.

A job's record is not synced to the disk, so a power cut can cost the runs of
the last few seconds. A run whose supervisor has died becomes *lost*, with the
figures of its last checkpoint. That is seen at once on the same machine, and
after 10 minutes from another machine or container. If the run does end after
all, its outcome replaces *lost*.

The history keeps 250,000 runs, or *$HEADROOM\_HISTORY\_RUNS*. Beyond that it
drops the runs that cost least to learn again, but never the newest tenth.

## When the history cannot be used

The job runs and ends as it would have. One line on stderr says what was lost.

The folder is read-only or full
	The job's record is not stored. Commands show every stored run.

The index is locked, damaged or missing
	Nothing is lost. Commands make it again, or use a temporary one.

One run or file is damaged
	Commands skip it and say so, and the file is renamed *\*.damaged*.

A file is from a newer headroom
	Commands skip it and say so. It is never changed.

*history.db* is damaged, or from a newer headroom
	New runs are stored, but commands fail until you upgrade or move the file to
	another folder. headroom never deletes such a file, and takes out of a
	damaged one only runs that it has stored in *runs/*. To salvage the rest, try
	the *.recover* command of *sqlite3*.

## Selecting and deleting runs

*history*, *export*, *report* and *forget* select runs with the same options.

*--name*, *--user*, *--account* or *--qos* PATTERN
	The exact text, or a shell pattern.

*--status* STATUS
	One of the statuses of the trace format.

*--since* WHEN, *--until* WHEN
	Runs that started from one moment on, and before the other. Each is a time
	ago (*30d*) or a local date (*2024-03*, *2024-03-01*, *2024-03-01T09:30*),
	which stands for its start. *--older-than* is *--until*.

*--site* FOLDER
	A site's history in place of your own.

*forget* rewrites the files, so the runs are gone for every node at once. It
leaves running jobs alone. *forget --all* deletes the files themselves, along
with any that were set aside, so it needs no free space.

## A job on several nodes

Under the hooks and under *srun headroom run*, each node records its own part of
the job, so the history must be on a file system that the nodes share. Every
reader sees the parts as one run, which keeps the figures of up to 32 nodes.

- The peak, the memory curve and the host are those of the fullest node.
- CPU time and bytes read and written are sums, and the run time is the longest.
- The status is the worst of the nodes'. The exit code, the events and the
  memory limit are those of the fullest node with that status.
- The name, the counts, the time limit and the forecasts are the first node's.

With a part missing, the run is a lower bound. Its peak is shown after *>*, it
gives no advice, forecasts take it for "at least", and reports do not judge its
request. After 10 minutes with no news from any node it is stored as it is.

## One job counts once

A batch job can leave a record of each *headroom run* command in it, the hooks'
record, the site's, and a row in each imported log. Readers get the job once.
Two records are of one attempt of one job if all of these hold:

- They share a *job\_id* or *scheduler\_job*, and do not differ in *cluster*.
- Their times meet to within a minute, and no other attempt's are nearer. So
  import a log in the time zone in which it was written.
- They have the same job name, or else both name the cluster.

Lists, reports and *export* then give the hooks' record in place of a log's, and
the commands in place of either. A lone command gives way to the hooks' record
if it took under nine tenths of the job's time or memory (less 30 s and 32 MiB).

A forecast and *--name* get whichever record has the name that they ask for, and
*show* finds any record by its id. A run that is *lost* or lacks a node is
completed from the record of the whole job. *forget* deletes a run's repeats
with it, and *import* counts a repeat as "already there". Records of release 0.1
have no *job\_id* and are never taken for each other. Importing their log again
corrects them.

# A SITE'S HISTORY

The policy's *site\_history* names a folder with every user's jobs, from the
hooks and from accounting. It holds users, job names, requests, curves and
outcomes. It holds no command line, arguments, working folder or text of an
event. Under Slurm a run's start and run time are the controller's, so totals
agree with *sacct*.

## Who reads it

A user reads their own runs, and the group in *site\_readers* reads all runs.
Only root and the account *headroom* can write. The file system enforces this:
each user's runs are in *users/NAME*, which belongs to the account and has an
ACL for that user and the group.

- The packages make the account. Without it the hooks and root's *import --site*
  store nothing, and *doctor* says so.
- The file system needs POSIX or NFSv4 ACLs. Without them only root and the
  account can read, and *import --site* says so.
- The folder must be root's or the account's, and writable by nobody else.
- Where a file server squashes root, the folder must be the account's. Root then
  reads and writes as the account. This is tested on Linux's NFS 3 and 4.2 with
  *sec=sys*, and not with Kerberos.
- After a change to *site\_readers* or *site\_sharing*, run
  *headroom import --site FOLDER* with no file. The timer does so too.

A job with fewer than 10 completed runs of its name in your own history also
learns from your latest 64 site runs of its kind, and 64 of its scheduler's job
name. If those are still too few, it also learns from your latest 64 runs of
other kinds. It searches only your newest 16,384 runs.

## Learning from other users

With *site\_sharing = yes*, a job that still has fewer than 10 runs to go by
also learns from other users' runs. They must be of the same kind, and have
asked for the same memory, CPUs, nodes and GPUs. The forecast says so, and
*predict --json* has the count in *shared\_runs*.

Each import writes the latest 32 such runs to *users/.anonymous*, which anyone
can read. A run there has its outcome, its figures rounded up by at most 3%, its
week, and a 32-bit hash of its kind and request. It has no user, name or id.
Someone who guesses a kind and its exact request can tell that somebody ran it.

## Adding and removing runs

```
headroom import --site /shared/headroom accounting.log
headroom forget --site /shared/headroom --user ann
headroom forget --site /shared/headroom --until 2024-01
```

Both need root or the account. *import* adds no job that is there already, so
logs may overlap. A log of several clusters must name them. A later import
brings forgotten jobs back. Each user keeps 1,048,576 runs, and reports say when
that limit has been reached.

*slurm/import-accounting* under *PREFIX/share/headroom* feeds *import* from
*sacct*, and *headroom-import.timer* runs it each hour. It goes back to a day
before its last success, so an outage of any length leaves no gap.

# THE TRACE FORMAT

A trace has one JSON object a job, one a line, plain or gzip. Units are bytes,
seconds and cores, and dates are seconds since 1970. *export*, *show --json* and
*run --json* write it, and *import* and *replay* read it. Unknown keys and
resources are ignored.

```
{"id":"a1","name":"sort","start":1700000000,"runtime":9.5,"status":"completed","t":[1,9],"memory":[4096,8192]}
```

Only the first four keys are required. The others may be missing or null.

*id*, *start*, *runtime*, *status*
	The status is *completed*, *failed*, *oom*, *timeout*, *cancelled*,
	*running* or *lost*.

*user*, *account*, *name*, *queue*, *submit*
	Who ran what, and when it was submitted.

*attributes*
	An object of texts and numbers, for facts that have no key of their own.

*node*, *host*
	The node's type and its name.

*command*, *arguments*, *folder*
	The command without secrets, its arguments as shapes, the working folder.

*label*, *scheduler\_job*
	The scheduler's name and id for the job.

*cpus*, *input\_bytes*, *requested\_memory*, *requested\_walltime*
	What was known before the start.

*nodes*, *tasks*, *cpus\_per\_task*, *gpus*
	Counts for the whole job, like *cpus*. Memory is always that of one node,
	the fullest.

*cluster*, *job\_id*, *try*, *qos*
	The batch system's cluster and number for the job; a requeued job's starts,
	counted from 0.

*owner\_memory*, *owner\_walltime*
	What the owner asked for, where headroom changed the request.

*memory\_request*, *time\_request*, *cpu\_request*
	The requests given to *run*.

*memory\_ceiling*, *time\_ceiling*, *cpu\_ceiling*
	The ceilings that applied.

*mode*, *placement*
	How the job was measured.

*exit\_code*, *exit\_signal*
	The code is 128 plus the signal for a job that a signal ended.

*peak\_memory*, *peak\_is\_estimate*
	The highest need, and whether it fell between samples.

*cache\_peak*, *kernel\_peak*
	The highest cache, and the highest need and cache together.

*reused\_cache*, *reuse\_is\_measured*
	The cache that the job reused; without the flag, the most that it can have
	been.

*stalled*
	True if the job was slowed for want of cache.

*cpu\_seconds*, *read\_bytes*, *written\_bytes*
	Totals.

*stopped\_seconds*, *held\_seconds*
	Time that *runtime* leaves out.

*t*, *memory*, *cpu*, *read*
	The curve, as lists of one length: time since *start*, need, cores, bytes
	read so far.

*series*
	Further resources, such as *processes*: each has *resource*, *device*, and
	the lists *t* and *use* (the highest since the point before).

*resources*
	For each further resource by name: *request*, *ceiling*, and while the job
	runs *grant*, *p10*, *p50*, *p90*, *risk*, *risk\_at*.

*part*, *part\_count*
	Of one node's part: its index from 0, and the number of nodes.

*missing\_nodes*, *parts*
	Of a merged run; *parts* has *host*, *status* and the use of each resource
	for up to 32 nodes, from the fullest to the emptiest.

*outputs*
	Fingerprints of the files that the run wrote.

*script\_hash*, *script\_shape*, *unvaried*
	The hashes of a submitted script, and the fingerprints of numbers that are
	not kept.

*left\_work*
	True if the job left work running that was not measured; forecasts do not
	learn from such a run.

*memory\_error*
	True if the status is *oom* because the job's runtime said so.

*counter*, *counter\_\**
	Hashes and numbers that describe the job's printed counter.

*output*
	Read by *replay* only, and never stored: what the job printed, as
	*[t, text]* pieces in order.

*events*
	Each has *t*, *kind*, *reason*, and may have *resource*, *from*, *to*,
	*chance*, *need*, *similar\_runs*.

*outlooks*
	Earlier forecasts: *t*, *grant*, *peak\_p50*, *peak\_p90*, *runtime\_p50*,
	*runtime\_p90*.

*neighbours*
	The ids of up to 5 runs that this one was matched with.

*progress*
	Of a running job: *updated*, *need*, *paused*, its grants, its forecast,
	*memory\_risk*, *time\_risk*, and the *count* and *total* that it prints.

Fractions are kept to thousandths, and outside the curve to millionths below 10.
The peaks of outlooks keep 12 binary digits. Bytes that are not UTF-8 become
*?*.

## Limits

A trace is refused at a line of over 16 MiB or 100,000 objects and lists, a
number outside 0 to 2^60, and a run with over 32 series or 64 attributes.

A stored curve is thinned to 128 samples, and down to 32 where the run would
take over 2 KiB. The peak, the steps, the end and the CPU time stay. A series is
thinned to 32 points, and down to 2, and its peak stays. A stored text is cut at
4,096 bytes. A run keeps 200 events and 64 outlooks.

# IMPORTING LOGS

*headroom import* tells the format from the content, plain or gzip, and *-* is
stdin.

```
fields=JobID,JobIDRaw,Cluster,JobName,User,Account,QOS,Partition,State
fields=$fields,ExitCode,Submit,Start,Elapsed,Timelimit,NCPUS,NNodes,NTasks
fields=$fields,ReqMem,AllocTRES,MaxRSS,AveRSS,TotalCPU,TRESUsageInTot
sacct --parsable2 --duplicates --starttime now-90days \\
    --format $fields,WorkDir,Comment,AdminComment | headroom import -
```

A second import of the same jobs adds nothing, so an import that was interrupted
can be run again. A row that cannot be used is counted by its cause, and the
rest of the file is read. The exit status is 1 if a file was refused, if all its
rows were skipped, or if a trace had a bad line. Runs that were read before an
error are kept.

## Formats

*sacct*, parsable or fixed width
	It needs *JobID* or *JobIDRaw*; *Elapsed*, *ElapsedRaw*, or *Start* and
	*End*. The job's name is *JobName*.

*sacct --json*
	It needs *job\_id* and *time*. The job's name is *name*.

PBS and Torque accounting log
	It needs records of type *E* or *R*. The job's name is *jobname*.

Grid Engine's *accounting* file, with colons or as JSON lines, or *qacct -j*
	It needs the first 43 fields. The job's name is *job\_name*.

LSF's *lsb.acct*
	It needs *JOB\_FINISH* records. The job's name is *jobName*, or else comes
	from the command.

*condor\_history* with *-long*, *-json*, *-jsonl* or *-af:th*
	It needs *ClusterId*; *JobStatus*; *RemoteWallClockTime* or
	*JobCurrentStartDate*. The job's name is *JobBatchName*, else *Cmd*.

Standard Workload Format (SWF)
	It needs 18 numbers a job. The job's name is the executable's number.

Nextflow trace, raw or human-readable
	It needs *name* or *process*; *status* or *exit*; *realtime* or *duration*.
	The job's name is the process, without its tag.

Snakemake benchmark, as a table or JSON lines
	It needs *s* or *h:m:s*, and one more of its columns. The job's name is
	*rule\_name*, else the file's name.

headroom's trace
	It needs *id*, *start*, *runtime*, *status*. The job's name is *name*.

A table that lacks a needed column is refused, with the column's name and the
command that exports it. The readers of LSF, HTCondor, sacct's JSON and Grid
Engine's JSON lines are tested on files written to their formats, not on those
systems' own output. The two JSON formats were checked against the source of
Slurm and of Open Cluster Scheduler.

## What a run gets

CPUs, tasks and GPUs are the whole job's. Memory, requested and used, is that of
the fullest node, and *peak\_is\_estimate* is set where the log only bounds it.
The peaks of these programs may include page cache, which headroom's own do not.
A run with no user is yours. A run with no date is taken to have ended when the
file was written.

*job\_id*
	From sacct *JobIDRaw*, or else *JobID*. It looks like *31.head* from PBS,
	*42.7* from Grid Engine, *52[7]* from LSF and *61.0* from HTCondor.

*nodes*
	From sacct *NNodes*, the TRES or *NodeList*; from PBS *exec\_host*; from LSF
	*execHosts*; from HTCondor *MaxHosts*.

*tasks*, *cpus\_per\_task*
	From sacct the *NTasks* of a step that has all the CPUs; from PBS
	*mpiprocs*.

*gpus*
	From sacct *gres/gpu* or *AllocGRES*; from PBS *ngpus*, or *gpus* in
	*nodes*; from Grid Engine *gpu* and the like in *-l*; from LSF
	*ngpus\_physical*; from HTCondor *RequestGPUs*.

*account*
	From sacct and PBS the account; from Grid Engine *-A*, or else the project;
	from LSF *projectName*; from HTCondor *AcctGroup*.

*qos*
	From sacct and PBS the QOS; from LSF *sla*.

*cluster*
	From sacct *Cluster*; from HTCondor the schedd. If a log names no cluster,
	import each cluster's with *--cluster*.

*try*
	Each attempt of a requeued job is a run. Its number is *Restarts* from
	sacct, *run\_count* from PBS and *NumJobStarts* from HTCondor. Otherwise
	attempts are counted within one file, so it is too low if earlier ones are
	not in it.

A job that a workflow tool submitted is named by its rule or process. So these
are all *align*: *snakejob.align.12.sh*, *smk-align-sample=a*, *nf-align\_(s1)*,
*cromwell\_0a1b2c3d\_align*, and a UUID with *rule\_align\_wildcards\_s1* in
*Comment* or *SubmitLine*.

A figure that the rest of a batch system's row contradicts is replaced or left
out. The job is kept, and what was left out is counted.

- A CPU time over 1.25 times the CPUs times the run time gives way to *UserCPU*
  plus *SystemCPU*, to the sum of the steps, or to none.
- An *Elapsed* that is over an hour longer than *End* less *Start* gives way to
  that difference.
- A *ReqMem* that holds Slurm's flag for a request by the CPU, as in
  *2147486648Mn*, is read without the flag, for each CPU.
- A *ReqMem* for one node that is over twice the memory in the job's TRES gives
  way to that memory.
- A submit time after the start, and a peak or a request over 128 TiB, are left
  out.

## sacct

- Steps must follow their job, as *sacct* prints them. *sacct -X* prints no
  steps, and so no memory. A job with an unreadable step is kept without a peak.
- The peak is that of the largest step. On one node that is *NTasks* times
  *AveRSS* (times *MaxRSS* without it). On several it is the lesser of that and
  a node's share of the tasks times *MaxRSS*.
- *ReqMem* may be for each CPU (*2000Mc*), for each node (*100Gn*) or for the
  job. Where *AllocTRES* has more, as after *--mem=0*, that is the request.
- *gres/gpumem* and *gres/gpuutil* in *TRESUsageInTot*, *TRESUsageInAve* or
  *TRESUsageInMax* give GPU memory and use. Each is one figure for a step, taken
  to hold throughout it.
- Without *State*, a job that reached its time limit is *timeout*, and any other
  goes by *ExitCode*, or else counts as completed. Without *End* too, a running
  job cannot be told from one that has ended.
- A failed job with a step that ran out of memory is *oom*. *NODE\_FAIL* is
  *lost*; *PREEMPTED* and *REQUEUED* are *cancelled*.
- Bars in free text, such as *JobName*, *Comment*, *WorkDir* and *SubmitLine*,
  are understood, up to 64 in a row.
- *AdminComment* has what the user asked for if the job was booked. Without it,
  the booking is taken for the request.
- Fixed width cuts long names and ids short, so prefer *--parsable2*.
- An id has the cluster, the job's number and the day of *Submit*, else of
  *Start* or *End*. Export the same columns each time.

## PBS

- The log has totals, so a node's memory is the largest host's share, by CPUs.
  That is too low for an uneven job.
- Where a job asked for *vmem* or *pvmem* and not for *mem* or *pmem*, its
  request and peak are of virtual memory.
- *Exit\_status* -29 and -28 are *timeout*, and -27 and -26 are *oom*. In
  Torque's logs -11 and -12 are *timeout*, and -10 is *oom*. So is any killed
  job that had reached its time or its memory. Otherwise 271 is *cancelled*.

## Grid Engine

- The log does not list a job's hosts, so each job is read as if on one node:
  its request is that of a slot times *slots*.
- The request is *h\_vmem*, else *m\_mem\_free*, *mem\_free* or the like. The
  peak is *maxvmem*, or Univa's *maxrss* where virtual memory was not limited.
- A job that was killed at a limit is *timeout* or *oom*, by which it had come
  near. One that was killed otherwise is *cancelled*.
- Where a parallel job's tasks have records of their own, they are skipped and
  the job has no peak or CPU time.

## LSF

- *maxRMem* is divided among hosts as their *hostRusage* entries are, or else by
  slots.
- A bare *rusage[mem]* is in the *LSF\_UNIT\_FOR\_LIMITS* of
  *$LSF\_ENVDIR/lsf.conf*, and for each task or each host as *lsb.params* says.
  Without those files it is read as MiB for each task, so import on the cluster
  or set *LSF\_ENVDIR*. The log does not have *-M*.
- *exitInfo* gives the status: *TERM\_RUNLIMIT* is *timeout*, *TERM\_MEMLIMIT*
  is *oom*, and so on.

## HTCondor

A job has one record, which describes its last attempt. A removed job that had
been held for memory (code 34) is *oom*, and for time (46, 47) *timeout*.
*GPUsMemoryUsage* and *GPUsAverageUsage* give GPU memory and use.

## SWF

*UnixStartTime* in the header dates the jobs, and *MaxProcs* over *MaxNodes*
gives the processors of a node. The group is the account. A failed or cancelled
job that had reached its time is *timeout*. Records of partial executions are
skipped.

## Nextflow

A failed task is *timeout* if it ran for 95% of its *time*, and else *oom* if it
exited with 137. A *CACHED* task is the completed task with the same hash and
date. A negative time or size is left out. *cpu\_model* is the node type,
*native\_id* the *job\_id*, and *attempt* gives *try*.

## Snakemake

Each row is a completed run, with *max\_rss* as its peak. *--benchmark-extended*
adds the rule, its threads, its resources and the size of its input. Without it,
files of one rule are often named after the sample, so name the rule:

```
headroom import --name bwa_map benchmarks/bwa_map/*.tsv
```

## What a table may look like

Cells may be separated by bars, tabs, commas, semicolons or spaces, and quoted
as in CSV. Columns may come in any order and letter case, and unknown ones are
ignored. CRLF, a byte order mark, blank rows, a title, repeated headers and the
NUL bytes that a crash leaves are all accepted.

A date is like *2024-03-01T10:00:00*, or has a space for the T, and is in *TZ*
unless it names a zone. It may also be seconds, milliseconds or microseconds
since 1970. A number may have a decimal comma, as in *29,30*.

These are skipped or refused, with the cause: a line break inside a cell, no
header (as after *--noheader*), UTF-16, compression other than gzip, and values
with two readings such as *01/03/2024* and *1,234*.

## Limits

Files are streamed, so their size has no limit. A line may have 16 MiB, one job
of sacct's JSON 64 MiB, a header 16 KiB, and a row 512 cells. The header or the
first record must come within 1,000 lines. Up to a million runs of a file are
written to the history before it drops those that do not fit. Secrets in a
trace's *command* are masked.

# SEE ALSO

*headroom*(1), *headroom-report*(1), *headroom-replay*(1), *headroom-policy*(5),
*headroom-recognition*(7)
