headroom-setup(1)

# NAME

headroom-setup - install headroom, and give every user of a machine cgroups under limits

# SYNOPSIS

```
headroom setup [--undo]
headroom sweep
headroom policy check|explain
```

# DESCRIPTION

```
sudo headroom setup
headroom doctor
```

With no install, headroom runs from *build/headroom*. Users of a systemd
workstation with cgroup v2 already get a cgroup for each job. A site install
gives one to every user, on v1 and v2, under ceilings that root sets. Read
internals/security.md in the manual first.

# THE HELPER

Install the packages *headroom* and *headroom-helper*. On Debian that runs
set-up and starts the sweep's timer. After an install from source:

```
sudo headroom setup
sudo systemctl enable --now headroom.service headroom-sweep.timer
```

Without systemd, run *headroom setup* at boot and *headroom sweep* each minute.
Then run *headroom doctor* as a user.

# SET-UP

*headroom setup* builds the cgroup tree and the per-user ceilings, compiles the
policy for the helper, and makes the pool's folder. It needs no policy file, and
can be run again at any time. *headroom setup --undo* removes all of that,
unless jobs are running.

With systemd on v2 the tree is in the delegated *headroom.scope*, which a
*sleep* keeps alive. Restarting or upgrading *headroom.service* ends no job;
*systemctl stop headroom.scope* ends them all. On v1 each job's cgroups are
below its caller's, so per-user ceilings count for each login session apart.

# POLICY

```
; /etc/headroom/policy.conf
[defaults]
max_memory = 16G
max_time = 1d
user_max_memory = 48G

[group staff]
max_memory = 64G
```

*headroom-policy*(5) has every key, the order of the sections, and what a broken
policy does.

*headroom policy check [FILE]*
	Reports each fault by file and line

*headroom policy explain --user U --queue Q --name N*
	Shows each value and the line that sets it

*headroom replay --policy FILE TRACE*
	Shows what a policy would have done to past jobs

*sudo headroom setup*
	Passes a change on to the helper now. The next sweep does so too.

The helper puts the ceilings of *[defaults]*, *[group]* and *[user]* on cgroups
that the user cannot write. Queue and name sections, and all other keys, are
applied by the user's own supervisor, or by the hooks. Users name their own
jobs, so a name section can only tighten a ceiling, a rescue's grace or a
filter.

With a site policy, each limit change and kill is one line in syslog:

```
headroom[812]: raise uid=1000 run=5c1f09e2a7b4 pid=813: memory raised 4.0 GiB -> 5.8 GiB (...) (job: bwa mem)
```

# THE SWEEP

As root, *headroom sweep* removes stale cgroups, frees the jobs of dead
supervisors from their grants, and kills any job that is a minute past the
site's *max\_time* for its user. It goes by the time since the job started,
stopped or not. As anyone else it tidies that user's own cgroups, which each
*run* also does.

# SECCOMP PROFILES

*run --seccomp* or the policy's *seccomp* filters a job's system calls. There is
none by default, because a filter sets *no\_new\_privs*, which stops *sudo* and
setuid container runtimes. Profiles add up, and cover the 32-bit ABIs.

*contain*
	This refuses four groups of calls.

	- New namespaces, mounts, *chroot* and opening by handle, since they would
	  show the job another cgroup tree or file system.
	- *ptrace*, other processes' memory and descriptors, and typing into the
	  terminal, since they would run code outside the job.
	- Modules, *bpf*, *perf\_event\_open*, *kexec*, reboot, swap, the clock, host
	  names, I/O ports and keyrings, since they administer the kernel.
	- *clone3* and *io\_uring*, since a filter cannot see into them. They fail
	  with ENOSYS, so that libraries fall back to older calls.

*offline*
	This refuses all of that, and every socket but a Unix one. A 32-bit program
	that uses *socketcall* gets no socket at all.

*site*
	This refuses the calls in the policy's *seccomp\_deny*.

*contain* also stops debuggers, rootless containers, and MPI's single-copy
transfers. A profile is no sandbox: the job can still ask a local daemon to act
for it.

# THE TARBALL

```
tar -xf headroom-0.2.0-linux-x86_64.tar.gz -C ~/opt
export PATH=~/opt/headroom-0.2.0-linux-x86_64/bin:$PATH
```

It runs from any folder on x86-64, and needs no library but glibc 2.28 or later.
It has *headroom*, the hooks' program, the man pages, completions and
*share/headroom/*. It has no setuid helper, which works only from where root
installs it. For hooks, root must own the folder.

To make it, on Debian with *micromamba*:

```
contrib/build-tarball packages
```

The compiler and glibc are conda-forge's. The other libraries are linked in from
Debian 12's archives, so their updates take a new tarball. On a later Debian,
run it as root, since it then makes a root of Debian 12. Their licences are in
*share/doc/headroom/licenses/*.

# PACKAGES

```
contrib/build-deb packages && sudo apt-get install ./packages/headroom{,-helper}_*.deb
contrib/build-rpm packages && sudo dnf install packages/*/headroom{,-helper}-0*.rpm
```

*headroom*
	This is all that the prefix, *predict*, *submit*, reports and hooks need. It
	has the program, the hooks' program, the manual, and the units of *book* and
	of the import, which are off. It has no setuid file.

*headroom-helper*
	This gives each job outside a batch system a cgroup, under the site's
	ceilings. It has the setuid helper, *headroom.service* and the sweep's
	timer.

*libheadroom2* and *libheadroom-dev*, or *headroom-devel* in RPM
	These have the library, for programs of your own.

On Debian, installing the helper runs set-up and starts the timer. On RPM
systems, then run
*systemctl enable --now headroom.service headroom-sweep.timer*. Removing the
helper undoes set-up.

The RPMs have been built, installed and upgraded with Debian's *rpm* and *dnf*,
and not on an RPM system.

# FROM SOURCE

```
meson setup build && meson compile -C build
sudo meson install -C build
```

*build/headroom* works without the install. The install adds the helper, the
units, the man pages, bash and zsh completions, and libheadroom.
*contrib/install-packages* installs what the build needs on Debian. Meson checks
these:

- meson 0.56, and scdoc if you want the man pages
- glibc 2.28, SQLite 3.26, Jansson 2.13, zlib 1.2.11, LibYAML 0.1.7, libcsv 3.0
- libseccomp 2.5, the headers of libsystemd 239, and an inih with
  *ini\_parse\_string*
- libcgroup 0.41 for cgroup v1, or 2.0 for v2

The libraries are linked as shared ones. The build gives no warning on Debian
12, 13 or testing (gcc 12, 14 and 16).

CI also builds with gcc 8.5 and glibc 2.28, and tests history on SQLite 3.26
(*tests/old-systems*). That build has Debian 12's other libraries, and its meson
refuses any feature newer than 0.56. Meson 0.56.2 itself has built headroom,
with Debian 11's Jansson 2.13, zlib, inih, LibYAML, libseccomp 2.5.1, and the
headers of libcgroup 0.41.

*meson setup* takes these options.

*-Dsetuid=false*
	Installs the helper without its setuid bit.

*-Dpolicy\_dir=FOLDER*
	Where the policy is. The default is */etc/headroom*.

*-Dstate\_dir=FOLDER*
	Where the policy is kept as compiled for the helper, with its last sound
	copy. The default is */var/lib/headroom*.

*-Dsystemd\_unit\_dir=FOLDER*
	Where the units go. The default is *lib/systemd/system*.

# SEE ALSO

*headroom*(1), *headroom-policy*(5), *headroom-hook*(1)
