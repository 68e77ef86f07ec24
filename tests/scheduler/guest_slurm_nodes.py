"""Jobs of two nodes on a real Slurm with accounting. One fixture runs them side by side."""
import contextlib
import json
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from guest.slurm_support import ask, hooks_are_running, start_slurm
from harness import MIB, events, wait_for

SITE = "/var/lib/site-history"
WAYS = ["hooks", "prefix"]
# On a starved machine a node's monitor can be far behind its first task. The second node's part ends in "-1".
ONCE_WATCHED = "until set -- .local/state/headroom/running/*-1.v1; [ -e $1 ]; do sleep 2; done"
UNEVEN = f"sh -c '{ONCE_WATCHED}; exec hog $((5 + 195 * SLURM_NODEID)) 4'"
LEAKS = f"sh -c '{ONCE_WATCHED}; [ $SLURM_PROCID != 2 ] || exec hog +115 25 115 1'"
JOBS = {
    "hooks-uneven": (f"srun {UNEVEN}", "-p", "hooked", "--mem=400M"),
    "prefix-uneven": (f"srun headroom run -- {UNEVEN}", "--mem=400M"),
    # The leak is in the node's second step, which is on that node alone, and the script goes on after it.
    "hooks-leak": (f"srun sh -c '{ONCE_WATCHED}'; srun -N1 -n1 -w n2 hog +115 25 115 1; true",
                   "-p", "hooked", "--mem=100M"),
    # The leak is in the second rank of the second node.
    "prefix-leak": (f"srun -m arbitrary -w n1,n2,n2 -n3 headroom run -- {LEAKS}", "--ntasks-per-node=2", "--mem=100M"),
}
SACCT = ("JobID,Cluster,JobName,User,State,ExitCode,Submit,Start,Elapsed,Timelimit,NCPUS,NNodes,NTasks,ReqMem,"
         "MaxRSS,AveRSS,TotalCPU")


def closing_line(user, job):
    def lines():
        return re.findall(r"headroom: (?:done in|failed|out of memory on).*", user.output(job))

    with contextlib.suppress(AssertionError):
        wait_for(lambda: lines() or time.sleep(1), 400)
    assert lines(), user.output(job)
    return lines()[-1]


@pytest.fixture(scope="module")
def cluster():
    slurm = start_slurm("-2", "-a")
    Path("/etc/headroom").mkdir(exist_ok=True)
    Path("/etc/headroom/policy.conf").write_text(f"[defaults]\nsite_history = {SITE}\n")
    users = {name: slurm.user(name) for name in JOBS}

    def submit(name, *more):
        return users[name].submit(*JOBS[name], "-N2", f"--job-name={name}", *more)

    jobs = {name: submit(name) for name in JOBS}
    advice, reruns = {}, {}
    for way in WAYS:
        name = f"{way}-uneven"
        advice[way] = re.findall(r"--mem=\w+", closing_line(users[name], jobs[name]))
        reruns[way] = submit(name, *advice[way], "-p", "hooked")  # so one job has both the prefix and the hooks
    slurm.wait(*jobs.values(), *reruns.values())
    wait_for(lambda: time.sleep(1) or not hooks_are_running(), 200)
    yield SimpleNamespace(users=users, jobs=jobs, advice=advice, reruns=reruns, states=slurm.states(),
                          records={name: user.records() for name, user in users.items()},
                          output=lambda name: users[name].output(jobs[name]))
    Path("/etc/headroom/policy.conf").unlink()


@pytest.mark.parametrize("way", WAYS)
def test_advice_is_for_the_fullest_node_and_the_job_succeeds_with_it(cluster, way):
    output = cluster.output(f"{way}-uneven")
    assert output.count("headroom:") == 1 and "n2 was the fullest of 2 nodes" in output, output
    [advice] = cluster.advice[way]
    assert 220 <= int(re.fullmatch(r"--mem=(\d+)M", advice)[1]) <= 300
    rerun = cluster.reruns[way]
    assert cluster.states[rerun] == "COMPLETED", cluster.users[f"{way}-uneven"].output(rerun)
    first, again = cluster.records[f"{way}-uneven"]
    assert (first["status"], again["status"]) == ("completed", "completed")
    assert (first["nodes"], first["tasks"], first["cpus"], first["requested_memory"]) == (2, 2, 2, 400 * MIB)
    assert [(part["host"], part["memory"] // (100 * MIB)) for part in first["parts"]] == [("n2", 2), ("n1", 0)]


@pytest.mark.parametrize("way", WAYS)
def test_a_leak_on_the_second_node_is_warned_of_and_its_oom_is_the_job_s(cluster, way):
    output = cluster.output(f"{way}-leak")
    assert re.search("on n2: likely to run out of memory.*out of memory on n2[^\n]*Next time: --mem=", output,
                     re.DOTALL), output
    [record] = cluster.records[f"{way}-leak"]
    assert (record["status"], record["host"], record["nodes"]) == ("oom", "n2", 2)
    assert events(record, "memory_warning") and record["peak_memory"] >= 100 * MIB


@pytest.mark.parametrize("name", ["hooks-uneven", "prefix-uneven", "prefix-leak"])
def test_an_import_from_sacct_adds_no_second_run(cluster, name):
    user, before = cluster.users[name], cluster.records[name]
    assert len({run.get("job_id") for run in before} - {None}) == len(before), [
        {key: run.get(key) for key in ("id", "name", "status", "placement", "job_id", "host")} for run in before]
    log = user("sacct", "--parsable2", "--format", SACCT)
    assert len(user("headroom", "import", "--print", "-", input=log).splitlines()) == len(before), log
    user("headroom", "import", "-", input=log)
    assert [run["id"] for run in user.records()] == [run["id"] for run in before]


def test_the_site_has_one_run_of_both_nodes_for_each_hooked_job(cluster):
    runs = [json.loads(line) for line in ask("headroom", "export", "--site", SITE).splitlines()]
    assert sorted((run["name"], run["status"], run["host"], len(run["parts"])) for run in runs) == [
        ("hooks-leak", "oom", "n2", 2), *[("hooks-uneven", "completed", "n2", 2)] * 2,
        ("prefix-uneven", "completed", "n2", 2)]
