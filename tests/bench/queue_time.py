#!/usr/bin/python3
"""How long a queue of over-sized jobs takes on a real Slurm: by sbatch, by `headroom submit`, and by the cli_filter.

    tests/guest/boot -i -t 3600 tests/bench/queue_time.py [JOBS [ROUTE]...]

Four kinds of job each ask for four times the memory that they use, with 1,200 MiB to share. A first round teaches
headroom. Each route's round is then submitted held, and timed from its release to its last end.
"""
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from guest.slurm_support import Slurm, User, ask  # noqa: E402
from guest.submit_support import start_site  # noqa: E402

KINDS = {  # the MiB that each uses, and its commands
    "table": (70, "hog +70 4 70 12"),
    "phases": (90, "hog 30 6 90 6 40 4"),
    "buffer": (60, "dd if=/dev/zero bs=60M count=1 status=none | { sleep 16; head -c 1 >/dev/null; }"),
    "pair": (80, "hog 40 16 & hog 40 16; wait"),
}
ROUTES = {"sbatch": (["sbatch"], "main"), "submit": (["headroom", "submit"], "main"), "filter": (["sbatch"], "hooked")}
LEARNING_RUNS = 5


def run_round(user, command, partition, count):
    """Returns the seconds that it took, and how often a job was requeued."""
    jobs = []
    for i in range(count):
        name, (mib, _) = list(KINDS.items())[i % len(KINDS)]
        jobs.append(user(*command, "--parsable", "--hold", "-p", partition, f"--mem={4 * mib}M", "--time=30",
                         f"{name}.sh").strip())
    began = time.monotonic()
    ask("scontrol", "release", ",".join(jobs))
    states = Slurm().wait(*jobs, seconds=1500)
    assert set(states) == {"COMPLETED"}, states
    listed = [line for line in ask("scontrol", "-o", "show", "job").splitlines() if line.split()[0][6:] in jobs]
    return time.monotonic() - began, sum(int(re.search(r"Restarts=(\d+)", line)[1]) for line in listed)


def main():
    count, plain = int(sys.argv[1]) if sys.argv[1:] else 40, None
    start_site()
    User("filler").submit("sleep 1d", "--mem=14800M")  # of the 16,000 that the node claims
    user = User("owner")
    for name, (_, line) in KINDS.items():
        (user.home / f"{name}.sh").write_text(f"#!/bin/bash\n#SBATCH --requeue\n{line}\n")
    run_round(user, *ROUTES["submit"], LEARNING_RUNS * len(KINDS))
    for route in ["sbatch", *(sys.argv[2:] or ["submit", "filter"])]:
        seconds, retries = run_round(user, *ROUTES[route], count)
        plain = plain or seconds
        print(f"{route:7} {seconds:4.0f} s, {seconds / plain:.2f} of sbatch's, {retries} retries", flush=True)


main()
