"""A job counts once, whether it was prefixed, hooked, imported or all three."""
import itertools
import json
import time

import pytest

from harness import GIB, MIB
from runs import START, plain, watched

JOB = {"scheduler_job": "77", "job_id": "77", "cluster": "alpha", "label": "sim", "try": 0}


def prefixed(id="prefixed", **keys):
    return watched(id, name="solver", start=START + 3, runtime=595) | JOB | keys


def hooked(id="hooked", **keys):
    return watched(id, name="sim", start=START + 1, command=None, arguments=None) | JOB | keys


def logged(id="logged", **keys):
    return plain(id, name="sim", runtime=601, peak_memory=GIB) | JOB | {"try": None} | keys


def ids(headroom, *options):
    return [json.loads(line)["id"] for line in headroom("export", *options).stdout.splitlines()]


def similar(headroom, name):
    return json.loads(headroom("predict", "--json", "--name", name).stdout)[0]["similar_runs"]


def sacct(*rows, more=""):
    return f"JobID|JobName|State|Start|Elapsed|MaxRSS{more}\n" + "".join(
        f"{job}|{name}|{state}|{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(start))}|00:{minutes:02}:00|1G"
        + "".join(f"|{cell}" for cell in cells) + "\n" for job, name, state, start, minutes, *cells in rows)


def test_the_record_that_tells_most_is_kept_in_any_order(headroom):
    records = [prefixed, hooked, logged]
    orders = [order for count in (2, 3) for order in itertools.permutations(records, count)]
    for turn in range(3):
        headroom.learn(order[turn](f"{job}-{order[turn].__name__}", job_id=str(job), scheduler_job=str(job))
                       for job, order in enumerate(orders) if turn < len(order))
    assert sorted(ids(headroom)) == sorted(f"{job}-{'prefixed' if prefixed in order else 'hooked'}"
                                           for job, order in enumerate(orders))
    assert json.loads(headroom("report", "--json").stdout)["total"]["runs"] == len(orders)
    assert len(headroom("history", "-n", 5).stdout.splitlines()) == 6
    # Under each of its names it is one run too.
    assert (similar(headroom, "sim"), similar(headroom, "solver")) == (12, 10)
    assert len(ids(headroom, "--name", "sim")) == 12


@pytest.mark.parametrize("variables, job", [
    ({}, "77"), ({"SLURM_ARRAY_JOB_ID": "70", "SLURM_ARRAY_TASK_ID": "7"}, "70_7")], ids=["job", "array"])
def test_importing_a_job_that_was_watched_adds_nothing(headroom, variables, job):
    record = headroom.run("--mode", "process", "true", env={"SLURM_JOB_ID": "77", "SLURM_JOB_NAME": "sim"} | variables)
    log = sacct((job, "sim", "COMPLETED", record.record["start"] - 2, 1))
    assert "added 0 runs, 1 already there" in headroom("import", "-", input=log).stderr
    assert ids(headroom) == [record.record["id"]]


def test_the_commands_of_a_script_are_its_runs(headroom):
    headroom.learn([prefixed(1, runtime=100), prefixed(2, start=START + 200, runtime=100), hooked(), logged()])
    assert ids(headroom) == ["1", "2"] and ids(headroom, "--name", "sim") == ["hooked"]
    assert headroom("show", "hooked").stdout.startswith("Run       hooked")


@pytest.mark.parametrize("keys", [{"runtime": 20}, {"peak_memory": 100 * MIB}], ids=["brief", "small"])
def test_a_command_that_is_a_small_part_of_its_job_does_not_hide_it(headroom, keys):
    headroom.learn([prefixed(**keys), hooked()])
    assert ids(headroom) == ["hooked"] and ids(headroom, "--name", "solver") == ["prefixed"]
    assert headroom("show", "last").stdout.startswith("Run       hooked")


def test_a_log_completes_what_was_not_seen(headroom):
    headroom.env["LOGNAME"] = "ann"
    other = {"job_id": "78", "scheduler_job": "78"}
    headroom.learn([prefixed(status="lost", runtime=500), logged(status="timeout"),
                    prefixed("first node", nodes=2, missing_nodes=1, **other),
                    logged("both nodes", nodes=2, peak_memory=3 * GIB, **other)])
    runs = {run["id"]: run for run in headroom.export()}
    assert (runs["prefixed"]["status"], runs["prefixed"]["runtime"]) == ("timeout", 598)
    assert runs["first node"]["peak_memory"] == 3 * GIB and "missing_nodes" not in runs["first node"]
    assert ids(headroom, "--status", "timeout") == ["prefixed"] and ids(headroom, "--status", "lost") == []
    assert json.loads(headroom("predict", "--json", "--name", "solver").stdout)[0]["completed_runs"] == 1


def test_each_try_of_a_requeued_job_is_kept(headroom):
    starts = [START, START + 605, START + 1210]
    headroom.learn(hooked(f"try{i}", start=starts[i] + 1, **{"try": i}) for i in (0, 2))
    log = sacct(*[(77, "sim", state, start, 10) for state, start in zip(["REQUEUED"] * 2 + ["COMPLETED"], starts)])
    for _ in range(2):
        headroom("import", "-", input=log)
        assert [run["start"] for run in headroom.export()] == [starts[0] + 1, starts[1], starts[2] + 1]


def test_one_number_on_two_clusters_is_two_jobs(headroom):
    headroom.learn([hooked()])
    rows = [(77, "sim", "COMPLETED", START, 10, cluster) for cluster in ("alpha", "beta")]
    headroom("import", "-", input=sacct(*rows, more="|Cluster"))
    assert sorted(run["cluster"] for run in headroom.export()) == ["alpha", "beta"]


def test_so_it_is_in_logs_that_name_no_cluster(headroom):
    for start, minutes in [(START, 10), (START + 300, 25)] * 2:
        headroom("import", "-", input=sacct((77, "sim", "COMPLETED", start, minutes)))
    assert [run["runtime"] for run in headroom.export()] == [600, 1500]


@pytest.mark.parametrize("keys", [{"start": START + 86400}, {"cluster": None, "label": "other"}], ids=["later", "name"])
def test_a_number_that_is_used_again_is_another_job(headroom, keys):
    headroom.learn([hooked(), logged(**keys)])
    assert len(ids(headroom)) == 2


@pytest.mark.parametrize("more, cells", [("", []), ("|Cluster", ["alpha"])], ids=["same id", "new id"])
def test_a_log_that_an_earlier_release_imported_adds_nothing_and_is_read_afresh(headroom, more, cells):
    headroom.learn([plain("slurm-77-20231114", name="sim", label="sim", scheduler_job="77", user=None, runtime=600,
                          peak_memory=32 * GIB)])
    result = headroom("import", "-", input=sacct((77, "sim", "COMPLETED", START, 10, *cells), more=more))
    assert "added 0 runs" in result.stderr
    assert [run["peak_memory"] for run in headroom.export()] == [GIB]


def test_an_earlier_release_s_records_all_stay(headroom):
    old = {"job_id": None, "cluster": None, "try": None}
    headroom.learn([prefixed(**old), hooked(**old), logged(**old)])
    assert len(ids(headroom)) == 3


def test_forgetting_a_job_forgets_its_repeats(headroom):
    headroom.learn([prefixed(), hooked(), logged(), plain("other")])
    assert headroom("forget", "prefixed").stdout == "forgot 1 run\n"
    assert ids(headroom) == ["other"]
