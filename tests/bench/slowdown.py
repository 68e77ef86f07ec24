#!/usr/bin/python3
"""How much the prefix slows jobs that compute, allocate at full speed, or re-read a file.

    tests/bench/overhead slowdown
    tests/guest/boot -i -t 3600 tests/bench/slowdown.py [JOB]...

A shared machine's speed wanders by far more than the effect. So there each prefixed job runs at the same time as a
bare one, both on one core, and their CPU times are compared, with all of headroom's own and any time held.
In a guest whose clock counts instructions they run in turn, and the clock is compared. There the bare job is put in
a plain cgroup, as it would be under systemd or a scheduler, and the file is sparse, since a disk keeps real time.
"""
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import HEADROOM, HOG, MIB, Headroom  # noqa: E402

IN_GUEST = "HEADROOM_GUEST" in os.environ
RUN = [HEADROOM, "run", "--quiet", "--json", "record.json"]
PLAIN = Path("/sys/fs/cgroup/plain")
BARE = ["sh", "-c", f'echo 0 >{PLAIN}/cgroup.procs && exec "$@"', "sh"] if IN_GUEST else []
WAYS = {
    **({"bare in the root cgroup": []} if IN_GUEST else {"bare again": []}),
    "process": [*BARE, *RUN, "--mode", "process", "--"],
    "cgroup": [*RUN, "--mode", "cgroup", "--"],
    "cgroup, --memory 64M": [*RUN, "--mode", "cgroup", "--memory", "64M", "--"],
}
# A job takes about 4 s in the guest, and 8 to 10 s elsewhere.
ROUNDS, WARM_UPS, NUMBERS, FILLS, READS = (2, 1, 1, 3, 20) if IN_GUEST else (4, 0, 16, 7, 120)
# Factoring stays in registers, so its speed does not depend on where a process happens to lie in memory.
SEMIPRIME = str((2**48 - 59) * (2**48 - 65))
JOBS = {
    "compute": lambda _: ["sh", "-c", 'exec factor "$@" >/dev/null', "sh", *[SEMIPRIME] * NUMBERS],
    "allocate": lambda _: [HOG, *["1000", "0", "0", "0"] * FILLS],
    "re-read": lambda file: ["sh", "-c", f"for i in $(seq {READS}); do cat {file}; done >/dev/null"],
}


def start(command, file, env):
    """The file starts out of the cache, so that its pages are charged to the job."""
    with open(file) as stream:
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return lambda: os.posix_spawnp(command[0], command, env)


def cpu_seconds(pid):
    _, status, usage = os.wait4(pid, 0)
    assert status == 0, status
    return usage.ru_utime + usage.ru_stime


def clock_seconds(starter):
    began = time.monotonic()
    cpu_seconds(starter())
    return time.monotonic() - began


def compare(headroom, job, prefix, turn):
    """The two change files and places with each turn."""
    order = [1, 0] if turn % 2 else [0, 1]
    commands = [BARE + job(f"file{order[0]}"), prefix + job(f"file{order[1]}")]
    starters = {side: start(commands[side], f"file{order[side]}", headroom.env) for side in order}
    if IN_GUEST:
        seconds = {side: clock_seconds(starter) for side, starter in starters.items()}
    else:
        pids = {side: starter() for side, starter in starters.items()}
        seconds = {side: cpu_seconds(pid) for side, pid in pids.items()}
        seconds[1] += json.loads(Path("record.json").read_text())["held_seconds"] if prefix else 0
    return seconds[1] / seconds[0] - 1, seconds[0]


def slowdown(headroom, names=tuple(JOBS)):
    cpus = os.sched_getaffinity(0)
    for file in "file0", "file1":
        with open(file, "wb") as stream:
            stream.writelines([] if IN_GUEST else [b"x" * MIB] * 600)
            stream.truncate(600 * MIB)
            os.fsync(stream.fileno())
    os.sched_setaffinity(0, [min(cpus)])
    for name in names:
        for way, prefix in WAYS.items():
            results = [compare(headroom, JOBS[name], prefix, turn) for turn in range(WARM_UPS + ROUNDS)]
            ratios, seconds = zip(*results[WARM_UPS:])
            error = 2 * statistics.stdev(ratios) / ROUNDS**0.5
            print(f"slowdown, {name} for {statistics.mean(seconds):.1f} s, {way}: "
                  f"{statistics.mean(ratios):+.2%} +- {error:.2%}", flush=True)
    os.sched_setaffinity(0, cpus)


if __name__ == "__main__":
    if os.environ.get("HEADROOM_GUEST") != "v2":
        sys.exit(__doc__)
    (PLAIN.parent / "cgroup.subtree_control").write_text("+memory")
    PLAIN.mkdir()
    with tempfile.TemporaryDirectory(dir="/mnt/disk") as folder:
        os.chdir(folder)
        slowdown(Headroom(Path(folder)), sys.argv[1:] or JOBS)
