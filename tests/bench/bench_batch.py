#!/usr/bin/python3
"""Sets `headroom batch` beside GNU parallel on a mix of real programs in a fixed memory budget.

Each contestant runs in a cgroup of that size, so this needs a place where `headroom run --mode cgroup` works.
parallel tries each task up to three times. With `tiny`, it compares the CPU that each of 2,000 tiny tasks costs.
Usage: tests/bench/bench_batch.py [tiny] [ROUNDS]
"""
import contextlib
import ctypes
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import HEADROOM, MIB  # noqa: E402

CORES = len(os.sched_getaffinity(0))
BUDGET_MIB = 300 * CORES
LARGEST_MIB = 420
TINY_TASKS = 2000
PR_SET_CHILD_SUBREAPER = 36

# parallel reads /proc/meminfo through awk. This shows it the cgroup instead, as lxcfs would in a container.
AWK = """#!/bin/sh
case "$*" in *meminfo*) ;; *) exec {awk} "$@" ;; esac
v1=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup) v2=$(sed -n 's/^0:://p' /proc/self/cgroup)
stat=/sys/fs/cgroup/memory$v1/memory.stat
[ -n "$v1" ] || stat=/sys/fs/cgroup$v2/memory.stat
exec {awk} '$1 == "total_rss" || $1 == "anon" {{ printf "%d\\n", {budget_kib} - $2 / 1024 }}' "$stat"
"""


def make_workload(folder):
    dice = random.Random(1)
    words = [dice.randbytes(3).hex() for _ in range(50000)]
    (folder / "text").write_text("".join(" ".join(dice.choices(words, k=4)) + "\n" for _ in range(250_000)))
    (folder / "keys.txt").write_text("".join(f"{n:08x}\n" for n in range(2_500_000)))
    (folder / "index.py").write_text("import sys\nseen = {line: n for n, line in enumerate(open(sys.argv[1]))}\n")
    per_core = {"LC_ALL=C sort --parallel=1 -S 400M keys.txt keys.txt keys.txt": 2, "python3 index.py keys.txt": 1,
                "python3 index.py text": 2, "xz -1 -T1 -c text": 1, "bzip2 -c text": 4, "gzip -c text": 4}
    return [f"{line} > /dev/null" for line, count in per_core.items() for _ in range(count * CORES)]


def timed(folder, history, command):
    environment = os.environ | {"HEADROOM_HISTORY": str(folder / history), "HEADROOM_POOL": str(folder / "pool"),
                                "PATH": f"{folder}/bin:/usr/bin:/bin"}
    cage = [HEADROOM, "run", "--quiet", "--mode", "cgroup", "--oom", "continue", "--max-memory", f"{BUDGET_MIB}M"]
    start = time.monotonic()
    subprocess.run([*cage, "--", *command], cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def run_parallel(folder, tasks, options):
    note = 'start=$(date +%s.%N); trap \'echo $? $start $(date +%s.%N) >> tries\' EXIT; trap "exit 143" TERM; '
    (folder / "noted").write_text("".join(note + task + "\n" for task in tasks))
    (folder / "tries").write_text("")
    makespan = timed(folder, "other", ["parallel", "--will-cite", "--retries", "3", *options, "-a", "noted"])
    tries = [line.split() for line in (folder / "tries").read_text().splitlines()]
    lost = [float(end) - float(start) for status, start, end in tries if status != "0"]
    return makespan, lost, len(tasks) - len(tries) + len(lost)


def run_batch(folder, tasks, keep_history):
    (folder / "tasks").write_text("".join(task + "\n" for task in tasks))
    (folder / "log").write_text("")
    if not keep_history:
        shutil.rmtree(folder / "history", ignore_errors=True)
    makespan = timed(folder, "history", [HEADROOM, "batch", "--log", "log", "tasks"])
    tries = [entry for entry in map(json.loads, (folder / "log").read_text().splitlines()) if "status" in entry]
    lost = [entry.get("runtime", 0) for entry in tries if entry["status"] != "completed"]
    return makespan, lost, len(tasks) - len(tries) + len(lost)


def cpu_seconds(command, folder):
    """Of every process that the command starts, orphans included, with an empty history."""
    shutil.rmtree(folder / "history", ignore_errors=True)
    environment = os.environ | {"HEADROOM_HISTORY": str(folder / "history"), "HEADROOM_POOL": str(folder / "pool"),
                                "PARALLEL_SHELL": "/bin/sh"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_tiny(rounds):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    contestants = {
        "parallel": ["parallel", "--will-cite", "-a", "tasks"],
        "xargs": ["xargs", f"-P{CORES}", "-a", "tasks", "-d", "\n", "-n1", "sh", "-c"],
        "headroom batch": [HEADROOM, "batch", "--quiet", "tasks"],
        "headroom batch --mode process": [HEADROOM, "batch", "--quiet", "--mode", "process", "tasks"],
    }
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        (Path(name) / "tasks").write_text("".join(f"/bin/echo {n}\n" for n in range(TINY_TASKS)))
        results = [[cpu_seconds(command, Path(name)) for command in contestants.values()] for _ in range(rounds)]
    print(f"{TINY_TASKS} tiny tasks, {CORES} cores; medians of {rounds} rounds")
    print(f"{'':32} {'CPU a task':>11} {'to parallel':>12}")
    for i, label in enumerate(contestants):
        msec = statistics.median(1000 * row[i] / TINY_TASKS for row in results)
        print(f"{label:32} {msec:8.2f} ms {statistics.median(row[i] / row[0] for row in results):12.2f}")


def compare_packing(rounds):
    safe = max(BUDGET_MIB // LARGEST_MIB, 1)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        tasks = make_workload(folder)
        (folder / "bin").mkdir()
        (folder / "bin/awk").write_text(AWK.format(awk=shutil.which("awk"), budget_kib=BUDGET_MIB * MIB // 1024))
        (folder / "bin/awk").chmod(0o755)
        memfree = ["--memfree", f"{BUDGET_MIB // 3}M"]
        contestants = {
            f"parallel -j{safe} (safe)": lambda: run_parallel(folder, tasks, [f"-j{safe}"]),
            f"parallel -j{CORES} (eager)": lambda: run_parallel(folder, tasks, [f"-j{CORES}"]),
            f"parallel -j{CORES} {' '.join(memfree)}": lambda: run_parallel(folder, tasks, [f"-j{CORES}", *memfree]),
            "headroom batch, no history": lambda: run_batch(folder, tasks, False),
            "headroom batch, second time": lambda: run_batch(folder, tasks, True),
        }
        results = {label: [] for label in contestants}
        for _ in range(rounds):
            for label, run in contestants.items():
                results[label].append(run())
    print(f"{len(tasks)} tasks, {CORES} cores, {BUDGET_MIB} MiB; median makespan, and totals of {rounds} rounds")
    print(f"{'':32} {'makespan':>9} {'to safe':>8} {'kills':>6} {'lost work':>10} {'given up':>9}")
    medians = {label: statistics.median(run[0] for run in runs) for label, runs in results.items()}
    for label, runs in results.items():
        lost = [seconds for _, kills, _ in runs for seconds in kills]
        ratio = medians[label] / next(iter(medians.values()))
        given_up = sum(run[2] for run in runs)
        print(f"{label:32} {medians[label]:7.1f} s {ratio:8.2f} {len(lost):6} {sum(lost):8.1f} s {given_up:9}")


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "tiny"]
    (compare_tiny if "tiny" in sys.argv else compare_packing)(numbers[0] if numbers else 3)
