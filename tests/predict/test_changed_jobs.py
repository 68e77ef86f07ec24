"""Which earlier runs count for a job, and that `submit`, `predict` and the job itself agree on it."""
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from submit.test_submit import SCRIPT, start_job, submit  # noqa: F401
from harness import GIB, HOG, MIB, wait_for

UNNAMED = SCRIPT.replace("-J solve ", "")
UUID = "3fa85f64-5717-4562-b3fc-2c963f66af{:02}"


def repeat(headroom, run, **keys):
    """Makes the history twelve runs like this one, of 1 GiB and 15 min."""
    kept = {key: value for key, value in run.items() if not isinstance(value, list) and "job" not in key}
    headroom("forget", "--all")
    headroom.learn(kept | {"id": f"like{i}", "start": time.time() - 9000 * (i + 1), "runtime": 900 + i,
                           "peak_memory": GIB + i * 10**6, "cpu_seconds": None, "node": None} | keys for i in range(12))


def watch(headroom, submitted, *arguments, name="job.sh"):
    assert start_job(headroom, submitted, *arguments, SLURM_JOB_ID="7", SLURM_JOB_NAME=name, SLURM_CPUS_ON_NODE="1",
                     SLURM_MEM_PER_NODE="4096").wait() == 0
    return headroom.export()[-1]


def predict(headroom, *args, **keywords):
    return json.loads(headroom("predict", "--json", *args, **keywords).stdout)[0]


def sparse(path, size):
    path.parent.mkdir(exist_ok=True)
    with open(path, "wb") as file:
        file.truncate(size)


@pytest.mark.parametrize("arguments", [(), ("5",)])
def test_a_rewritten_script_is_a_new_job_and_an_edited_one_is_not(submit, headroom, arguments):  # noqa: F811
    first = f"{HOG} 5 0.01 >/dev/null; sort -n -o a.out /dev/null"
    repeat(headroom, watch(headroom, submit("job.sh", *arguments, script=UNNAMED.format(first)), *arguments))
    for line in first, f"# a comment\necho starting\n{first}", first.replace("a.out", "b.out"):
        assert submit("job.sh", *arguments, script=UNNAMED.format(line).replace("4G", "5G")).lowered == "mem time"
    for line in "./assemble", f"{first}; ./assemble", first.replace("-n", "-R"), first.replace(" 5 ", " 900 "):
        result = submit("job.sh", *arguments, script=UNNAMED.format(line))
        assert result.lowered == "" and "new job: its script has changed" in result.stderr, line
        assert "new job" in headroom("predict", "sbatch", "job.sh", *arguments).stdout


def test_accounting_from_before_a_rewrite_does_not_count_either(submit, headroom):  # noqa: F811
    watch(headroom, submit("job.sh", script=SCRIPT.format(f"{HOG} 5 0.01")), name="solve")
    assert submit("job.sh", script=SCRIPT.format(f"{HOG} 5 0.01")).lowered
    assert "new job" in submit("job.sh", script=SCRIPT.format("./assemble")).stderr


def test_words_that_change_with_every_run_make_no_new_job(headroom):
    for sample in "liver", "lung", "skin", "heart":
        (headroom.folder / "align.sh").write_text(f"#!/bin/sh\nprintenv -- {sample} || true\n")
        similar = predict(headroom, "sh", "align.sh")["similar_runs"]
        said = headroom.run("--mode", "process", "--skip-doomed", "sh", "align.sh").stderr
        assert (similar, "new job" in said) == {"liver": (0, False), "heart": (3, False)}.get(sample, (0, True))


def test_a_generic_name_in_another_folder_is_a_new_job_unless_the_script_is_the_same(submit, headroom):  # noqa: F811
    (headroom.folder / "other").mkdir()
    script = UNNAMED.format(f"{HOG} 5 0.01")
    run = watch(headroom, submit("job.sh", script=script))
    repeat(headroom, run)
    assert submit("-D", "other", "job.sh", script=script).lowered == "mem time"
    assert "in another folder" in submit("-D", "other", "job.sh", script=UNNAMED.format("./assemble")).stderr
    for name, is_new in ("job.sh", True), ("blast", False):
        repeat(headroom, {key: run[key] for key in ("user", "status", "folder")}, name=name)
        assert submit("-J", name, "job.sh", script=script).lowered == "mem time"
        result = submit("-J", name, "-D", "other", "job.sh", script=script)
        assert ("new job" in result.stderr, result.lowered == "") == (is_new, is_new)
        assert (predict(headroom, "sbatch", "-J", name, "-D", "other", "job.sh")["similar_runs"] == 0) == is_new


@pytest.mark.parametrize("trial, real", [("testdir", "realdir"), ("testdir/a.fq", "realdir/a.fq")])
def test_a_far_larger_input_is_a_new_job(submit, headroom, trial, real):  # noqa: F811
    sparse(headroom.folder / "testdir/a.fq", 2 * MIB)
    sparse(headroom.folder / "realdir/a.fq", 20 * GIB)
    script = UNNAMED.format("ls $1")
    repeat(headroom, watch(headroom, submit("job.sh", trial, script=script), trial))
    assert submit("job.sh", trial, script=script).lowered == "mem time"
    result = submit("job.sh", real, script=script)
    assert result.lowered == "" and "new job: its input is over ten times" in result.stderr
    assert "new job" in predict(headroom, "sbatch", "job.sh", real)["reason"]
    sparse(headroom.folder / "realdir/a.fq", 2 * MIB)
    assert submit("job.sh", real, script=script).lowered == "mem time"


