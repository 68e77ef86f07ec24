"""What a release documented or stored keeps working. `released/` holds its manual's names, and its histories."""
import json
import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT
from runs import ALLOCATION, START, watched

RELEASED = ROOT / "tests/release/released"


def keys_of(value, path):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in {f"{path}.{name}"} | keys_of(item, f"{path}.{name}")}
    return set()


def json_keys(headroom):
    headroom.learn(watched(i, peak=2**28 if i < 6 else 2**30, start=START + 1000 * i) for i in range(9))
    series = [{"resource": "processes", "t": [1], "use": [2]}]
    headroom.learn([watched("part", name="other", reused_cache=2**27, reuse_is_measured=True, stalled=True,
                            part=0, part_count=2, account="physics", series=series,
                            resources={"processes": {"ceiling": 8}}, **ALLOCATION)])
    (headroom.folder / "tasks").write_text("true\ntrue # headroom: --memory 1P\n")
    node = "--node-cpus", 4, "--node-memory", "4G", "--queue-limit", "1h"
    outputs = {
        "export": headroom("export").stdout,
        "replay": headroom("replay", "--forecasts", "learn.jsonl").stdout,
        "predict": headroom("predict", "--json", "--explain", "--name", "sort", "sbatch", "--wrap=sort").stdout,
        "report": headroom("report", "--json").stdout,
        "plan": headroom("plan", "--json", *node, "tasks", status=1).stdout,
        "doctor": headroom("doctor", "--json").stdout,
        "policy": headroom("policy", "explain", "--json").stdout,
    }
    headroom("batch", "--mode", "process", "tasks", status=1)
    outputs["batch-log"] = (headroom.folder / "tasks.headroom-log").read_text()
    lists = {name: [json.loads(line) for line in text.splitlines()] for name, text in outputs.items()}
    keys = {key for name, values in lists.items() for key in keys_of(values, f"key {name}")}
    return {re.sub(r"^key policy\.\w+\.", "key policy.KEY.", key) for key in keys}


def options(headroom):
    for command in re.findall(r"^  ([a-z]+) ", headroom("--help").stdout, re.MULTILINE):
        yield f"command {command}"
        for line in re.findall(r"^ +((?:-\w, )?--[a-z-]+)", headroom(command, "--help").stdout, re.MULTILINE):
            yield from (f"option {command} {option}" for option in line.split(", "))


def functions():
    table = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "predictor/libheadroom.so"], text=True)
    return {f"function {name}" for name in re.findall(r" T (hr_\w+)", table)}


def test_what_the_released_manual_shows_is_still_offered(headroom):
    offered = json_keys(headroom) | set(options(headroom)) | functions()
    assert sorted(set((RELEASED / "documented").read_text().splitlines()) - offered) == []


@pytest.mark.parametrize("storage", ["local", "shared"])
@pytest.mark.parametrize("archive", sorted(RELEASED.glob("history-*.tar.gz")), ids=lambda path: path.name)
def test_a_released_history_opens_whole(headroom, archive, storage):
    subprocess.run(["tar", "-xmf", archive, "--no-same-owner", "-C", headroom.folder], check=True)
    os.rename(headroom.folder / storage, headroom.history)
    headroom.env["HEADROOM_INDEX"] = str(headroom.folder / "index")
    stored = [json.loads(line) for line in (headroom.folder / "runs.jsonl").read_text().splitlines()]
    headroom.run("--mode", "process", "true")
    *old, new = headroom.export()
    assert [{key: run.get(key) for key in expected} for run, expected in zip(old, stored, strict=True)] == stored
    assert new["name"] == "true"
    assert json.loads(headroom("predict", "--json", "--name", "sort").stdout)[0]["similar_runs"] > 0


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("site-*.tar.gz")), ids=lambda path: path.name)
def test_a_released_site_history_opens_whole(headroom, archive):
    subprocess.run(["tar", "-xmf", archive, "--no-same-owner", "-C", headroom.folder], check=True)
    stored = [json.loads(line) for line in (headroom.folder / "runs.jsonl").read_text().splitlines()]
    read = [json.loads(line) for line in headroom("export", "--site", "site").stdout.splitlines()]
    assert len(stored) == 43
    assert [{key: run.get(key) for key in expected} for run, expected in zip(read, stored, strict=True)] == stored
