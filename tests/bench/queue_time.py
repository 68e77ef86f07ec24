#!/usr/bin/python3
"""How long a queue of over-sized jobs takes on a real Slurm: by sbatch, by `headroom submit`, and by `headroom book`.

    tests/guest/boot -i -t 7200 tests/bench/queue_time.py [JOBS [ROUTE]...]

Four kinds of job each ask for four times the memory that they use, on a node of 1,400 MiB. A first round teaches
headroom. Each route's round is then submitted held, and timed from its release to its last end. Under `book` a tenth
of the jobs need all that they asked for, and `array` is one array of a kind that has never run.
"""
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from book.support import POLICY, RULES, book, kernel_kills, start_site  # noqa: E402
from guest.slurm_support import User, ask  # noqa: E402

KINDS = {  # the MiB that each uses, and its commands, which take 30 s
    "table": (70, "hog +70 8 70 22"),
    "phases": (90, "hog 30 11 90 11 40 8"),
    "buffer": (60, "dd if=/dev/zero bs=60M count=1 status=none | { sleep 30; head -c 1 >/dev/null; }"),
    "pair": (80, "hog 40 30 & hog 40 30; wait"),
}
LEARNING_RUNS = 5


def write_script(user, name, mib, line):
    """A job that is greedy leaves only enough of its request for the shell and slurmstepd."""
    (user.home / f"{name}.sh").write_text(f"""#!/bin/bash
#SBATCH --mem={4 * mib}M --time=30 --requeue
echo run >>runs
if [ -n "$GREEDY" ]; then hog {mib} 10 {4 * mib - 20} 20; else {line}; fi
""")


def submit_kinds(user, command, count, greedy):
    names = list(KINDS)
    return [user("env", f"GREEDY={'1' * (greedy and i % 10 == i // 10 + 3)}", *command, "--parsable", "--hold",
                 f"{names[i % len(names)]}.sh").strip() for i in range(count)]


def time_round(user, jobs, count):
    """Returns the seconds that it took, and how many scripts were started again."""
    runs = user.home / "runs"
    runs.unlink(missing_ok=True)
    began = time.monotonic()
    ask("scontrol", "release", ",".join(jobs))
    while ask("squeue", "-h", "-u", user.name):
        time.sleep(2)
    seconds = time.monotonic() - began
    assert set(ask("squeue", "-h", "-t", "all", "-u", user.name, "-o", "%T").split()) == {"COMPLETED"}
    return seconds, len(runs.read_text().splitlines()) - count


def run_route(user, route, count):
    is_booked = route in ("book", "array")
    POLICY.write_text(RULES if is_booked else RULES.replace("apply", "off"))
    if route in ("array", "plain-array"):
        write_script(user, route, *KINDS["pair"])
        jobs = [user("sbatch", "--parsable", "--hold", f"--array=1-{count}", f"{route}.sh").strip()]
    else:
        jobs = submit_kinds(user, ["headroom", "submit"] if route == "submit" else ["sbatch"], count, route != "submit")
    if not is_booked:
        return time_round(user, jobs, count)
    book()
    with subprocess.Popen(["headroom", "book"], stdout=sys.stderr) as booker:
        try:
            return time_round(user, jobs, count)
        finally:
            booker.terminate()


def main():
    count, plain = int(sys.argv[1]) if sys.argv[1:] else 40, {}
    start_site("-b", "1400")
    owner, newcomer = User("owner"), User("newcomer")
    routes = sys.argv[2:] or ["book", "array", "submit"]
    for name, (mib, line) in KINDS.items():
        write_script(owner, name, mib, line)
    if routes != ["array"]:
        POLICY.write_text(RULES.replace("apply", "off"))
        time_round(owner, submit_kinds(owner, ["headroom", "submit"], LEARNING_RUNS * len(KINDS), False), 0)
    for route in routes:
        peer, user = ("plain-array", newcomer) if route == "array" else ("sbatch", owner)
        if peer not in plain:
            plain[peer], _ = run_route(User("peer") if route == "array" else make_peer(), peer, count)
        seconds, restarts = run_route(user, route, count)
        print(f"{route:7} {seconds:4.0f} s, {seconds / plain[peer]:.2f} of sbatch's {plain[peer]:.0f} s, "
              f"{restarts} restarts, {kernel_kills()} kills by the node", flush=True)


def make_peer():
    """Plain sbatch runs as a user of its own, so that its greedy jobs teach the others' forecasts nothing."""
    user = User("plain")
    for name, (mib, line) in KINDS.items():
        write_script(user, name, mib, line)
    return user


main()
