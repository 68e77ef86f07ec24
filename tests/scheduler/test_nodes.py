"""Jobs of several nodes, with each node's variables as srun sets them. guest_slurm_nodes.py has real ones."""
import json
import re

import pytest

from harness import GIB, HOG, MIB, advised_bytes, wait_for
from runs import START, plain, watched

JOB = {"SLURM_JOB_ID": "77", "SLURM_JOB_NAME": "mpi", "SLURM_CLUSTER_NAME": "alpha", "SLURM_JOB_NUM_NODES": "3",
       "SLURM_JOB_NODELIST": "a[08-09],b1-ib", "SLURM_JOB_CPUS_PER_NODE": "2(x3)", "SLURM_CPUS_ON_NODE": "2",
       "SLURM_MEM_PER_NODE": "400"}
HOSTS = ["a08", "a09", "b1-ib"]


def task(node, **more):
    return {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_NODES": 3, "SLURM_STEP_NUM_TASKS": 3, "SLURM_LOCALID": 0,
            "SLURM_STEP_TASKS_PER_NODE": "1(x3)", "SLURM_NODEID": node, "SLURM_PROCID": node} | more


def start_node(headroom, node, line, variables):
    """Each node has a launcher of its own, which lacks the task's variables."""
    settings = " ".join(f"'{key}={value}'" for key, value in variables.items())
    return headroom.start("run", "--mode", "process", "--json", "run.json", "--name", "solver", "-c", line,
                          prefix=["sh", "-c", f'env {settings} "$@"; exit $?', "sh"],
                          env=JOB | {"SLURMD_NODENAME": HOSTS[node]})


def run_nodes(headroom, lines, variables=task):
    """Runs one shell line on each node. They go on once every one has a part, and give what was said."""
    processes = [start_node(headroom, node, f"until [ -e go ]; do sleep 0.1; done; {line}", variables(node))
                 for node, line in enumerate(lines)]
    wait_for(lambda: len(list(headroom.history.glob("running/*.v1"))) == len(lines))
    (headroom.folder / "go").touch()
    return "".join(process.communicate(timeout=180)[1] for process in processes)


def mpi_rank(node):
    return {"OMPI_COMM_WORLD_RANK": node, "OMPI_COMM_WORLD_SIZE": 3, "OMPI_COMM_WORLD_LOCAL_SIZE": 1,
            "OMPI_COMM_WORLD_LOCAL_RANK": 0, "PMIX_NAMESPACE": "1234"}


@pytest.mark.parametrize("variables", [task, mpi_rank])
def test_the_last_node_to_end_advises_for_the_fullest(headroom, variables):
    said = run_nodes(headroom, ["true", f"{HOG} 100 1", f"{HOG} 5 2"], variables)
    assert said.count("headroom:") == 1 and "a09 was the fullest of 3 nodes" in said
    [run] = headroom.export()
    assert 110 * MIB <= advised_bytes(said) <= 1.4 * run["peak_memory"] < 200 * MIB
    assert {"nodes": 3, "tasks": 3, "cpus": 6, "cpus_per_task": 2, "job_id": "77", "try": 0}.items() <= run.items()
    assert [part["host"] for part in run["parts"]][0] == "a09" and len(run["parts"]) == 3
    assert json.loads((headroom.folder / "run.json").read_text())["parts"] == run["parts"]
    assert not list(headroom.history.glob("running/*"))


def test_a_failure_on_any_node_is_the_job_s(headroom):
    said = run_nodes(headroom, ["true", "true", "exit 3"])
    assert "failed with status 3" in said and "Next time" not in said
    assert [(run["status"], run["exit_code"]) for run in headroom.export()] == [("failed", 3)]


def test_a_node_that_writes_no_part_withholds_advice(headroom):
    said = "".join(start_node(headroom, node, "true", task(node)).communicate()[1] for node in (1, 0))
    assert "1 of the job's 3 nodes went unseen" in said and "Next time" not in said
    assert [run["missing_nodes"] for run in headroom.export()] == [1]
    assert json.loads(headroom("predict", "--json", "--name", "solver").stdout)[0]["request"] is None
    headroom("forget", "--all")
    assert headroom.export() == [] and not list(headroom.history.glob("running/*"))


def test_each_step_and_try_is_a_run_of_its_own(headroom):
    for more in {}, {"SLURM_STEP_ID": 1}, {"SLURM_RESTART_COUNT": 1}:
        for node in 2, 1, 0:
            start_node(headroom, node, "true", task(node, **more)).communicate()
    assert [(run["try"], len(run["parts"])) for run in headroom.export()] == [(0, 3), (0, 3), (1, 3)]


