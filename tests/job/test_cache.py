"""The cache that a job reuses: how it is measured without a cgroup, and how it counts in requests and advice."""
import json
import re
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, GIB, MIB, advised_bytes, program
from runs import START, plain

LOOKUP = program("lookup")
TABLE_BYTES = 48 * MIB

# Each step of these goes on until the supervisor must have looked, which it does every few milliseconds.
# Lookups also go on until they can have touched every page, however slow the machine is.
PRELUDE = """
import mmap, os, random, time
def for_a_while(step, least=3):
    end = time.monotonic() + 0.5
    while (least := least - 1) >= 0 or time.monotonic() < end:
        step()
def stream(path):
    with open(path, "rb", buffering=0) as file:
        while file.read(1 << 20):
            time.sleep(0.003)
"""
REUSES = {
    "pread": "fd = os.open('table', 0); for_a_while(lambda: os.pread(fd, 1, random.randrange(48 << 20)), 30000)",
    "seek": "f = open('table', 'rb'); for_a_while(lambda: (f.seek(random.randrange(48 << 20)), f.read(1)), 30000)",
    "mmap": "f = open('table', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close(); for_a_while(lambda: m[::4096])",
    "passes": "stream('table'); stream('table'); stream('table')",
    "programs": "for_a_while(lambda: os.system('cksum table >/dev/null'))",
    "beside a stream": "stream('other'); stream('table'); stream('table')",
}


