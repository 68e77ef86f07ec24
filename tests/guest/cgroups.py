"""The guest's cgroups, in the same terms on v1 and v2."""
import functools
import os
import re
from pathlib import Path

from harness import wait_for

V2 = os.environ.get("HEADROOM_GUEST") == "v2"
ROOT = Path("/sys/fs/cgroup")
MEMORY, CPU, FREEZER, PIDS = (ROOT if V2 else ROOT / name for name in ("memory", "cpu", "freezer", "pids"))
LIMIT, GRANT = ("memory.max", "memory.low") if V2 else ("memory.limit_in_bytes", "memory.soft_limit_in_bytes")
QUOTA, FREEZE = ("cpu.max", "cgroup.freeze") if V2 else ("cpu.cfs_quota_us", "freezer.state")
FROZEN, THAWED = ("1", "0") if V2 else ("FROZEN", "THAWED")


def cgroup_of(pid, hierarchy=MEMORY):
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if (controllers == "") if V2 else (hierarchy.name in controllers.split(",")):
            return hierarchy / path.lstrip("/")
    raise LookupError(hierarchy)


def limit(folder, name=LIMIT):
    """A limit file's number, or None for no limit."""
    word = (folder / name).read_text().split()[0]
    return None if word in ("max", "-1") or (name, word) == ("memory.low", "0") or int(word) > 2**62 else int(word)


def job_cgroups():
    return sorted(folder for folder, _, _ in os.walk(ROOT) if Path(folder).name.startswith(("headroom-", "job-")))


def make_cgroup(name, memory=None):
    folder = MEMORY / name
    for parent in reversed(folder.relative_to(MEMORY).parents):
        (MEMORY / parent).mkdir(exist_ok=True)
        if V2:
            (MEMORY / parent / "cgroup.subtree_control").write_text("+memory +cpu +pids")
    folder.mkdir(exist_ok=True)
    if memory:
        (folder / LIMIT).write_text(str(memory))
    return folder


@functools.cache
def kernel_keeps_grants():
    """Recent kernels take a write to v1's soft limit and ignore it."""
    folder = make_cgroup("probe")
    (folder / GRANT).write_text(str(2**20))
    return limit(folder, GRANT) == 2**20


def grants_written(runner, *args, **popen):
    """Runs a job under strace, and returns what its supervisor wrote to the grant's file."""
    trace = runner.folder / "trace"
    runner.env["ASAN_OPTIONS"] = "detect_leaks=0"  # that check needs ptrace for itself
    runner("run", *args, prefix=["strace", "-y", "-e", "trace=write", "-o", trace], **popen)
    return [int(text) for text in re.findall(rf'/{GRANT}>, "(\d+)", \d+\) = \d', trace.read_text())]


def inside(folder):
    """For preexec_fn."""
    return lambda: (folder / "cgroup.procs").write_text("0")


def await_empty(folder):
    wait_for(lambda: not folder.exists() or not (folder / "cgroup.procs").read_text())
