#!/usr/bin/python3
"""Scores tries, bookings and calibration on sites' accounting logs. docs/internals/scores.md explains each figure.

    sites.py TRACE.jsonl[.gz]... [--builds HEADROOM...]

With several builds, each compiled with other constants in predictor/model/tuning.h, every log is held out in turn.
Its figures are then those of the build that did best on the other logs.
"""
import argparse
import gzip
import json
import math
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import HEADROOM, MIB  # noqa: E402

# The keys of a use and of its request, the resource's title in a summary, and what the simple rule adds.
RESOURCES = {"memory": ("peak_memory", "requested_memory", "peak", 32 * MIB),
             "walltime": ("runtime", "requested_walltime", "run time", 60)}
MOST_LOST = 0.03


def read_jobs(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        return [json.loads(line) for line in file if line.strip()]


def groups_of(job, asked):
    """The simple rule's groups of like jobs, the narrowest first, each with the unit of its figures."""
    user, name, shape = job.get("user"), re.sub("[0-9]", "", job.get("name") or ""), (job.get("cpus"), job[asked])
    return [((user, name, shape), 1), ((user, name), 1), ((user, shape), job[asked]), ((user,), job[asked])]


def simple_bookings(jobs, resource):
    """The 95th percentile of the last 40 like jobs, with a margin."""
    used, asked, _, extra = RESOURCES[resource]
    jobs = [job for job in jobs if job.get(asked)]
    starts = [(job["start"], 1, i) for i, job in enumerate(jobs)]
    ends = [(job["start"] + job["runtime"], 0 if job["runtime"] else 2, i) for i, job in enumerate(jobs)
            if job["status"] == "completed" and job.get(used)]
    past, bookings = defaultdict(list), {}
    for _, event, i in sorted(starts + ends):
        for group, unit in groups_of(jobs[i], asked):
            if event != 1:
                past[group].append(jobs[i][used] / unit)
            elif len(recent := sorted(past[group][-40:])) >= 3:
                bookings[jobs[i]["id"]] = 1.05 * unit * recent[math.ceil(0.95 * len(recent)) - 1] + extra
                break
    return bookings


def score_bookings(jobs, resource, bookings):
    """What is held in the end, and the share of jobs that are topped up."""
    used, asked, *_ = RESOURCES[resource]
    held = topped_up = 0
    for job in jobs:
        first = bookings.get(job["id"]) or job[asked]
        steps = max(math.ceil(math.log(job[used] / first, 1.5)), 0)
        held += min(first * 1.5**steps, job[asked]) * (job["runtime"] if resource == "memory" else 1)
        topped_up += steps > 0
    return held, topped_up / len(jobs)


def score_tries(jobs, resource, rows):
    """What all attempts reserve beside the owners' requests, and the share of the work that is lost."""
    used, asked, *_ = RESOURCES[resource]
    reserved = owners = lost = work = 0
    for job in jobs:
        attempts, cpus = [*rows[job["id"]][resource], job[asked]], job.get("cpus") or 1
        failed = [amount for amount in attempts if amount < job[used]]
        length = job["runtime"] if resource == "memory" else 1
        reserved += sum(attempts[:len(failed) + 1]) * length
        owners += job[asked] * length
        lost += cpus * (len(failed) * job["runtime"] if resource == "memory" else sum(failed))
        work += cpus * job["runtime"]
    return reserved / owners, lost / work


def score(build, path, jobs):
    output = subprocess.check_output([build, "replay", "--requests", path], text=True)
    rows, scores = {row["id"]: row for row in map(json.loads, output.splitlines())}, {}
    for resource, (used, asked, *_) in RESOURCES.items():
        fitted = [job for job in jobs
                  if job["status"] == "completed" and 0 < (job.get(used) or 0) <= (job.get(asked) or 0)]
        if not fitted:
            continue
        held, topped_up = score_bookings(fitted, resource, {id: row["booking"][resource] for id, row in rows.items()})
        rule_held, rule_topped_up = score_bookings(fitted, resource, simple_bookings(jobs, resource))
        scores[resource] = (*score_tries(fitted, resource, rows), held / rule_held, topped_up, rule_topped_up)
    return scores


def badness(scores):
    """First how often too much is lost or topped up, and then how much is reserved and booked."""
    faults = sum((lost > MOST_LOST) + (topped_up > max(rule, 0.05) + 0.01) for _, lost, _, topped_up, rule in scores)
    return faults, mean(reserved + booked for reserved, _, booked, *_ in scores)


def show(path, build, scores):
    summary = subprocess.check_output([build, "replay", path], text=True)
    for resource, (reserved, lost, booked, topped_up, rule) in scores.items():
        line = re.search(rf"^  {RESOURCES[resource][2]} +50% for.*", summary, re.MULTILINE)
        held = " ".join(re.findall(r"for (\d+%)", line[0])) if line else ""
        print(f"{Path(path).name.split('.')[0]:12}{resource:10}{reserved:9.3f}{lost:7.1%}{booked:8.3f}{topped_up:11.1%}"
              f"{rule:8.1%}  {held:14}{build}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", nargs="+")
    parser.add_argument("--builds", nargs="+", default=[HEADROOM])
    args = parser.parse_args()
    if len(args.builds) > 1 and len(args.traces) < 2:
        parser.error("it takes two logs to hold one out")
    jobs = {path: read_jobs(path) for path in args.traces}
    scores = {build: {path: score(build, path, jobs[path]) for path in jobs} for build in args.builds}

    def on_others(build, held_out):
        return [row for path in jobs if path != held_out for row in scores[build][path].values()]

    print(f"{'':22}{'reserved':>9}{'lost':>7}{'booked':>8}{'topped up':>11}{'rule':>8}  {'50% 80% 95%':14}build")
    for path in jobs:
        best = min(scores, key=lambda build: badness(on_others(build, path))) if len(scores) > 1 else args.builds[0]
        show(path, best, scores[best][path])


if __name__ == "__main__":
    main()