@pytest.fixture
def disk(headroom):
    """The job's folder, which is never in tmpfs, with two files in it."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for name in "table", "other":
            with open(Path(folder, name), "wb") as file:
                file.truncate(TABLE_BYTES)
        headroom.popen["cwd"] = folder
        yield Path(folder)


def watch(headroom, script):
    return headroom.run("--mode", "process", "--interval", "10ms", "--", sys.executable, "-c", PRELUDE + script)


@pytest.mark.parametrize("way", REUSES)
def test_a_file_that_is_reused_counts_once_and_is_no_part_of_the_peak(headroom, disk, way):
    result = watch(headroom, REUSES[way])
    assert result.record["reuse_is_measured"] and result.record["reused_cache"] == TABLE_BYTES
    assert result.record["peak_memory"] < 30 * MIB and "reuses 48 MiB of files" in result.stderr
    assert advised_bytes(result.stderr) > TABLE_BYTES + result.record["peak_memory"]


@pytest.mark.parametrize("line", ["md5sum table other", "cat table | tr a b | tr b c | md5sum", "dd if=table of=copy",
                                  "cp --sparse=never table copy", "dd if=/dev/zero of=copy bs=1M count=60"])
def test_one_pass_counts_for_nothing(headroom, disk, line):
    record = headroom.run("--mode", "process", "--interval", "5ms", "-c", line).record
    assert record["reuse_is_measured"] and "reused_cache" not in record


def test_a_file_in_tmpfs_is_not_cache(headroom):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        headroom.popen["cwd"] = folder
        record = watch(headroom, "open('table', 'w').truncate(48 << 20)\n" + REUSES["pread"]).record
    assert not (record.get("reuse_is_measured") and record.get("reused_cache"))


@pytest.mark.parametrize("line", [f"{LOOKUP} pread table 100000", "cat table table table"])
def test_reuse_that_no_look_saw_is_kept_as_a_bound(headroom, disk, line):
    result = headroom.run("--mode", "process", "--interval", "1h", "-c", f"sleep 0.3; {line} >/dev/null")
    assert "reuse_is_measured" not in result.record and result.record["reused_cache"] >= 0.9 * TABLE_BYTES


def run(i, **keys):
    return plain(i, start=START + 1000 * i, runtime=100, peak_memory=20 * MIB, requested_memory=800 * MIB,
                 requested_walltime=1800, t=[1, 100], memory=[20 * MIB] * 2) | keys


def measured(mebibytes):
    return {"reused_cache": mebibytes * MIB, "reuse_is_measured": True}


def tries_after(headroom, kinds, **keys):
    trace = "".join(json.dumps(run(i, **kind)) + "\n" for i, kind in enumerate([*kinds, keys]))
    rows = map(json.loads, headroom("replay", "--requests", "-", input=trace).stdout.splitlines())
    return next({key: row[key] for key in ("memory", "walltime")} for row in rows if row["id"] == str(len(kinds)))


BOUND, OLD = {"reused_cache": 5 * GIB}, {"mode": "scheduler", "cache_peak": 150 * MIB}
OLD_WARM = {"cache_peak": 4096, "input_bytes": 150 * MIB, "read": [0, 151 * MIB]}


@pytest.mark.parametrize("kinds, mebibytes", [
    ([{}] * 6, 0), ([measured(0) | {"cache_peak": 700 * MIB}] * 6, 0), ([measured(150)] * 6, 150),
    ([measured(150)] + [measured(0)] * 5, 150), ([measured(150)] + [{}] * 5, 150), ([measured(150)] + [BOUND] * 5, 150),
    ([OLD] * 6, 150), ([OLD_WARM] * 6, 150), ([OLD] * 5 + [measured(0)], 150),
    ([OLD] * 5 + [measured(0)] * 3, 0), ([OLD] * 5 + [measured(0) | OLD], 0)])
def test_the_first_try_has_room_for_reused_cache(headroom, kinds, mebibytes):
    assert 20 + mebibytes < tries_after(headroom, kinds)["memory"][0] / MIB < 100 + 1.1 * mebibytes


@pytest.mark.parametrize("kinds", [[measured(5000)] * 6, [BOUND] * 6,
                                   [measured(0) | {"runtime": 1}] * 3 + [BOUND] * 5])
def test_cache_keeps_the_owners_request_and_never_raises_it(headroom, kinds):
    assert tries_after(headroom, kinds)["memory"] == []


def test_a_run_that_was_brief_thanks_to_its_cache_is_no_false_start(headroom):
    kinds = [{"runtime": 200}] * 6 + [measured(150) | {"runtime": 1}]
    assert tries_after(headroom, kinds)["memory"][0] > 170 * MIB


def test_a_larger_input_may_be_the_file_that_is_reused(headroom):
    kinds = [measured(100) | {"input_bytes": 100 * MIB}] * 6
    assert tries_after(headroom, kinds, input_bytes=200 * MIB)["memory"][0] > 220 * MIB


def test_a_stalled_run_is_only_a_lower_bound(headroom):
    stalled = measured(150) | {"stalled": True, "requested_memory": 64 * MIB, "owner_memory": 800 * MIB}
    assert tries_after(headroom, [measured(0)] * 60 + [stalled])["memory"][0] > 170 * MIB
    assert [tries_after(headroom, [stalled] * 6)[key] for key in ("memory", "walltime")] == [[], []]
    assert tries_after(headroom, [stalled | {"status": "timeout", "runtime": 1800}] * 6)["walltime"] == []


def predict(headroom, memory):
    (headroom.folder / "job.sh").write_text(f"#!/bin/sh\n#SBATCH -J sort --mem={memory} --time=3\n")
    return json.loads(headroom("predict", "--json", "job.sh").stdout)[0]


def test_predict_advises_the_cache_and_sees_no_doom_or_waste_in_it(headroom):
    headroom.learn(run(i, **measured(500)) for i in range(6))
    for memory in "100M", "800M":
        answer = predict(headroom, memory)
        assert answer["verdict"] == "fits" and answer["peak_p90"] < 30 * MIB and answer["cache_room"] >= 500 * MIB
        assert 520 < int(re.search(r"--mem=(\d+)M", answer["request"])[1]) <= 800


def test_a_bound_is_no_reason_to_advise_more(headroom):
    headroom.learn(run(i, **BOUND) for i in range(6))
    assert "--mem=800M" in predict(headroom, "800M")["request"]


def test_reports_count_the_cache_and_history_keeps_it(headroom):
    headroom.learn([run(0, **measured(150)), run(1, **measured(150), stalled=True)])
    assert [(r["reused_cache"], r.get("stalled")) for r in headroom.export()] == [(150 * MIB, None), (150 * MIB, True)]
    assert "reused cache 150 MiB" in headroom("show", "0").stdout and "stalled" in headroom("show", "1").stdout
    assert re.search(r"^sort .* 800 MiB.* 2\d\d MiB, ", headroom("report").stdout, re.MULTILINE)


@pytest.mark.parametrize("own, least, most", [(0, 1, 2), (1000, 4, 8)])
def test_a_block_has_room_for_shared_cache_once_and_for_each_tasks_own(headroom, own, least, most):
    (headroom.folder / "tasks").write_text("sort x\n" * 4)
    headroom.learn(run(i, command="sort x", cache_peak=own * MIB, **measured(1000)) for i in range(6))
    node = "--node-cpus", 4, "--node-memory", "16G", "--queue-limit", "1h"
    block, = json.loads(headroom("plan", "--json", *node, "tasks").stdout)["blocks"]
    assert least * GIB < block["memory"] < most * GIB
