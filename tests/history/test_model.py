"""Further resources, attributes and the parts of a run, from the history to every reader."""
import json

import pytest

from harness import GIB, MIB
from runs import ALLOCATION, START, plain, running, watched

FURTHER = ALLOCATION | {
    "account": "physics",
    "attributes": {"--n": -2.5e-9, "level": "<b>high</b>"},
    "resources": {"processes": {"ceiling": 64}},
    "series": [{"resource": "processes", "device": 0, "t": [1, 20.5, 600], "use": [1, 17, 4]}],
}


@pytest.fixture(params=["local", "shared"])
def stored(headroom, request):
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": request.param, "HEADROOM_INDEX": str(headroom.folder / "index")}
    return headroom


def part(index, count=3, id="job", **keys):
    return watched(id, peak=(index + 1) * 100 * MIB, host=f"n{index}", part=index, part_count=count) | keys


def predicted(headroom):
    return json.loads(headroom("predict", "--json", "--name", "sort").stdout)[0]


def test_further_resources_and_attributes_come_back_as_they_went_in(stored):
    forecast = {"processes": {"ceiling": 64, "p10": 3, "p50": 9, "p90": 70, "risk": 0.25, "risk_at": 90}}
    stored.learn([watched(1, **FURTHER), running(2, start=START + 1, resources=forecast)])
    ended, live = stored.export()
    assert {key: ended[key] for key in FURTHER} == FURTHER
    assert live["resources"] == forecast


def test_show_names_further_resources_and_attributes(headroom):
    headroom.learn([watched(1, **FURTHER)])
    shown = headroom("show", "1").stdout
    assert "account physics" in shown and "level <b>high</b>" in shown
    assert "Processes peak 17, limit 64" in shown


def test_a_parameter_or_a_foreign_key_does_not_pass_for_an_attribute(headroom):
    headroom.learn([plain(1, attributes={"nodes": 5000, "qos": 1}, tasks=["align", "sort"])])
    [run] = headroom.export()
    assert run["attributes"] == {"param nodes": 5000, "param qos": 1} and not {"nodes", "tasks"} & set(run)


def test_an_unknown_resource_is_skipped(headroom):
    series = [{"resource": "qubits", "t": [1], "use": [2]}]
    headroom.learn([plain(1, series=series, resources={"qubits": {"ceiling": 1}})])
    assert not {"series", "resources"} & set(headroom.export()[0])


@pytest.mark.parametrize("keys, message", [
    ({"part": 3, "part_count": 3}, "less than"),
    ({"account": [1]}, "wrong type"),
    ({"series": [{"resource": "processes", "t": [2, 1], "use": [1, 1]}]}, "goes back"),
    ({"series": [{"resource": "processes", "t": [1], "use": []}]}, "as long as"),
    ({"parts": [{"host": "n0", "status": "fine"}]}, "status"),
])
def test_bad_further_keys_are_refused(headroom, keys, message):
    assert message in headroom("import", "-", input=json.dumps(plain(1, **keys)), status=1).stderr


def test_a_run_with_long_series_stays_within_2_kib(headroom):
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": "shared", "HEADROOM_INDEX": str(headroom.folder / "index")}
    series = [{"resource": "processes", "device": device, "t": list(range(600)),
               "use": [i * 7919 % 100003 for i in range(600)]} for device in range(16)]
    headroom.learn([watched(1, series=series)])
    assert sum(path.stat().st_size for path in (headroom.history / "runs").iterdir()) <= 2048
    assert [max(each["use"]) for each in headroom.export()[0]["series"]] == [max(series[0]["use"])] * 16


