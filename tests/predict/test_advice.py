"""Advice is pasted where the job ran, and has to work there."""
import json
import re
import shlex

import pytest

from harness import GIB, HOG, MIB, advised_bytes
from runs import plain

PROCESS = "--mode", "process"
GROWS = "--", HOG, 90, 0.5


def advice(stderr, lead="Next time: "):
    return shlex.split(re.findall(f"{lead}(.*)", stderr)[-1])


def set_policy(headroom, text):
    path = headroom.folder / ".config/headroom/policy.conf"
    path.parent.mkdir(parents=True)
    path.write_text(f"[defaults]\n{text}\n")


def in_slurm(headroom, **variables):
    (headroom.folder / "squeue").write_text("#!/bin/sh\nexit 1\n")
    (headroom.folder / "squeue").chmod(0o755)
    return {"SLURM_JOB_ID": "9", "PATH": f"{headroom.folder}:{headroom.env['PATH']}"} | variables


@pytest.mark.parametrize("asked", [("--max-memory", "60M"), ("--memory", "20M", "--max-memory", "60M")])
def test_advice_after_a_memory_ceiling_lets_the_job_finish(headroom, asked):
    pasted = advice(headroom.run(*PROCESS, *asked, *GROWS, status=137).stderr)
    record = headroom.run(*PROCESS, *asked, *pasted, *GROWS).record
    assert pasted[0] == "--max-memory" and record["memory_ceiling"] == int(pasted[1].rstrip("M")) * MIB


def test_advice_after_a_second_kill_still_goes_by_the_completed_runs(headroom):
    """The first killed run is far more like the job than they are."""
    headroom.learn(plain(size, name="grow", input_bytes=size * 1000, peak_memory=size * 50 * MIB) for size in (1, 2, 3))
    (headroom.folder / "data").write_bytes(b"x" * 20000)
    job = *PROCESS, "--name", "grow", "--input", "data", "--max-memory", "40M", HOG, "+1000", 25
    advised = [advised_bytes(headroom.run(*job, status=137, env={"LOGNAME": "ann"}).stderr) for _ in range(2)]
    assert min(advised) > 600 * MIB


def test_advice_after_a_time_ceiling_lets_the_job_finish(headroom):
    pasted = advice(headroom.run("--max-time", "0.2s", "sleep", 1, status=124).stderr)
    assert headroom.run("--max-time", "0.2s", *pasted, "sleep", 1).record["time_ceiling"] == 60


def test_advice_after_success_is_a_request_within_the_ceilings(headroom):
    asked = "--max-memory", "1G", "--max-time", "50s"
    result = headroom.run(*asked, *advice(headroom.run(*asked, *GROWS).stderr), *GROWS)
    assert 90 * MIB < result.record["memory_request"] < 200 * MIB and result.record["memory_ceiling"] == GIB
    assert result.record["time_request"] == 50 and "you asked for" not in result.stderr


def test_a_warning_names_the_ceiling(headroom):
    headroom.learn(plain(i, name="big", peak_memory=300 * MIB) for i in range(5))
    asked = "--name", "big", "--wait", "--max-memory", "100M"
    pasted = advice(headroom.run(*asked, "true", env={"LOGNAME": "ann"}).stderr, "rerun with ")
    assert headroom.run(*asked, *pasted, "true").record["memory_ceiling"] > 300 * MIB


def test_the_request_is_raised_where_it_set_the_ceiling(headroom):
    set_policy(headroom, "max_growth = 2")
    asked = *PROCESS, "--memory", "30M"
    headroom.run(*asked, *advice(headroom.run(*asked, *GROWS, status=137).stderr), *GROWS)


def test_a_policy_s_limit_is_called_so(headroom):
    set_policy(headroom, "max_memory = 60M")
    said = headroom.run(*PROCESS, *GROWS, status=137).stderr
    assert "no option raises the 60 MiB of your policy" in said.splitlines()[-1]
    assert not re.search("--(max-)?mem", said)


def test_a_ceiling_is_raised_no_further_than_the_policy_allows(headroom):
    set_policy(headroom, "max_memory = 105M")
    said = headroom.run(*PROCESS, "--max-memory", "60M", *GROWS, status=137).stderr
    assert "no option raises the 105 MiB" in said and advice(said)[:2] == ["--max-memory", "105M"]


def test_the_machine_s_size_is_called_so(headroom):
    headroom.learn(plain(i, name="vast", peak_memory=100000 * GIB) for i in range(5))
    said = headroom.run(*PROCESS, "--name", "vast", "--wait", "true", env={"LOGNAME": "ann"}).stderr
    assert re.search("no option raises the .* of (this machine|the enclosing cgroup)", said) and "rerun" not in said


