headroom-recognition(7)

# NAME

headroom-recognition - how a job is recognised, how its secrets are masked, and what is read from its output

# DESCRIPTION

headroom needs no flags to know that it has seen a job before. It reduces the
command line to a *name*, a *shape* of the arguments and an *input size*, and
notes the user, folder, CPU count, node type and the scheduler's job name. Runs
whose names are of one kind count as similar. The rest decides how much each of
them weighs.

*/opt/bin/bwa mem -t 8 ref.fa a\_1.fq.gz a\_2.fq.gz*
	- Name: *bwa mem*
	- Shape: *-t # \*.fa \*.fq.gz*

*srun -n 4 python3.11 -u tools/train.py --epochs=250*
	- Name: *train.py*
	- Shape: *--epochs=###*

*java -Xmx16g -jar picard.jar SortSam I=a.bam*
	- Name: *picard.jar SortSam*
	- Shape: *-Xmx##g I=\*.bam*

*bash -c 'cd w && bwa mem r.fa | samtools sort -o o.bam'*
	- Name: *bwa mem | samtools sort*
	- Shape: *\*.fa | -o \*.bam*

*--name NAME* replaces the name. Use it where every task looks alike, as with a
workflow tool's *bash .command.sh*, or where a word that varies is mistaken for
a subcommand.

# THE NAME

Wrappers and launchers
	Skipped, with their options: *env*, *time*, *nice*, *timeout*, *numactl*,
	*sudo*, *xargs*, *srun*, *mpirun*, *conda run*, *uv run*, *headroom run* and
	their like. The word after an unknown option is its value, unless it looks
	more like a program than what follows.

Other launchers
	Any program whose first operand is an executable's path, or an interpreter
	with a script. A plain word will do after a count, if the program's name or
	subcommand ends in *run*, *exec*, *launch* or *submit*, as with
	*aprun -n 4 lmp*.

Containers
	The command after the image names the job. With no command, the image does.

Front ends
	A script that is a program's first operand names the job, as with
	*torchrun*, *accelerate launch* and *R CMD BATCH*. Tools that take any file,
	such as *gzip* and *git*, are exempt.

Interpreters
	The script, module, jar or class names the job, for shells, Python, Perl,
	Ruby, Node, R, Julia, Lua, PHP and Java. Inline code is named by its
	language, and told apart by a hash that ignores digits.

Subcommand
	A first operand that is a plain word is part of the name, except for tools
	such as *grep* that have none. A file of that name makes it an argument. A
	folder does so only for a script, or as the last word, and never for a
	common verb such as *index*.

Shell lines
	The first three commands that do real work. *cd*, *echo*, *cat*, *sleep* and
	the like count only if there is nothing else. Comments, here-documents,
	assignments and a *case*'s patterns are skipped. *$(which orca)* is *orca*.

In the shape, a path keeps its extension and a number its count of digits. A run
of like files is one file.

*srun --new-option a b* can be read in two ways. headroom takes *a* for the
option's value unless *a* is a path, or *b* is a common subcommand or a data
file. *--new-option=a* is never in doubt.

# KINDS

Names that differ only by a number or a tag are one kind. Runs of the very name
weigh more, and the others widen the range.

*align\_S1*, *align\_S17\_L002*; *nf-ALIGN\_(liver)*; *fit-3fa85f64-...*
	Numbers, sample codes, hashes and an ending in brackets are tags.

*align\_liver*, *align\_lung*, *align\_skin*
	In a scheduler's job name, the first or last word is a tag once one user has
	given it three values with the same request.

*tmpab1\_xyzq.stats.py*
	Snakemake's temporary copy is *stats.py*.

*step1.py*, *step2.py*; *bowtie*, *bowtie2*
	Not one kind: in a command, a digit tells programs apart.

*job.sh*, *run.slurm*, *test*
	A generic name joins only one user's runs.

*cromwell\_0a1b2c3d\_Align*; a UUID with *--comment rule\_sort*
	A workflow tool's job goes by its rule or process, whether it is submitted,
	predicted or imported.

*wrap*, *STDIN*, *bash*, *interactive*
	A scheduler's default name joins no runs. Give the job a name, or put
	*headroom run* before its commands.

# A NEW JOB UNDER AN OLD NAME

Your earlier runs of a name do not count if they were of another job. *submit*,
*predict* and *run* then say so, and the request stays as you wrote it until the
new job has runs of its own:

