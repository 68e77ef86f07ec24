headroom-predict(1)

# NAME

headroom-predict - forecasts before a job runs, and how job scripts are read

# SYNOPSIS

```
headroom predict [OPTION]... -- COMMAND [ARG]...
headroom predict [OPTION]... SCRIPT
headroom predict [OPTION]... --name NAME
```

# DESCRIPTION

*predict* does not run the job. It recognises the job as *run* would, and
answers from your history and the site's.

```
$ headroom predict --syntax slurm --cpus 2,4,8,16 --time 90m --name align --input-size 4G
align on 4.0 GiB of input: 6 similar runs

CPUS        TIME  10-90%      MEMORY  10-90%       CORE-HOURS  IN TIME  REQUEST
  2   2 h 04 min  1.9-2.2 h  4.0 GiB  3.9-4.2 GiB        4.12       1%  --mem=5G --time=2:40:00 --cpus-per-task=2
  4   1 h 15 min  68-83 min  4.6 GiB  4.4-4.9 GiB        5.00      96%  --mem=6G --time=1:40:00 --cpus-per-task=4
  8       51 min  47-55 min  5.5 GiB  5.2-5.8 GiB        6.80      99%  --mem=7G --time=1:10:00 --cpus-per-task=8
 16*      39 min  27-57 min  6.5 GiB  5.5-7.8 GiB        10.4      97%  --mem=9G --time=1:10:00 --cpus-per-task=16

* extrapolated to a CPU count that no similar run had
More than 8 CPUs stops paying: doubling them would save less than a quarter of the time.
Verdict: likely to fit
Request: --mem=7G --time=1:10:00 --cpus-per-task=8
```

TIME, MEMORY
	The median of the run time and of the peak need. The range beside each holds
	eight times in ten.

CORE-HOURS
	The CPUs times the median run time.

IN TIME, IN MEMORY
	The chance of staying within *--time* and *--memory*, or within what a
	script asks for.

*\**
	No similar run had such an input size, CPU count, count of nodes or node
	type. The range is wider for it.

stops paying
	The last CPU count before one where doubling would save less than a quarter
	of the time.

idle
	A script asks for at least twice the CPUs that similar runs kept busy. The
	request is then for fewer, with more time if they were busy in bursts.

Request
	What would cover nine in ten similar runs, with a margin, rounded up. Of
	several allocations it is for the one where CPUs stop paying, or else the
	quickest, passing over any that is likely to die.

# OPTIONS

*--nodes N,...*
	The counts of nodes to compare.

*--cpus N,...*
	The CPU counts to compare, each for the whole job. The default is the
	script's, else the enclosing batch job's, else all that this process may
	use.

*--node TYPE,...*
	The node types to compare, as *--explain* shows them. Speeds are learnt from
	your latest 4,000 runs of any program.

*--time*, *--memory*
	Limits to judge the job by. They do not change the forecast.

*--name*, *--input*, *--param*
	As for *run*.

*--input-size SIZE*
	For an input that does not exist yet.

*--syntax SYSTEM*
	*slurm*, *pbs*, *lsf*, *sge*, *htcondor*, *nextflow*, *snakemake* or
	*headroom*. The default is the script's or the enclosing job's, else Slurm's
	on a machine with a *slurm.conf*, else *run*'s.

*--explain*
	Says which parameters matter, and lists up to 12 runs behind the forecast,
	with their weights.

*--json*
	See JSON below.

The exit status is 0 whatever the verdict, 1 for a script or history that cannot
be read, and 2 for a usage error. To keep a doomed job from starting, use
*headroom run --skip-doomed*.

Snakemake's *mem\_mb* is in millions of bytes. Grid Engine's *h\_vmem* is for
each slot and is based on the need, since history does not keep address space:
prefer the figure in the closing line of a run there.

# SEVERAL NODES

```
headroom predict --nodes 1,2,4,8 job.sh
```

CPUS is the whole job's, and MEMORY is that of the fullest node, which is what
*--mem* limits. Each node has the tasks and CPUs that the script gives it.
Without a script they are those of the latest similar run, which also sets the
default if it had several nodes. A script that leaves its nodes open is taken to
be spread like that run. With *--cpus*, each total is spread over each count of
nodes.

Time follows the CPUs, and memory is fitted to the nodes, the tasks on each and
the CPUs on each. Until runs show how memory changes with the nodes, the range
takes in both a job that shares it out and one that holds it all on every node.

The request starts with *--nodes* and *--ntasks* for Slurm, and changes the
first count of *select=* or *nodes=* for PBS.

# WHEN IT KNOWS TOO LITTLE

This is what *predict* gives in each case.

No run of that name, or only runs that failed or were cancelled
	No forecast and no request. If history has other jobs, one line gives the
	rough range that they suggest. If the name looks like that of a file which is
	not there, it says that the file is missing.

Only runs that were killed or are still running
	A forecast, marked as a guess above a lower bound.