def test_an_output_left_by_the_last_run_is_no_input(headroom):
    sparse(headroom.folder / "in.dat", 3 * MIB)
    (headroom.folder / "grow").write_text('#!/bin/sh\nsleep 0.3; rm -f "$2"; truncate -s 900M "$2"\n')
    (headroom.folder / "grow").chmod(0o755)
    command = "./grow", "in.dat", "out.dat"
    for _ in range(2):
        result = headroom.run("--mode", "process", *command)
        assert result.record["input_bytes"] == 3 * MIB and "size of input 2" not in json.dumps(result.record)
    assert re.search("1 similar run: expect", result.stderr) and "extrapolated" not in result.stderr
    assert "on 3.0 MiB of input: 2 similar runs" in headroom("predict", *command).stdout
    assert "new job" in headroom("predict", "./grow", "out.dat", "next.dat").stdout


def test_an_input_that_is_changed_in_place_stays_one(headroom):
    sparse(headroom.folder / "table", 3 * MIB)
    assert headroom.run("--mode", "process", "sed", "-i", "s/a/b/", "table").record["input_bytes"] == 3 * MIB


def test_a_number_may_have_its_digits_grouped(headroom):
    headroom.env["LOGNAME"] = "ann"
    headroom.learn({"id": str(n), "user": "ann", "name": "sim", "command": f"sim --n {n:_}", "start": 10**9 + n,
                    "runtime": n / 10, "status": "completed"} for n in (1000, 2000, 4000, 8000, 16000))
    plain, *grouped = (predict(headroom, "sim", "--n", n)["runtime_p50"] for n in ("20000", "20_000", "20,000"))
    assert plain == pytest.approx(2000, rel=0.1) and grouped == pytest.approx([plain, plain], rel=0.001)


def test_submit_predict_and_the_job_give_one_forecast(submit, headroom):  # noqa: F811
    script = UNNAMED.format(f"{HOG} 5 0.01")
    run = watch(headroom, submit("job.sh", "1", script=script), "1")
    kept = {key: value for key, value in run.items() if not isinstance(value, list) and "job" not in key}
    headroom("forget", "--all")
    headroom.learn(kept | {"id": str(i), "start": time.time() - 9000 * (i + 1), "command": f"job.sh {n}", "node": None,
                           "peak_memory": n * 100 * MIB, "runtime": 900} for i, n in enumerate([2, 4, 8] * 4))
    for n in 2, 8:
        predicted = predict(headroom, "sbatch", "job.sh", n)["peak_p50"]
        assert predicted == pytest.approx(n * 100 * MIB, rel=0.1) == predict(headroom, "job.sh", n)["peak_p50"]
    submitted = submit("job.sh", "8", script=script)
    expected = int(re.search(r"memory lowered.*expect about (\d+) MiB", submitted.stderr)[1]) * MIB
    first = watch(headroom, submitted, "8")["outlooks"][0]
    assert first["t"] == 0 and [expected, first["peak_p50"]] == pytest.approx([predicted] * 2, rel=0.03)


@pytest.mark.parametrize("options, name", [
    (lambda i: (f"cromwell_0a1b2c{i:02}_Align", ""), "Align"),
    (lambda i: (UUID.format(i), f"rule_sort_wildcards_s{i}"), "sort"),
    (lambda i: (f"snakejob.call.{i}.sh", ""), "call")])
def test_a_workflow_tool_s_job_is_known_by_its_rule(submit, headroom, options, name):  # noqa: F811
    rows = [f"{i}|{'|'.join(options(i))}|u|COMPLETED|{int(time.time()) - 9000 * i}|00:15:00|1G" for i in range(1, 13)]
    headroom("import", "-", input="\n".join(["JobID|JobName|Comment|User|State|Start|Elapsed|MaxRSS", *rows]))
    given = "-J", options(99)[0], f"--comment={options(99)[1]}", "job.sh"
    submitted = submit(*given, script=SCRIPT.format("true"))
    assert "from 12 similar runs" in submitted.stderr and predict(headroom, "sbatch", *given)["similar_runs"] == 12
    assert watch(headroom, submitted, name=given[1])["name"] == name


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def test_time_spent_suspended_is_no_run_time(submit, headroom):  # noqa: F811
    os.mkfifo(headroom.folder / "go")
    job = start_job(headroom, submit("job.sh", script=SCRIPT.format(": >began; read <go").replace(" --requeue", "")))
    wait_for((headroom.folder / "began").exists)
    began = time.monotonic()
    time.sleep(0.3)
    members = family(job.pid)
    for number, seconds in (signal.SIGSTOP, 2), (signal.SIGCONT, 0):
        for pid in members:
            os.kill(pid, number)
        time.sleep(seconds)
    (headroom.folder / "go").write_text("\n")
    assert job.wait() == 0
    run = headroom.export()[-1]
    assert run["stopped_seconds"] > 1.5 and run["runtime"] < time.monotonic() - began - 1


def test_a_refusal_that_is_only_quoted_requeues_no_job(submit, headroom):  # noqa: F811
    refusal = "srun: error: Unable to create step for job 7: Memory specification can not be satisfied"
    for line, is_requeued in (refusal.replace("job 7", "job 73"), False), (f"working... {refusal}", True):
        (headroom.folder / "said").write_text(line + "\n")
        submitted = submit("job.sh", script=SCRIPT.format("cat <said >&2"))
        with open(headroom.folder / "errors", "w") as errors:
            start_job(headroom, submitted, stderr=errors, SLURM_JOB_ID="7", SLURM_MEM_PER_NODE="1200").wait()
        calls = headroom.folder / "calls"
        assert (calls.exists() and "requeue 7" in calls.read_text()) == is_requeued
        headroom("forget", headroom.export()[-1]["id"])
