"""A site that books jobs, on a real Slurm whose nodes have the memory that they claim."""
import functools
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

from guest.slurm_support import BIN, HOOKS, Slurm, User, ask, hooks_are_running, install_programs
from submit.support import setting
from harness import MIB, ROOT, wait_for

SITE = "/var/lib/site-history"
POLICY = Path("/etc/headroom/policy.conf")
RULES = f"[defaults]\nsite_history = {SITE}\nresize = apply\n"
ASKED = "--mem=300M", "--time=30"
UNTIL_GO = "until [ -e go ]; do sleep 1; done"


@functools.cache
def start_site(*options):
    """The options are those of tests/guest/slurm."""
    install_programs()
    POLICY.parent.mkdir(exist_ok=True)
    POLICY.write_text(RULES)
    for name in HOOKS.values():
        shutil.copy(ROOT / "contrib/slurm" / name, BIN / f"headroom-{name}")
    subprocess.run([ROOT / "tests/guest/slurm", *options, "MinJobAge=86400",
                    *(f"{key}={BIN}/headroom-{name}" for key, name in HOOKS.items())], check=True)


def book():
    """Makes one pass, and returns what it said."""
    return ask("headroom", "book", "--once")


def learn(user, name, peak=20, runtime=8, asked=300, count=12, age=1000, **keys):
    runs = ({"id": f"{user.name}-{name}-{age}-{i}", "name": name, "user": user.name, "status": "completed", "cpus": 1,
             "start": time.time() - age * (i + 9), "runtime": runtime + i / 10, "peak_memory": peak * MIB + i * 10000,
             "requested_memory": asked * MIB, "requested_walltime": 1800} | keys for i in range(count))
    subprocess.run(["headroom", "import", "--site", SITE, "-"], input="".join(json.dumps(run) + "\n" for run in runs),
                   text=True, check=True, capture_output=True)


def soon(condition, seconds=200):
    """Each of Slurm's commands is slow under emulation, so this asks only once a second."""
    return wait_for(lambda: condition() or time.sleep(1), seconds)


def cancel_all():
    for job in set(ask("squeue", "-h", "-o", "%F").split()):
        ask("scancel", "--quiet", job)


def top_ups():
    """The state and MiB of each job in the partition of top-ups."""
    listing = ask("squeue", "-ah", "--noconvert", "-p", "headroom", "-t", "PD,R", "-o", "%T %m")
    return [(state, int(size.rstrip("M"))) for state, size in map(str.split, listing.splitlines())]


def site_runs(user):
    runs = map(json.loads, ask("headroom", "export", "--site", SITE, "--user", user.name).splitlines())
    return [run for run in runs if run.get("mode")]


def kernel_kills():
    """How often the kernel has killed a process because a node was out of memory."""
    return int(re.search(r"oom (\d+)", Path("/sys/fs/cgroup/system.slice/memory.events.local").read_text())[1])


def assert_all_is_over():
    soon(lambda: not hooks_are_running() and not subprocess.run(["pgrep", "headroom-node"], capture_output=True).stdout)
    assert top_ups() == [] and kernel_kills() == 0
    assert [path.name for path in Path("/run/headroom-ledger").glob("*/*") if path.name != "node"] == []


class Job:
    """A job of a new user's. One with a history is held, for `start` to book."""

    def __init__(self, name, line, *options, asked=ASKED, history={}):
        self.user = User(name)
        if history is not None:
            learn(self.user, name, **history)
        self.id = self.user.submit(f"echo run >>runs$SLURM_ARRAY_TASK_ID\n{line}", "-J", name, *asked, *options,
                                   *(["--hold"] if history is not None else []))

    def __getitem__(self, key):
        return setting(self.id, key)

    def start(self):
        said = book()
        assert re.search(rf"job {self.id}\S* .*: booked --mem", said), said
        ask("scontrol", "release", self.id)
        return self

    def has(self, name):
        return (self.user.home / name).exists()

    def go(self, name="go"):
        (self.user.home / name).touch()

    def output(self):
        return "".join(path.read_text() for path in self.user.home.glob("slurm-*.out"))

    def wait(self, seconds=400):
        """Returns the states in which its tasks ended, each after one start of its script."""
        tasks = [task for task in Slurm().states() if task.split("_")[0] == self.id]
        states = set(Slurm().wait(*tasks, seconds=seconds))
        assert [path.read_text() for path in self.user.home.glob("runs*")] == ["run\n"] * len(tasks), self.output()
        return states

    def assert_finishes(self, seconds=400):
        assert self.wait(seconds) == {"COMPLETED"}, self.output()

    def record(self):
        [run] = soon(lambda: site_runs(self.user))
        return run


def filler(name, mib, *options):
    """A job that is not booked, and keeps its memory until it is told to go."""
    job = Job(name, f"touch begun; {UNTIL_GO}", *options, asked=[f"--mem={mib}M", "--time=60"], history=None)
    soon(lambda: job.has("begun"))
    return job


def is_frozen():
    """A cgroup may go while it is being read."""
    files = "/sys/fs/cgroup/system.slice/*/*/*/user/cgroup.freeze"
    return subprocess.run(f"grep -qsx 1 {files}", shell=True).returncode == 0