def test_parts_are_one_run_to_every_reader(stored):
    for index in (2, 0, 1, 0):
        stored.learn([part(index)])
    (run,) = stored.export()
    assert (run["id"], run["status"], run["host"], run["peak_memory"]) == ("job", "completed", "n2", 300 * MIB)
    assert (run["nodes"], run["cpu_seconds"], run["read_bytes"]) == (3, 3 * 1800, 3 * GIB)
    assert [(each["host"], each["memory"] // MIB) for each in run["parts"]] == [("n2", 300), ("n1", 200), ("n0", 100)]
    assert len(run["events"]) == 2 and "missing_nodes" not in run
    assert len(stored("history").stdout.splitlines()) == 2
    assert "3 nodes" in stored("show", "jo").stdout
    assert json.loads(stored("report", "--json").stdout)["total"]["runs"] == 1
    forecast = predicted(stored)
    assert (forecast["similar_runs"], forecast["peak_p50"]) == (1, pytest.approx(300 * MIB, rel=0.2))


def test_an_oom_on_any_node_is_the_runs(headroom):
    headroom.learn([part(0, status="oom", exit_code=137), part(1), part(2)])
    assert [(run["status"], run["exit_code"]) for run in headroom.export()] == [("oom", 137)]
    assert headroom("export", "--status", "completed").stdout == ""


def test_a_missing_part_makes_a_lower_bound(stored):
    stored.learn([part(0), part(1)])
    assert stored.export()[0]["missing_nodes"] == 1
    assert ">200 MiB" in stored("history").stdout
    assert json.loads(stored("report", "--json").stdout)["over_requesters"] == []
    stored.learn([part(2)])
    assert "missing_nodes" not in stored.export()[0]


def test_each_node_keeps_its_own_checkpoint(headroom):
    headroom.learn(running("job", host=f"n{i}", part=i, part_count=2) for i in range(2))
    assert len(list((headroom.history / "running").iterdir())) == 2
    assert headroom("top", "--once").stdout.startswith("1 running")


def test_forget_removes_every_part(stored):
    stored.learn([part(0), part(1), part(2), part(0, id="job2")])
    assert stored("forget", "job").stdout == "forgot 1 run\n"
    assert [run["id"] for run in stored.export()] == ["job2"]
    assert not any(b"n2\0" in path.read_bytes() for path in stored.history.rglob("*") if path.is_file())


def test_a_merged_run_survives_export_and_import(headroom):
    headroom.learn([part(0), part(1)])
    merged = headroom.export()
    headroom("forget", "--all")
    headroom.learn(merged)
    assert headroom.export() == merged


def test_a_thousand_parts_merge_into_a_bounded_run(headroom):
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": "shared", "HEADROOM_INDEX": str(headroom.folder / "index"),
                     "HEADROOM_HISTORY_RUNS": "10"}
    headroom.learn(part(i, 1000) for i in range(1000))
    (run,) = headroom.export()
    assert (run["nodes"], len(run["parts"]), run["peak_memory"]) == (1000, 32, 100_000 * MIB)
    assert predicted(headroom)["peak_p50"] == pytest.approx(100_000 * MIB, rel=0.2)
    assert sum(path.stat().st_size for path in headroom.history.rglob("*.v1")) <= 4096


def test_a_run_of_many_parts_hides_no_other_from_a_forecast(headroom):
    headroom.learn([watched(i, start=START - i) for i in range(1, 6)] + [part(i, 400) for i in range(400)])
    assert predicted(headroom)["similar_runs"] == 6


def test_replay_merges_parts_and_follows_further_resources(headroom):
    jobs = [part(0, 2), part(1, 2)] + [watched(i, start=START + 1000 * i, submit=None, **FURTHER) for i in range(1, 9)]
    jobs[-1]["resources"] = {"processes": {"ceiling": 8}}
    trace = "".join(json.dumps(job) + "\n" for job in jobs)
    lines = [json.loads(line) for line in headroom("replay", "--forecasts", "-", input=trace).stdout.splitlines()]
    assert len(lines) == 9
    assert lines[-1]["processes_p50"][0] == pytest.approx(17, rel=0.2)
    assert lines[-1]["processes_warning_at"] is not None and lines[-2]["processes_warning_at"] is None
    assert "Processes warnings\n  at limit  1 of 8 jobs" in headroom("replay", "-", input=trace).stdout


@pytest.mark.parametrize("log", [
    "JobID|Account|State|Elapsed\n7|physics|COMPLETED|00:01:00\n7.batch|physics|COMPLETED|00:01:00\n",
    "01/02/2024 03:04:05;E;7.pbs;user=ann account=physics start=1700000000 end=1700000060 Exit_status=0\n",
], ids=["sacct", "pbs"])
def test_importers_read_the_account(headroom, log):
    assert json.loads(headroom("import", "--print", "-", input=log).stdout)["account"] == "physics"
