#!/usr/bin/python3
"""How the cost of `import` grows, and the memory that each reader of a full history takes.

    tests/bench/history_scaling.py [JOBS]

Imports a tenth of JOBS (default: 500,000) and then all of them, each into a new history with room for half. Every job
has a random id and a name of its own, which is the worst case for the indexes and for the reports.
"""
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import GIB, HEADROOM  # noqa: E402
from runs import START, plain  # noqa: E402

READERS = ["report --json", "report --csv", "report --prometheus", "report --html", "report", "export", "history",
           "history --all"]


def write_jobs(path, count):
    chance = random.Random(1)
    with open(path, "w") as file:
        for i in range(count):
            runtime = round(10 ** chance.uniform(0, 5), 1)
            job = plain(f"{chance.getrandbits(48):012x}", name=f"sample-{chance.getrandbits(32):08x}",
                        user=f"user{chance.randrange(300)}", start=START + 10 * i, runtime=runtime,
                        cpus=2 ** chance.randrange(5), peak_memory=chance.randrange(GIB), requested_memory=4 * GIB,
                        requested_walltime=3600 * chance.randrange(1, 48), cpu_seconds=runtime)
            file.write(json.dumps(job) + "\n")


def cost(history, *words):
    """CPU seconds and MiB."""
    process = subprocess.Popen([HEADROOM, *words], env=os.environ | {"HEADROOM_HISTORY": history},
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(jobs=500_000):
    os.environ |= {"HEADROOM_HISTORY_RUNS": str(jobs // 2), "HEADROOM_INDEX": "index"}
    seconds = []
    for count in jobs // 10, jobs:
        write_jobs("jobs", count)
        used, mib = cost(str(count), "import", "jobs")
        seconds.append(used)
        print(f"{f'import of {count}':20} {used:6.1f} s {mib:6.0f} MiB {used / seconds[0]:6.1f}x", flush=True)
    for reader in READERS:
        print("{:20} {:6.1f} s {:6.0f} MiB".format(reader, *cost(str(jobs), *reader.split())), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(*map(int, sys.argv[1:]))
