#!/usr/bin/python3
"""Scores the predictor on real jobs, beside plain baselines. docs/internals/scores.md explains each figure.

    score.py trace TRACE.jsonl[.gz] [--no-input-size] [--no-matching]
    score.py log LOG.swf.gz
    score.py cpus|nodes TABLE.csv [--settings COLUMN,...]

A table has the columns name, node_type, cpus, input_bytes and runtime_s. --settings names further columns that
make one program's runs into different jobs. Needs python3-numpy and python3-scipy.
"""
import argparse
import bisect
import csv
import gzip
import json
import random
import subprocess
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import HEADROOM, MIB  # noqa: E402

OUTCOMES = {"peak": "peak_memory", "runtime": "runtime"}


def read_lines(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", errors="replace") as file:
        return [line for line in file if line.strip()]


def replay(jobs, options=()):
    """What `headroom replay` said of each job, in the order given."""
    trace = "".join(json.dumps(job | {"id": str(number)}) + "\n" for number, job in enumerate(jobs))
    output = subprocess.check_output([HEADROOM, "replay", "--forecasts", *options, "-"], input=trace, text=True)
    return sorted(map(json.loads, output.splitlines()), key=lambda row: int(row["id"]))


def show(title, ours, baseline=None):
    beside = f"{baseline:10.3f}{ours / baseline:8.2f}" if baseline else ""
    print(f"{title:28}{ours:10.3f}{beside}")


def completed_by_kind(jobs):
    kinds = defaultdict(list)
    for job in jobs:
        if job["status"] == "completed":
            kinds[job.get("user"), job.get("name")].append(job)
    return kinds


def end_of(job):
    return job["start"] + job["runtime"]


def rescaled(job, earlier, key):
    """The logarithms of earlier outcomes, moved to this job's input size along a fitted power law."""
    outcomes = np.log([max(other[key], 1) for other in earlier])
    if len(earlier) < 5 or not all(other.get("input_bytes") for other in [job, *earlier]):
        return outcomes
    gaps = np.log([job["input_bytes"] / other["input_bytes"] for other in earlier])
    return outcomes + gaps * (np.clip(-np.polyfit(gaps, outcomes, 1)[0], 0, 2) if gaps.std() > 1e-3 else 0)


def grades(p50, p90, truth):
    """Error, cover and pinball loss."""
    slack = np.log(p90 / truth)
    return np.abs(np.log(p50 / truth)).mean(), (slack > -1e-9).mean(), np.where(slack > 0, 0.1, -0.9) @ slack / 20


def score_forecasts(jobs, rows, outcome):
    key, kinds, ours, theirs = OUTCOMES[outcome], completed_by_kind(sorted(jobs, key=end_of)), [], []
    for job, row in zip(jobs, rows):
        if job["status"] != "completed" or job["runtime"] < 60:
            continue
        moments = np.linspace(0.025, 0.975, 20) * job["runtime"]
        steps = [bisect.bisect(job["t"], moment) for moment in moments]
        least = moments if outcome == "runtime" else np.maximum.accumulate([MIB] + job["memory"])[steps]
        said = ([row[f"{outcome}_{quantile}"][step] or 0 for step in steps] for quantile in ("p50", "p90"))
        ours.append(grades(*(np.maximum(values, least) for values in said), job[key]))
        earlier = [other for other in kinds[job.get("user"), job.get("name")] if end_of(other) <= job["start"]]
        guess = least * (2 if outcome == "runtime" else 1)
        plain = np.exp(np.quantile(rescaled(job, earlier[-200:], key), [0.5, 0.9])) if earlier else (guess, 2 * guess)
        theirs.append(grades(*(np.maximum(values, least) for values in plain), job[key]))
    for title, *figures in zip(("error", "p90 cover", "p90 pinball"), np.mean(ours, 0), np.mean(theirs, 0)):
        show(f"{outcome} {title}", *figures)


def score_grants(jobs, rows):
    totals = np.zeros((2, 2))
    for job, row in zip(jobs, rows):
        need, seconds = np.array(job["memory"], float), np.diff(job["t"], prepend=0)
        following = np.maximum(100 * MIB, 1.15 * np.maximum.accumulate([0] + job["memory"]))
        for total, grant in zip(totals, (row["grant"], following)):
            spare = np.array(grant[:-1], float) - need
            total += spare.clip(0) @ seconds / 1024 / MIB / 3600, 100 * (spare < 0).sum() / len(jobs)
    show("waste, GiB-hours", *totals[:, 0])
    show("holds in 100 jobs", *totals[:, 1])


def killed(job, at_sec, status, peak=None):
    kept = bisect.bisect(job["t"], at_sec)
    curve = {key: job.get(key) and job[key][:kept] for key in ("t", "memory", "cpu")}
    return job | curve | {"runtime": at_sec, "status": status, "peak_memory": peak or max(curve["memory"], default=MIB)}


def under_limit(job, outcome, limit):
    """The job as it would have gone under a limit, and what it needed."""
    job = job | {"requested_memory": None, "requested_walltime": None}
    if outcome == "runtime":
        need, job = job["runtime"], job | {"requested_walltime": limit}
        return killed(job, limit, "timeout") if need > limit else job, need
    need = max(job["memory"])
    job |= {"requested_memory": limit, "peak_memory": need}
    over = [t for t, memory in zip(job["t"], job["memory"]) if memory > limit]
    return killed(job, over[0] - 0.001, "oom", limit) if over else job, need


def score_warnings(jobs, outcome, options):
    typical = {kind: np.median([job[OUTCOMES[outcome]] for job in runs])
               for kind, runs in completed_by_kind(jobs).items()}
    jobs, draw = [job for job in jobs if job["status"] == "completed"], random.Random(1)
    limits = [int(typical[job.get("user"), job.get("name")] * 0.7 * (3 / 0.7) ** draw.random()) + 1 for job in jobs]
    jobs, needs = zip(*(under_limit(job, outcome, limit) for job, limit in zip(jobs, limits)))
    resource, early, right = "time" if outcome == "runtime" else "memory", [], []
    for job, row, excess in zip(jobs, replay(jobs, options), np.log(np.divide(needs, limits))):
        warned_sec = row[f"{resource}_warning_at"]
        if excess >= 0.1:
            early.append(warned_sec is not None and warned_sec <= job["runtime"] / 2)
        if warned_sec is not None and (excess >= 0.1 or excess <= -0.1 and job["runtime"] >= 30):
            right.append(excess > 0)
    show(f"{resource} warning early recall", np.mean(early))
    show(f"{resource} warning precision", np.mean(right))


def score_trace(args):
    jobs = [json.loads(line) | ({"input_bytes": None} if args.no_input_size else {}) for line in read_lines(args.file)]
    jobs, options = [job for job in jobs if job.get("t")], ["--no-matching"] * args.no_matching
    rows = replay(jobs, options)
    for outcome in OUTCOMES:
        score_forecasts(jobs, rows, outcome)
    score_grants(jobs, rows)
    for outcome in OUTCOMES:
        score_warnings(jobs, outcome, options)


def swf_jobs(path):
    for line in read_lines(path):
        if line.lstrip().startswith(";"):
            continue
        _, submit, wait, runtime, given, _, _, asked, walltime, kib, _, user, _, program, queue = \
            map(float, line.split()[:15])
        cpus = max(asked if asked > 0 else given, 1)
        if min(runtime, walltime) > 0 and min(wait, user) >= 0:
            yield {"user": str(user), "name": f"p{program:.0f}" if program >= 0 else None, "queue": str(queue),
                   "submit": submit, "start": submit + wait, "runtime": runtime, "status": "completed", "cpus": cpus,
                   "requested_walltime": walltime, "requested_memory": int(kib * 1024 * cpus) if kib > 0 else None}


def mean_of_last_two(jobs):
    ends = defaultdict(list)
    for number, job in enumerate(jobs):
        own = ends[job["user"]]
        last = own[:bisect.bisect(own, (job["submit"],))][-2:]
        yield (last[0][2] + last[1][2]) / 2 if len(last) == 2 else None
        bisect.insort(own, (end_of(job), number, job["runtime"]))


def score_log(args):
    jobs = sorted(swf_jobs(args.file), key=lambda job: job["submit"])[:60000]
    rows, first = replay(jobs), len(jobs) // 5
    truth, request = (np.array([job[key] for job in jobs[first:]]) for key in ("runtime", "requested_walltime"))
    p50, p90, last_two = (np.clip([value or np.inf for value in values[first:]], 1, request) for values in (
        [row["runtime_p50"][0] for row in rows], [row["runtime_p90"][0] for row in rows], [*mean_of_last_two(jobs)]))
    show("accuracy", *(np.exp(-np.abs(np.log(guess / truth))).mean() for guess in (p50, last_two)))
    show("p90 cover", (truth <= p90)[truth <= request].mean())


def ernest(job, earlier):
    earlier = [other for other in earlier if other["node"] == job["node"]] or earlier
    terms = np.array([[1, run["input_bytes"] / 1e9 / run["cpus"], np.log(run["cpus"]), run["cpus"]]
                      for run in [job, *earlier]])
    return terms[0] @ nnls(terms[1:], [other["runtime"] for other in earlier])[0]


def blind_to_nodes(job, earlier):
    return np.exp(np.median(rescaled(job, earlier, "runtime")))


def table_folds(args):
    folds = defaultdict(list)
    rows = [row for row in csv.DictReader(read_lines(args.file))
            if float(row["runtime_s"]) >= 1 and float(row["input_bytes"] or 0) > 0]
    for row in rows:
        fold = row["cpus"] if args.task == "cpus" else zlib.crc32((row["name"] + row["node_type"]).encode()) % 5
        folds[fold].append({"name": " ".join(row[column] for column in ["name", *args.settings.split(",")] if column),
                            "node": row["node_type"], "cpus": int(row["cpus"]), "runtime": float(row["runtime_s"]),
                            "input_bytes": int(float(row["input_bytes"])), "status": "completed"})
    return list(folds.values())


def score_unseen(args):
    folds, baseline, results = table_folds(args), ernest if args.task == "cpus" else blind_to_nodes, []
    for fold in folds:
        seen = [job for other in folds if other is not fold for job in other]
        random.Random(1).shuffle(seen)
        kinds = completed_by_kind(seen)
        unseen = [job for job in fold if len(kinds[None, job["name"]]) >= 5]
        rows = replay([job | {"start": at} for at, job in enumerate(seen)] + [job | {"start": 1e7} for job in unseen])
        results += [np.divide([row["runtime_p50"][0], baseline(job, kinds[None, job["name"]]), row["runtime_p90"][0]],
                              job["runtime"]) for job, row in zip(unseen, rows[len(seen):])]
    ratios = np.array(results)
    show("median error", *np.median(np.abs(ratios[:, :2] - 1), 0))
    show("p90 cover", (ratios[:, 2] >= 1).mean())


def main():
    tasks = {"trace": score_trace, "log": score_log, "cpus": score_unseen, "nodes": score_unseen}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("file")
    parser.add_argument("--no-input-size", action="store_true")
    parser.add_argument("--no-matching", action="store_true")
    parser.add_argument("--settings", default="")
    args = parser.parse_args()
    print(f"{'':28}{'headroom':>10}{'baseline':>10}{'ratio':>8}")
    tasks[args.task](args)


if __name__ == "__main__":
    main()
