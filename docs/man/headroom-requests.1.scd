headroom-requests(1)

# NAME

headroom-requests - sizing the tasks of Snakemake, Nextflow, make and GNU parallel

# SYNOPSIS

```
headroom requests --name NAME [OPTION]...
headroom requests --nextflow [--name PATTERN]
```

# DESCRIPTION

```
headroom requests --name align --input reads.fq --memory 8G --time 2h
```

*requests* prints the memory and time to try in turn for a workflow's task. The
recipes below use it, and measure the tasks.

Each recipe puts *headroom run* around every task, so that each kind of task
gets its own history and tasks that run side by side share the machine's memory.
The files are in *contrib/*, and are installed under *PREFIX/share/headroom/*.
*headroom* must be in *PATH*. They pass *--quiet*; drop that to see warnings and
advice, or read them later with *headroom history* and *headroom report*. A task
keeps its own shell and that shell's options, and what it starts in the
background goes on.

*snakemake/headroom.smk*
	This is tested with Snakemake 7.21, on one machine and through Slurm, by
	*tests/run-heavy*. Snakemake 9.25 passes *tests/workflows/heavy\_snakemake.py*
	too, on one machine, where scripts stand in for Slurm's commands.

*make/headroom.mk*
	This is tested with GNU make 4.3.

*parallel/sh*
	This is tested with GNU parallel 20221122.

*nextflow/headroom.config*
	*This has not been run under Nextflow.* The recipe and the config of
	requests were checked line by line against the source of Nextflow 26.08, and
	the tests use a stand-in for its task wrapper.

# SNAKEMAKE

Put this line anywhere in the Snakefile. It needs *headroom\_snakemake.py*
beside it.

```
include: "/usr/local/share/headroom/snakemake/headroom.smk"
```

Each *shell:*, *script:*, *wrapper:* and *notebook:* task is recorded once,
under its rule's name, with the sizes of its inputs and its threads. In a *run:*
rule, each call of *shell()* is recorded. A command that has its own
*headroom run* is left to that.

From a rule's fourth task on, headroom supplies *mem\_mb* and *runtime*, as
*submit* would choose them. For a rule with
*mem\_mb=lambda wildcards, attempt: 4000 \* attempt* and *retries: 1*, whose
tasks use 700 MiB:

. The first attempt gets headroom's figure, about 850.
. The second gets 4000, which is the rule's own figure for its attempt 1.
. The third gets 8000, which is the rule's own for its attempt 2.

headroom adds a retry for each of its own tries, so the workflow needs no
*--retries*. Snakemake does not say why a task failed, so *a task that fails for
its own reasons is also run once more for each of those tries.* A resource that
the rule does not set is supplied too, and is unset again in the end. A cluster
job gets 300 MB and 2 minutes more, for Snakemake's own processes. Nothing
passes a limit given with *--resources*. The log shows the rule's own figures as
*owner\_mem\_mb* and *owner\_runtime*.

These rules are recorded, but keep their own resources:

with the resource *headroom=0*
	It opts out. *--default-resources headroom=0* does so for all.

*run:*, or with the resource *mpi*
	Only a part of it is measured.

in a group or a pipe
	It is not retried alone.

with a *params* function that reads *resources*
	Snakemake would redo finished work whenever the figure changed.

The Slurm plugin gives all tasks of an array one request, so with
*--slurm-array-jobs* each gets that of the largest. The log still shows each
task's own figure.

A rule with *mem\_mb\_per\_cpu* keeps its memory. With *--immediate-submit*,
nothing can be retried, so nothing is changed. With a cluster command and no
status command, Snakemake would wait for ever for a job that the scheduler
killed whole. So *runtime* is left alone then, and so is *mem\_mb* unless the
command is *sbatch*. Where Slurm has *OOMKillStep*, give a status command.

The recipe relies on Snakemake's internals. If asking headroom fails, the rule
keeps its own resources and one line says so.

# NEXTFLOW

```
nextflow run -c /usr/local/share/headroom/nextflow/headroom.config main.nf     # or: headroom import trace.txt
headroom requests --nextflow > requests.config
nextflow run -c /usr/local/share/headroom/nextflow/headroom.config -c requests.config main.nf
```

Each task is recorded once, with or without tracing, under its process's name.
*headroom.config* sets *BASH\_ENV* to *nextflow/task.bash*, which starts the
task's bash again under headroom, and then restores the *BASH\_ENV* of the node
or the image. An *env.BASH\_ENV* in the pipeline's own config is replaced. Set
*HEADROOM\_RECIPES*, to a path without spaces, if the recipes are not in
*/usr/local/share/headroom*. A script in another language runs without headroom.
So does a task in a container, unless that has headroom, *task.bash* and a mount
for the history. For those, import the trace in place of using the recipe, with
*memory* and *time* among its fields.