```
headroom: memory left at 4.0 GiB: this is a new job: its script has changed since its earlier runs
```

The job is new in these cases:

- Its shell script runs other programs. Comments, directives, *echo* lines and
  file names may change.
- The script gives its programs other options or words, unless earlier runs
  already had three such forms, as when each names a sample.
- A number in a submitted script changes for the first time.
- It has a generic name, such as *job.sh*, and runs in another folder, unless
  the script is the same or earlier runs already came from three folders.
- Its input is over ten times the largest so far, unless earlier inputs differ
  by a factor of two, which shows how the job scales.
- The folders that it names hold over ten times as much as a run's did.

Accounting does not show a script, so an imported run is taken to have had the
script of the next run that was watched. An edit to a script in another
language, or to a file that a script calls, is not seen. *replay* applies these
rules only where its trace shows a change of script or folder, and not to a
larger input alone.

# RUNS FROM EARLIER VERSIONS

A stored run is recognised afresh from its command whenever it is read or
imported, so a better name loses no history. It keeps a name that *--name* or a
scheduler gave.

No file is looked at for this. A run keeps its old name if only the mode of a
file would show the right one, if its command was cut, or if its program was
masked, as *$(which orca)* once was.

# THE INPUT SIZE

The size is the sum of the regular files that the command names, each counted
once.

Arguments, *--option=FILE* and *KEY=FILE* count, and so do a redirected stdin
and *< FILE* in a shell line. In a shell line, *$VARIABLE*s from the
environment, patterns in a path's last part and paths after a *cd* are followed.

The program and its script do not count, nor do folders, *> FILE*, and what
follows *-o*, *--output*, *--log*, *of=* and the like. Nor does what an earlier
command of the line writes, or the target of *cp*, *tee* or *tar -c*.

A run notes which of the last twelve files that its command names it has
written. Those are left out of its input size, and out of that of later runs
that name them in the same place. So the *out.dat* of *tool in.dat out.dat* does
not count, although it is there from the last run. A job's only input still
counts if the job reads it and changes it in place.

headroom cannot see the files that a script opens for itself. *--input PATH*
says what counts, in place of all the above. It may be repeated and may name a
folder.

# PARAMETERS

Forecasts learn which of these matter, and *predict --explain* says which did.
*history* shows those that tell its rows apart.

An option's value, a flag, or one of the first six other arguments
	*--n 6000*, *--n=6000*, *-k31*, *-Xmx4g*, *-9*, *--fast*

A variable set before the command, and a launcher's count of ranks
	*env N=7000*, *mpirun -np 8*

The index of a task in a job array
	*SLURM\_ARRAY\_TASK\_ID*

The size of each input, where there are two to four
	the reference and the reads

The size of the folders that the command names, by the first 200 entries of
each. The working folder, those above it and shared ones such as */tmp* are left
out.
	*fit realdir*

The numbers in a settings file that the command names, or in a submitted script
	*"n": 7000* in *--config c.json*

*--param NAME=VALUE*, for what headroom cannot see
	*--param atoms=40k*

A value is a number if it reads as one, also as *20\_000* or *20,000*, with *k*,
*m*, *g* or *t* as powers of 1024, and else a category. Outputs and secrets are
no parameters. An option such as *--threads 4* or *-t 4* is also taken as the
most CPUs that the job will use, unless its runs use more.

A settings file ends in *.json*, *.yaml*, *.yml*, *.ini*, *.cfg* or *.conf*,
holds a map of at most 1,000 values, and has at most 64 KiB. It adds nothing to
the input size. A file with more, or with brackets nested over 64 deep, is an
input like any other. A record keeps the parameters that its command does not
show under *attributes*.

## Numbers that never vary

A number that is the same in every run teaches nothing, and may be a PIN. So a
number from a settings file or a script is stored only once an earlier run of
that kind has had another value. Until then the run keeps neither the number nor
its name, but a fingerprint under *unvaried*: 24 bits of a hash of the name and
8 of the value. That shows a change 255 times in 256, and is too short to give
the number back. A forecast counts a matching fingerprint as the job's own
value.

# SUBMITTED SCRIPTS

Any word of a script may be a secret, so *submit* stores none of its text. That
holds for a file, stdin and *--wrap* alike.

*script\_hash*
	A 64-bit hash of the whole text.

*script\_shape*
	20 bits of a hash of a shell script's programs, and 20 of their arguments. A
	script under *run* gets both hashes too.