A p90 more than four times the p10
	A forecast, with a note that history does not predict it well.

An untried CPU count, and no CPU time from a run on several CPUs
	A wide range, and no word on where CPUs stop paying.

# VERDICTS

*run* gives the same verdict at its start.

*doomed*
	The chance of passing the memory or the time limit is 80% or more.

*wasteful*
	There are at least 3 similar runs, and a request is over 3 times the p90 and
	over 256 MiB or 10 minutes above it. *predict* also says it of a script that
	would leave half of its CPUs idle.

*fits*
	Neither. The text says "may not fit" when a chance is above 20%.

*unknown*
	There are no similar runs.

# JOB SCRIPTS

```
headroom predict job.sh
headroom predict -- sbatch --mem=16G job.sh
```

Job scripts of Slurm, PBS, LSF, Grid Engine and HTCondor are read as their
submit commands read them.

The request keeps to the script's way of asking, so that it can replace or
follow the script's lines: memory for each CPU or GPU, CPUs for each task, and a
*select=* or *nodes=* line with its other parts. On a machine with a
*slurm.conf*, *predict* asks *scontrol* for the partition's *MaxTime* and the
QOS's *MaxWall*, and gives up on an answer after 5 s. *--time* stops there, and
a line says so.

The forecast rests on the first of these that history has:

. Whole jobs under the job's name, which is the script's file name by default.
  The job is described as *submit* describes it, with the script's arguments, so
  both give one forecast.
. Runs of the script itself under *headroom run*.
. Runs of the script's commands, with or without a *headroom run* prefix on
  their line.
. Commands that ran under *headroom run* inside earlier jobs of that name.

In the last two cases, run times add up and the peak is the greatest. Commands
that history does not know are left out, a loop counts once, and variables are
not expanded, so the figures can be too low.

# JSON

*--json* prints a list with one object for each allocation, by node type and
then by rising counts of nodes and CPUs. Figures are bytes, seconds and cores,
and *null* when not known.

*cpus*, *nodes*, *tasks*, *cpus\_per\_task*, *node*
	The allocation: counts for the whole job, and the node type

*idle\_cpus*
	As in the table

*gpu\_memory\_p50* and the like
	The range of each further resource that similar runs used

*similar\_runs*, *completed\_runs*
	How many runs of that name the forecast rests on (at most 96), and how many
	of them completed

*shared\_runs*
	How many of them are other users'

*peak\_p10*, *peak\_p50*, *peak\_p90*
	The peak need

*cache\_room*
	What the request adds to that for file cache

*runtime\_p10*, *runtime\_p50*, *runtime\_p90*
	The run time

*cores\_p10*, *cores\_p50*, *cores\_p90*
	The mean number of busy CPUs

*core\_hours*, *chance\_within\_time*, *chance\_within\_memory*, *last\_paying*
	As in the table

*extrapolated*
	A list of any of *input*, *cpus*, *nodes*, *node* and *parameter*

*verdict*, *reason*, *request*
	The verdict, its reason, and the request to paste

*site\_time\_limit*
	The *MaxTime* or *MaxWall* that the request's time stops at

*effects*
	With *--explain*: *resource*, *parameter*, *exponent* (near the job; null
	for a category), and *factor* (the most that another value seen changes the
	use by)

*runs*
	With *--explain*: *id*, *name*, *weight*, *status*, *input\_bytes*, *cpus*,
	*node*, *runtime*, *peak\_memory*

# LIMITS

*predict* refuses more than 32 values for each of *--cpus*, *--nodes* and
*--node*, a script of over 16 MiB, and directives of over 65,536 words. For
HTCondor it refuses more than 4,096 statements before *queue*.

Of a script's commands it reads the first 256 lines, and uses the first 32 that
the history knows. It reads the first 16 KiB of each command.

# HOW SCRIPTS ARE READ

```
headroom predict job.sh
headroom predict -- sbatch --mem=16G job.sh
headroom predict -- bsub -n 8 < job.sh
headroom predict -- condor_submit job.sub -append request_cpus=4
```

*predict* reads a job as its submit command would, and first says what it asks
for:

```
job.sh asks for 8 CPUs, 16.0 GiB and 2 h, with 2 GPUs, on each of 4 nodes (32 tasks of 1 CPU)
```

A file alone
	The system is the one whose directive comes first. A submit file of HTCondor
	is known by its *queue* statement.

*qsub*
	Grid Engine's if the script has *#$* lines. Without any directive, also if
	*SGE\_ROOT* is set or the options are Grid Engine's. Else PBS's.

No script
	It is read from stdin. *--wrap*, *qsub -b y*, *qsub --* and *bsub COMMAND*
	give a command in its place.

An unknown option, or a resource that is not understood
	It is named on stderr with its line, and the forecast leaves it out.

A directive that the scheduler ignores, being late or indented
	It is named.