def test_a_prefix_in_the_script_sees_one_node_of_three(headroom):
    result = headroom.run("--mode", "process", "true", env=JOB)
    assert "2 of the job's 3 nodes went unseen" in result.stderr and "'srun headroom run'" in result.stderr
    assert "Next time" not in result.stderr
    assert (result.record["nodes"], result.record["missing_nodes"], result.record["cpus"]) == (3, 2, 6)


def test_a_step_on_one_node_is_a_whole_run(headroom):
    one = task(0, SLURM_STEP_NUM_NODES=1, SLURM_STEP_NUM_TASKS=1, SLURM_STEP_TASKS_PER_NODE=1)
    assert "Next time" in start_node(headroom, 1, "true", one).communicate()[1]
    assert [(run["nodes"], run["cpus"], run.get("missing_nodes")) for run in headroom.export()] == [(1, 2, None)]


def test_memory_by_the_cpu_is_advised_for_the_node_with_fewest(headroom):
    uneven = {"SLURM_JOB_CPUS_PER_NODE": "8,2(x2)", "SLURM_MEM_PER_NODE": "", "SLURM_MEM_PER_CPU": 200}
    said = [start_node(headroom, node, f"{HOG} {mib} 0.5", task(node, **uneven)).communicate()[1]
            for node, mib in ((1, 100), (2, 1), (0, 1))]
    assert 55 <= int(re.search(r"--mem-per-cpu=(\d+)M", said[-1])[1]) <= 80


def test_a_node_that_joins_late_has_its_curve_moved(headroom):
    headroom.learn([watched("job", peak=MIB, runtime=600, part=0, part_count=2),
                    watched("job", peak=GIB, runtime=200, part=1, part_count=2, start=START + 400)])
    [run] = headroom.export()
    assert (run["start"], run["runtime"], run["t"][0], run["t"][-1]) == (START, 600, 405, 600)


def test_show_draws_the_nodes_and_their_imbalance(headroom):
    headroom.learn(watched("job", peak=(1 + 3 * (i == 2)) * GIB, host=f"n{i}", part=i, part_count=4) for i in range(3))
    shown = headroom("show", "job").stdout
    assert "the fullest needed 2.0 times the mean" in shown and "1 of them not recorded" in shown
    bars = {host: len(bar) for host, bar in re.findall(r"^ +(n\d) .*? ([#█]+)", shown, re.MULTILINE)}
    assert list(bars) == ["n2", "n0", "n1"] and bars["n2"] == pytest.approx(4 * bars["n0"], abs=3)


def sacct(*jobs):
    rows = ["JobID|JobName|State|Start|Elapsed|NCPUS|NNodes|NTasks|ReqMem|MaxRSS|AveRSS|TotalCPU|Timelimit"]
    for i, (cpus, nodes, tasks, cpu_time) in enumerate(jobs):
        when = f"COMPLETED|2024-05-0{i + 1}T06:00:00|01:00:00|{cpus}|{nodes}"
        rows += [f"{i + 5}|wave|{when}||{16 * nodes}G|||{cpu_time}|02:00:00",
                 f"{i + 5}.0|wave|{when}|{tasks}||1G|1G|{cpu_time}|"]
    return "\n".join(rows) + "\n"


def predict_script(headroom, directives, *options):
    (headroom.folder / "job.sh").write_text(f"#!/bin/sh\n#SBATCH -J wave -t 2:00:00 {directives}\nsrun wave\n")
    return headroom("predict", *options, "job.sh").stdout


def test_an_imported_job_of_four_nodes_fits_its_script(headroom):
    headroom("import", "-", input=sacct(*[(32, 4, 32, "1-07:00:00")] * 3))
    [answer] = json.loads(predict_script(headroom, "-N4 --ntasks-per-node=8 --mem=16G", "--json"))
    assert (answer["verdict"], answer["nodes"], answer["tasks"], answer["cpus"]) == ("fits", 4, 32, 32)
    assert (answer["peak_p50"], answer["runtime_p50"]) == pytest.approx((8 * GIB, 3600), rel=0.05)
    assert re.fullmatch(r"--mem=(9|1[0-2])G --time=(1:[1-5]0|2:00):00 --cpus-per-task=1", answer["request"])