*command*, for a script with arguments or one that is not for a shell
	The job's name and the arguments, masked as any command line is.

*command*, for a shell script with no arguments
	Its first three programs, as in *bwa mem | samtools sort*. A subcommand that
	is not a common verb becomes a hash of two letters, as in *gatk <kq>*.

*arguments*, and the parameter *script options*
	A hash of the shape of that script's arguments.

Parameters such as *script --epochs*
	A shell script's numbers, once they have varied. One of 10,000 or more keeps
	three digits, unless it is a multiple of 1,024.

# SECRETS

These are replaced by *\*\*\** before anything is stored, also inside shell
lines and quoted commands:

- the values of options, variables, headers, URL parameters and JSON keys whose
  name ends like *password*, *secret*, *token*, *api-key* or *authorization*;
- a URL's *key* and *code* parameters, and such names in connection strings as
  *Pwd* and *AccountKey*;
- the password in *scheme://user:password@host*, also with a bare *@*, *:*, */*,
  *?* or *#* in it, in *user:password@host*, and in Oracle's
  *user/password@database*;
- the token in *https://TOKEN@host*, *https://TOKEN:@host* and
  *https://TOKEN:x-oauth-basic@host*. A lone user stays only with a scheme whose
  users are logins, such as *ssh*, *rsync* or *postgres*;
- short options known to take one, such as *mysql -pX*, *sshpass -p X* and
  *curl -u X*;
- tokens with a well-known prefix, such as *ghp\_* and *AKIA*;
- the bodies of here-documents;
- long random words, wherever they stand: in an argument, a URL, a path, the
  working folder, a job's name or *--param*.

A random word is a UUID, 16 or more hexadecimal digits, or 16 or more letters
and digits whose pairs are rare in names. So a commit's hash is masked too, and
*SRR1234567\_S1\_L001\_R1\_001.fastq.gz* is not. A file is still measured by its
real path. Of random keys of 24 characters, 94% are masked if they have only
letters of one case, and at least 98% otherwise. At 16 characters that falls to
99% for hexadecimal, 98% for letters of both cases with digits, and 59 to 84%
for other alphabets.

A number from a settings file, a script or *--param* is dropped if its name is a
secret's or looks like a key. In a file that holds at any level, as in
*passwords: {ann: 123456}*, and for more names than above, such as *pin* and
*credentials*.

*user@host:path*, *pkg@1.2* and *image:tag@sha256:...* stay as they are. Where a
URL has two readings, the longer secret is masked. A short or wordlike secret on
a command line, under no telling name, cannot be told from any other word.
History is readable by its owner alone.

# LIMITS OF RECOGNITION

- A name is cut at 127 bytes, a shape at 383 and a stored command at 1,023. Each
  then ends in *...*.
- The first 2,000 words are looked up as files, and the rest are taken to be
  like them.
- Under *--input* folders, 20,000 entries and 32 levels are read. The rest are
  left out, and past 20,000 a line says so.
- A job has at most 64 parameters. Four settings files are read, for 48 numbers,
  and the rest are left out. More than 16 of *--param* are refused.
- Shells are followed four deep. Past that, the inner line is one argument.

# PROGRESS IN THE OUTPUT

A job that prints *epoch 3/600* says how long it will take. headroom reads that,
so even a first run is warned in time:

```
$ headroom run --max-time 20s -- python3 train.py --epochs 600 >train.log
headroom: [0:02] likely to run out of time (89%): its output says 15/600, and it may take 60 s, against the 20 s of
--max-time; about 18 s left. Checkpoint now, or rerun with --max-time 2m
```

*top* shows the count under DONE, and the advice after a timeout goes by it.
There is nothing to set up. Printed text never ends a job. While a forecast goes
by a counter, neither *on\_overrun = kill* nor *submit* acts before the time
limit.

## What is read

- The job's stdout and stderr, where they are regular files, as in a scheduler's
  job. So are those of its first eight processes and its largest, which covers
  *sh -c 'tool >log'*.
- A file named *\*.log* or *log.\** that one of those processes has open for
  writing, such as *md.log* or *log.lammps*.
- *--progress FILE*, for *run*, *attach* and a task of *batch*, names another
  log. It may appear later, be rotated or truncated, or be rewritten with each
  update.
- In *replay*, the trace's *output*.

Up to four files are followed. The job writes to its own descriptors as ever. At
each sample headroom opens a file that has grown, reads the new text and closes
it. Of each file it reads up to 128 KiB at first, and then 2 KiB a second. Past
that it takes only the start and the end of what is new. No text is stored.