*headroom requests --nextflow* writes a block for each process that gains by
one, and a comment with the reason for every process. *--name PATTERN* selects
processes.

```
withName: 'RNA:ALIGN' {
    memory = { task.attempt == 1 ? 2300.MB : 12288.MB * (task.attempt - 1) }
    time = { task.attempt == 1 ? 26.m : 480.m * (task.attempt - 1) }
    errorStrategy = { task.attempt <= 1 || (task.attempt <= 3 && task.exitStatus in ((130..145) + 104)) ? 'retry' : 'finish' }
    maxRetries = 3
}
```

After headroom's tries comes the largest request that the process has on record,
and for a task that is killed again, twice and three times that. With no request
on record, memory falls back to four times what was enough, and no time is set.
Each of headroom's time limits has 2 minutes more, because Nextflow ends a task
at a signal that Slurm sends up to 90 s before the limit. A script that uses
*task.memory* changes with it, so write the config between runs, not before a
*-resume*.

A block replaces the process's own *memory*, *time* and *errorStrategy*. So
these processes get none:

with a failed task in history
	Its own *errorStrategy* may matter.

whose first attempts asked for different amounts
	A closure works out its request, as from the size of the input.

named *SORT*, where history also has *RNA:SORT*
	Nextflow would apply *withName: 'SORT'* to both.

History cannot show everything. Remove the block of a process whose errors are
to be ignored, whose closure has not yet given two amounts, or that has no
workflow in its name and is also included under an alias.

# ANOTHER TOOL

*headroom requests* gives the tries for one task, in bytes and seconds. Run the
task under *headroom run* with the same *--name*, *--input* and *--param*. Try
each figure in turn, and then the task's own request. Where you changed the
request, pass the task's own to *run* as *--owner-memory* and *--owner-time*.

```
$ headroom requests --name align --input reads.fq --memory 8G --time 2h
{"memory":[905969664],"walltime":[],"memory_reason":"memory lowered from 8.0 GiB to 864 MiB: ...","walltime_reason":"..."}
```

# GNU MAKE

Put this on the Makefile's last line:

```
include /usr/local/share/headroom/make/headroom.mk
```

Each line of each recipe becomes a run. Exit statuses and the job server pass
through, so *make -j* works as before. *SHELL* is not changed. The file adds to
*.SHELLFLAGS*, so that your shell starts headroom, which starts it again with
your flags. A start-up file such as *BASH\_ENV* is therefore read twice. A line
that make would have run without a shell still gets none, but its *PWD* is
brought up to date, and headroom reports a missing command in make's place.

These lines run as before, without headroom:

- those of a target with *.SHELLFLAGS* of its own;
- those for a *SHELL* other than sh, bash, dash, ksh or zsh, or with options in
  *SHELL* other than *-e*, *-u* and *-o pipefail*;
- a *$(shell ...)* outside a rule.

# GNU PARALLEL

For a single command, use the prefix. *--wait* starts each task only when it
fits beside the others:

```
parallel headroom run --wait -- gzip {} ::: *.fastq
```

To cover whole pipelines, have parallel use the recipe as its shell:

```
PARALLEL_SHELL=/usr/local/share/headroom/parallel/sh parallel 'sort {} | uniq -c > {}.counts' ::: *.txt
```

Tasks run in the shell that started parallel, as they do without the recipe.

*headroom batch* runs such a list by itself, and packs it by forecast.

# SEE ALSO

*headroom*(1), *headroom-run*(1), *headroom-batch*(1)