def test_a_script_that_leaves_its_nodes_open_is_spread_like_its_runs(headroom):
    headroom("import", "-", input=sacct(*[(32, 4, 32, "1-07:00:00")] * 3))
    [answer] = json.loads(predict_script(headroom, "-n 32 --mem-per-cpu=2G", "--json"))
    assert (answer["verdict"], answer["nodes"]) == ("fits", 4)
    assert re.match(r"--mem-per-cpu=1[2-5]\d\dM .* --cpus-per-task=1$", answer["request"])


@pytest.mark.parametrize("lines, request_pattern", [
    ("#BSUB -J wave -n 32 -R span[ptile=8] -M 16GB", r"-M (1[89]|2\d)GB .* -n 16"),
    ("#PBS -N wave -l select=4:ncpus=8:mpiprocs=8:mem=16gb", r"-l select=2:ncpus=8:mpiprocs=8:mem=(1[89]|2\d)gb .*"),
    ("#PBS -N wave -l nodes=4:ppn=8,mem=64gb", r"-l nodes=2:ppn=8 .*mem=(3[6-9]|[45]\d)gb.*")],
    ids=["lsf", "pbs", "torque"])
def test_another_count_of_nodes_is_asked_for_as_the_script_asks(headroom, lines, request_pattern):
    headroom("import", "-", input=sacct(*[(32, 4, 32, "1-07:00:00")] * 3))
    (headroom.folder / "job.sh").write_text(f"{lines}\nmpirun wave\n")
    [answer] = json.loads(headroom("predict", "--json", "--nodes", 2, "job.sh").stdout)
    assert re.fullmatch(request_pattern, answer["request"])


def learn_scaling(headroom, counts):
    """64 GiB and 8 h of work are shared out, and each node also takes 1 GiB and half an hour."""
    headroom.learn(plain(f"{n}-{i}", user=None, name="wave", start=START + 10**5 * i + n, runtime=1800 + 28800 / n,
                         nodes=n, tasks=8 * n, cpus_per_task=2, cpus=16 * n, peak_memory=GIB + 64 * GIB // n,
                         cpu_seconds=16 * n * (1800 + 28800 / n)) for n in counts for i in range(3))


def test_predict_compares_counts_of_nodes(headroom):
    learn_scaling(headroom, [1, 2, 8, 32, 64])
    arguments = "predict", "--syntax", "slurm", "--name", "wave", "--nodes", "32,1,2,4,8,64"
    answers = json.loads(headroom(*arguments, "--json").stdout)
    assert [(a["nodes"], a["tasks"], a["cpus"]) for a in answers] == [(n, 8 * n, 16 * n) for n in (1, 2, 4, 8, 32, 64)]
    for answer in answers:
        assert answer["peak_p50"] == pytest.approx(GIB + 64 * GIB / answer["nodes"], rel=0.15)
        assert answer["runtime_p50"] == pytest.approx(1800 + 28800 / answer["nodes"], rel=0.15)
    text = headroom(*arguments).stdout
    assert "NODES" in text and "More than 32 nodes stops paying" in text
    assert re.search(r"Request: --nodes=32 --ntasks=256 --mem=\S+ --time=\S+ --cpus-per-task=2\n", text)


@pytest.mark.parametrize("nodes", [1, 2, 8, 16])
def test_an_untried_count_of_nodes_gets_enough_memory_whether_or_not_it_is_shared_out(headroom, nodes):
    learn_scaling(headroom, [4])
    [answer] = json.loads(headroom("predict", "--json", "--syntax=slurm", "--name=wave", "--nodes", nodes).stdout)
    assert "nodes" in answer["extrapolated"]
    assert int(re.search(r"--mem=(\d+)G", answer["request"])[1]) >= max(17, 1 + 64 / nodes)


@pytest.mark.parametrize("text", ["0", "1.5", "2,,4", "many"])
def test_a_bad_count_of_nodes_is_refused(headroom, text):
    assert "--nodes takes" in headroom("predict", "--nodes", text, "x", status=2).stderr


def test_a_job_that_used_one_of_32_cpus_is_told_that_31_were_idle(headroom):
    headroom("import", "-", input=sacct(*[(32, 1, 1, "59:30.000")] * 3))
    text = predict_script(headroom, "-c 32 --mem=2G")
    assert "31 of its 32 CPUs were idle" in text and text.endswith("--cpus-per-task=1\n")
    assert json.loads(predict_script(headroom, "-c 32 --mem=2G", "--json"))[0]["idle_cpus"] == 31
    assert "31 idle" in headroom("show", "last").stdout
