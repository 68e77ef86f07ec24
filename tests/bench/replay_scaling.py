#!/usr/bin/python3
"""Times `headroom replay` on made-up traces of growing length, to show that its cost per job stays level.

    replay_scaling.py [JOBS]...     (default: 100000 300000 1000000)

A last row is of 10,000 jobs whose commands have numeric arguments.
"""
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import HEADROOM, MIB  # noqa: E402


def jobs(count):
    """Twenty users with five programs each. One job in fifty has a curve."""
    draw = random.Random(1)
    for number in range(count):
        size = draw.uniform(1, 10)
        runtime, peak = round(100 * size * draw.uniform(1, 1.3)), round(200 * MIB * size)
        job = {"id": str(number), "user": f"user{draw.randrange(20)}", "name": f"program{draw.randrange(5)}",
               "start": 5 * number, "runtime": runtime, "status": "completed", "peak_memory": peak,
               "input_bytes": round(size * 1e9), "requested_memory": 2000 * MIB, "requested_walltime": 1200}
        if number % 50 == 0:
            job |= {"t": [runtime * i / 10 for i in range(1, 11)], "memory": [peak * i // 10 for i in range(1, 11)]}
        yield job


def sweep(count):
    """Five programs, each with two options that matter."""
    draw = random.Random(1)
    for number in range(count):
        name, size, steps = f"fit{'abcde'[number % 5]}", draw.randint(100, 5000), draw.randint(1, 50)
        yield {"id": str(number), "user": "ann", "name": name, "command": f"{name} --size {size} --steps {steps}",
               "start": 60 * number, "runtime": round(5 + size * steps / 1000 * draw.uniform(1, 1.1)),
               "status": "completed", "peak_memory": 20 * MIB + 8 * size * size}


def replay(made_up):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as trace:
        trace.writelines(json.dumps(job) + "\n" for job in made_up)
        trace.flush()
        process = subprocess.Popen([HEADROOM, "replay", "--forecasts", trace.name], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the replay failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    print(f"{'jobs':>10}{'CPU s':>10}{'us a job':>10}{'peak MiB':>10}")
    for make, count in [*((jobs, int(word)) for word in sys.argv[1:] or [100000, 300000, 1000000]), (sweep, 10000)]:
        seconds, mebibytes = replay(make(count))
        print(f"{count:10}{seconds:10.1f}{1e6 * seconds / count:10.0f}{mebibytes:10.0f}", flush=True)


if __name__ == "__main__":
    main()