def test_in_a_batch_job_the_advice_is_for_whoever_set_the_limit(headroom):
    def after_oom(job_mib):
        env = in_slurm(headroom, SLURM_MEM_PER_NODE=str(job_mib))
        return headroom.run("--max-memory", "60M", *GROWS, env=env, status=137).stderr.splitlines()[-1]

    assert re.search(r"Next time: --max-memory \d+M$", after_oom(1000))
    assert re.search(r"Next time: --max-memory (\d+M), and for Slurm --mem=\1$", after_oom(100))


def test_advice_to_ranks_is_for_each(headroom):
    launcher = 'for i in 0 1 2; do PMI_RANK=$i PMI_SIZE=3 "$@" & done; wait'
    said = headroom.run(*PROCESS, "--interval", "0.1s", "--", HOG, 40, 2, prefix=["sh", "-c", launcher, "sh"]).stderr
    assert 40 < int(advice(said)[1].rstrip("M")) <= 80


def test_a_task_s_advice_works_in_its_comment(headroom):
    (headroom.folder / "tasks").write_text(f"{HOG} 90 0.5 # headroom: --max-memory 60M\n")
    pasted = shlex.join(advice(headroom("batch", "tasks", status=None).stderr))
    (headroom.folder / "again").write_text(f"{HOG} 90 0.5 # headroom: {pasted}\n")
    headroom("batch", "again")


def request(headroom, *args, lines=None, **popen):
    headroom.env["LOGNAME"] = "ann"
    headroom.learn(plain(i, name="align", peak_memory=4 * GIB, runtime=3600, cpus=4) for i in range(30))
    if lines:
        (headroom.folder / "align").write_text(f"#!/bin/sh\n{lines}\ntrue\n")
    said = headroom("predict", "--json", *args, *(["align"] if lines else ["--name", "align"]), **popen).stdout
    return json.loads(said)[0]["request"]


def test_predict_s_request_is_for_run_outside_a_cluster(headroom):
    record = headroom.run(*request(headroom, "--cpus", 4).split(), "true").record
    assert record["memory_request"] > 4 * GIB and record["time_request"] > 3600 and record["cpu_request"] == 4


@pytest.mark.parametrize("lines, expected", [
    ("#PBS -l select=2:ncpus=4:mem=1gb:ngpus=1:vmem=9gb+1:mem=3gb -l place=scatter",
     "-l select=2:ncpus=4:mem=7gb:ngpus=1:vmem=9gb+1:mem=3gb -l walltime=T"),  # more CPUs than any run had
    ("#PBS -l walltime=1:00:00,select=ncpus=4", "-l select=ncpus=4:mem=5gb -l walltime=T"),
    ("#PBS -l nodes=1:ppn=4:fast,pmem=1gb", "-l nodes=1:ppn=4:fast -l pmem=1280mb -l walltime=T"),
    ("#PBS -l ncpus=4,mem=1gb", "-l mem=5gb -l walltime=T -l ncpus=4"),
    ("#SBATCH -c 4 --mem-per-cpu=100", "--mem-per-cpu=1280M --time=T --cpus-per-task=4"),
    ("#SBATCH -n 2 -c 2 --mem=1G", "--mem=5G --time=T --cpus-per-task=2"),
    ("#SBATCH -c 4 --gres=gpu:a100:2 --mem-per-gpu=1G", "--mem-per-gpu=2304M --time=T --cpus-per-task=4"),
])
def test_a_script_is_advised_in_its_own_way_of_asking(headroom, lines, expected):
    assert re.sub(r"1:\d\d:00", "T", request(headroom, lines=lines)) == expected


def test_snakemake_s_megabytes_are_decimal(headroom):
    resources = request(headroom, "--syntax", "snakemake", "--cpus", 4)
    assert int(re.match(r"mem_mb=(\d+), ", resources)[1]) * 10**6 > 4.4 * GIB


def test_grid_engine_keeps_its_parallel_environment_and_needs_none_for_one_slot(headroom):
    env = {"JOB_ID": "9", "NSLOTS": "4", "PE": "threaded", "SGE_JOB_SPOOL_DIR": "."}
    assert re.fullmatch(r"-l h_vmem=1280M -l h_rt=\S+ -pe threaded 4", request(headroom, "--cpus", 4, env=env))
    assert "-pe" not in request(headroom, "--syntax", "sge", "--cpus", 1)