A bad value, an open quote, or options that the command refuses together
	An error with its line, and status 1. So is a stray word, except in PBS and
	LSF, where it is named.

Options for mail, files, disk, priority and the choice of nodes
	They bear on no forecast, and are passed over.

Files with CRLF or a BOM are read like any other, though sbatch refuses them. A
script is not looked for in *PATH*. Defaults and limits that the site's server
applies are not known.

## What is read

Of the places listed after "From", a later one overrules an earlier one.

Slurm
	- From: *#SBATCH* up to the first command; *#PBS* or *#BSUB*; *SBATCH\_\**;
	  options
	- CPUs, tasks and nodes: *-N*, *-w*, *-n*, *-c*, *--ntasks-per-\**,
	  *--cpus-per-gpu*, *--mincpus*, *-B* and its parts, *--tres-per-task*,
	  *-O*, *--exclusive*
	- Memory: *--mem*, *--mem-per-cpu*, *--mem-per-gpu*
	- Time: *-t*
	- GPUs: *--gres*, *-G*, *--gpus-per-\**, *--tres-per-task*

PBS, Torque
	- From: *#PBS* (or *-C*, *PBS\_DPREFIX*) up to the first command; options
	- CPUs, tasks and nodes: *select*, *nodes*, *ppn*, *ncpus*, *mpiprocs*,
	  *procs*, *place*
	- Memory: *mem*, *pmem*, else *vmem*, *pvmem*
	- Time: *walltime*
	- GPUs: *ngpus*, *gpus*

LSF
	- From: *LSB\_DEFAULTQUEUE*, *LSB\_DEFAULTPROJECT*; *#BSUB* anywhere;
	  options
	- CPUs, tasks and nodes: *-n*, *-nnodes*, *span[]*, *affinity[core()]*, *-x*
	- Memory: the larger of *-M* and *rusage[mem]*
	- Time: *-W*
	- GPUs: *-gpu*, *rusage[ngpus\_physical]*

Grid Engine
	- From: *sge\_request* of the site, home and folder; *#$* (or *-C*)
	  anywhere; options, with *-@* and *-clear*
	- CPUs, tasks and nodes: *-pe*, *exclusive*
	- Memory: the first of *h\_rss*, *m\_mem\_free*, *h\_vmem*, *h\_data*,
	  *s\_rss*, *s\_vmem*, *mem*, *mem\_free*, *virtual\_free*, for each slot
	- Time: the less of *h\_rt* and *s\_rt*
	- GPUs: *gpu*, *gpus*, *ngpus*, *gpu\_card*

HTCondor
	- From: *NAME=VALUE*; the file up to its first *queue*; *-append*
	- CPUs, tasks and nodes: *request\_cpus*, *machine\_count*
	- Memory: *request\_memory*
	- Time: *allowed\_execute\_duration*, *allowed\_job\_duration*,
	  *+MaxRuntime*, *+RequestRuntime*
	- GPUs: *request\_gpus*

The job's name, queue, account and QOS are read too. A range counts as its
least. Where the scheduler is free to spread a job, its count of nodes is
unknown and its memory is taken to be all on one.

## What is assumed

Slurm
	Options up to 26.05, with their abbreviations. *-N2 -n6* is taken for three
	tasks a node, though Slurm may put five on one. *--exclusive* leaves the
	count of CPUs unknown, and *--mem=0* the memory. Of a heterogeneous job, the
	first component is forecast.

PBS
	A chunk counts as a node, unless *place=pack*. Memory is the largest
	chunk's. *mem* outside a chunk is shared among the nodes.

LSF
	Units come from *LSF\_UNIT\_FOR\_LIMITS* in *$LSF\_ENVDIR/lsf.conf*, and
	*RESOURCE\_RESERVE\_PER\_TASK* from *lsb.params*. Without those files a note
	says what is assumed: KB for *-M*, and MB for each task for *rusage*. Of a
	repeated *-J*, *-M*, *-n* or *-W* the first counts.

Grid Engine
	A parallel environment is on one node if its name starts with *smp*,
	*thread*, *omp*, *openmp*, *shared*, *shm*, *serial* or *local*. Soft
	requests and the site's own resources are named.

HTCondor
	Macros, *$ENV()* and products of numbers are worked out. Other expressions,
	*if* and *include* are named. The job's name is its *batch\_name*, or else
	its executable's.

## Scripts in JSON

With *--json*, each object has a key *script*. What the job does not say is
null.

*scheduler*, *name*, *queue*, *account*, *qos*
	text

*nodes*, *tasks*, *cpus\_per\_task*, *cpus*, *gpus*
	counts; *tasks*, *cpus* and *gpus* are the whole job's

*requested\_memory*, *requested\_walltime*
	bytes for one node, and seconds

*exclusive*
	whether it asks for whole nodes

*notes*
	the first 16 of the lines on stderr

# SEE ALSO

*headroom*(1), *headroom-submit*(1)