It reads only the files of processes that belong to its own user: under the
hooks the user monitor reads, and root's *attach* to another user's job does
not. It skips its own lines, and what a file held before the job. It also skips
text that another process may have written. That is so when the file has grown
by more than the job has written, and when a process outside the job has the
file as its stdout or stderr and is writing.

## What counts as progress

*3/600*, *3 of 600*, *1.2M/3.4G*, *left 597/600*, *45%*, and bars with these in
them
	The total is beside it.

*epoch 3*, *300 reads*, or a column under the heading *Step*
	The total is an argument or a line with a like name: *--num-epochs 600*,
	*nsteps = 5000*, *Found 900 reads*, *run 5000*

*time=00:01:05*
	The total is an earlier *Duration:*

any other rising count, or the number of times that a bar has restarted
	The total comes from earlier runs, or else is the only argument that could
	be one. Such an argument raises no warning.

Of several numbers that could be the total, *NUMBER OF STEPS 500* comes before
*steps: 500*, and that before *Running 500 steps*. A period or an interval is
never a total. If two fit equally well and differ, no total is known.

Dates such as *06/2020*, clocks and versions are ignored. So are numbers that
are named like a loss, an accuracy, a load or a count of errors, and any number
that wanders up and down.

## How far a counter is trusted

A counter has *proved itself* once it has covered a tenth of its total, or if it
reached its total in earlier runs of the job.

It rises
	Each rise adds trust, up to 93%. A warning takes two to four rises.

It starts high or rises unevenly, as a gauge does
	It is not believed until it has proved itself. A count with the name of a
	loop, such as *epoch*, is exempt, since it may have been resumed.

Earlier runs ended long before it would
	They outweigh it until it has proved itself, or until the job has far
	outlived them.

In earlier runs it stopped short of its total
	They outweigh it until the job has far outlived them.

It has been silent for longer than it ran
	It is given up.

# A RUNTIME'S OUT-OF-MEMORY ERROR

Java, Node, Python and others run out of memory at limits of their own, and the
kernel sees only a failure. When a job has failed, headroom searches the last 32
KiB of its files for such an error. The run is then recorded as *oom*, so that
it counts as a lower bound. Its exit status or signal stays its own, and *batch*
does not try it again.

```
headroom: out of memory on node17 after 2.6 s: needed more than Java's heap: raise it, as with -Xmx128m; peak 44 MiB,
0.6 cores. Next time: --memory 175M
```

The whole line must be the error as its runtime prints it, after any rank or
time. A compiler's message or a tip that only quotes the error does not count.

Java
	twice the command's *-Xmx*, or the option for metaspace or direct memory,
	and a request that holds it

Node
	twice the *--max-old-space-size*, and a request that holds it

Python, numpy, PyTorch, R, C++, Rust, Go, Julia
	twice the request, or more if the refused allocation needs it, and a look at
	*ulimit*

CUDA, HIP
	a smaller batch or a larger GPU, and no change to the request

# LIMITS OF READING OUTPUT

- *A terminal or a pipe cannot be read* without standing between the job and its
  output. There, progress is unseen, and a runtime's out-of-memory error is a
  plain failure, since its status (1, or SIGABRT) is that of any other. Redirect
  to a file, or give *| tee log* the option *--progress log*. A task of *batch*
  prints to pipes unless it redirects its own output.
- Programs buffer a file's output. Python holds 8 KiB of stdout unless given
  *-u* or *flush=True*. LAMMPS needs *thermo\_modify flush yes*, and its log or
  *-echo screen*, since only those have the number of steps.
- A file that the job opens for itself is found at a sample, so a job that fails
  in its first moments may be missed.
- Early stopping cannot be foreseen on a first run, and neither can a phase that
  prints nothing. A tally that rises evenly from zero under an unknown name,
  such as *outliers 5/50000*, passes for progress on a first run.
- A job's own lines are skipped too while another process writes to the same
  log. A writer that opens the log anew for each line, or is on another node,
  goes unnoticed while the job writes more than that to other files, or has over
  14 processes.
- The words that mark a total, a loop or a measure are English. *k/N* and
  percentages need none.
- A read from a file server that hangs delays that sample. After a read of over
  0.25 s, reading rests for 100 times as long.

# SEE ALSO

*headroom*(1), *headroom-run*(1), *headroom-submit*(1), *headroom-formats*(5)
