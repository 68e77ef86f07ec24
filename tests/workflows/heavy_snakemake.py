"""The Snakemake recipe, under whichever Snakemake is on the PATH, on one machine."""
import functools
import re
import shutil
import subprocess

import pytest

from harness import BUILD, MIB, ROOT
from runs import START, plain

RECIPE = f'include: "{ROOT}/contrib/snakemake/headroom.smk"\n'

SNAKEMAKE = shutil.which("snakemake")


@functools.cache
def has_plugins():
    return int(subprocess.check_output([SNAKEMAKE, "--version"], text=True).split(".")[0]) > 7


def write_programs(headroom, **lines):
    (headroom.folder / "bin").mkdir()
    headroom.env["PATH"] = f"{headroom.folder / 'bin'}:{headroom.env['PATH']}"
    for name, line in lines.items():
        (headroom.folder / "bin" / name).write_text(f"#!/bin/bash\n{line}\n")
        (headroom.folder / "bin" / name).chmod(0o755)


@pytest.fixture
def snakemake(headroom):
    headroom.env |= {"LOGNAME": "ann", "PATH": f"{BUILD}:{BUILD / 'tests'}:{headroom.env['PATH']}"}

    def snakemake(rules, *options, status=0):
        if rules:
            (headroom.folder / "Snakefile").write_text(RECIPE + rules)
        result = subprocess.run([SNAKEMAKE, "--cores", "2", "--scheduler", "greedy", *options], cwd=headroom.folder,
                                env=headroom.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                timeout=120)
        assert result.returncode == status, result.stdout
        return result.stdout
    return snakemake


def learn(headroom, *names):
    headroom.learn(plain(f"{name}{i}", name=name, start=START + 1000 * i, peak_memory=700 * MIB, runtime=600)
                   for name in names for i in range(12))


def lines(headroom, name):
    return [tuple(map(int, line.split())) for line in (headroom.folder / name).read_text().splitlines()]


def test_the_example_runs(headroom, snakemake):
    shutil.copytree(ROOT / "contrib/snakemake", headroom.folder, dirs_exist_ok=True)
    snakemake(None)
    assert (headroom.folder / "counts.txt").read_text() == "100000\n"
    assert [(run["name"], run["input_bytes"]) for run in headroom.export()] == [("numbers", None), ("count", 588895)]


def test_every_kind_of_task_is_recorded_once_under_its_rule(headroom, snakemake):
    (headroom.folder / "stats.py").write_text("held = b'x' * 60 * 2**20\nimport time\ntime.sleep(0.5)\n"
                                              "open(snakemake.output[0], 'w')\n")
    snakemake("""
onstart: shell("true")
rule all:
    input: "a 1", "a 2", "b", "c", "d", "e"
rule piped:
    output: "a {n}"
    shell: "seq 3 | sort > {output:q}"
rule stats:
    input: "a 1"
    output: "b"
    script: "stats.py"
rule python:
    output: "c"
    run: shell("touch c")
rule prefixed:
    output: "d"
    shell: "headroom run --name own -- touch d"
rule shadowed:
    output: "e"
    shadow: "minimal"
    shell: "touch e"
rule broken:
    shell: "false | cat"
""" + RECIPE)
    runs = headroom.export()
    assert sorted(run["name"] for run in runs) == ["own", "piped", "piped", "python", "shadowed", "stats"]
    assert next(run["peak_memory"] for run in runs if run["name"] == "stats") > 60 * MIB
    snakemake(None, "broken", status=1)
    assert headroom.export()[-1]["status"] == "failed"


def test_a_rule_is_learnt_from_its_own_runs_and_nothing_is_redone(headroom, snakemake):
    rules = """
rule align:
    output: "{n}.out"
    resources: mem_mb=2000, runtime=60
    shell: "hog 40 0.3; echo {resources.mem_mb} {resources.runtime} > {output}"
"""
    snakemake(rules, *(f"{n}.out" for n in range(5)))
    assert lines(headroom, "4.out") == [(2000, 60)]
    assert "Nothing to be done" in snakemake(None, "4.out")
    snakemake(None, "5.out")
    (memory, minutes), = lines(headroom, "5.out")
    assert 60 < memory < 200 and minutes < 10
    assert {"owner_memory": 2 * 10**9, "owner_walltime": 3600}.items() <= headroom.export()[-1].items()


@pytest.mark.parametrize("more", ["", 'shadow: "shallow"'], ids=["thread", "subprocess"])
def test_attempts_grow_to_the_owner_s_and_then_make_the_owner_s_own_retries(headroom, snakemake, more):
    learn(headroom, "align")
    snakemake(f"""
rule align:
    output: "out"
    retries: 1
    {more}
    resources: mem_mb=lambda wildcards, attempt: 4000 * attempt, runtime="2h"
    shell: "echo {{resources.mem_mb}} {{resources.runtime}} >> {headroom.folder}/tried; false"
""", status=1)
    # A subprocess of Snakemake 9 makes the rule's retries once more by itself.
    *lowered, own, retried = dict.fromkeys(lines(headroom, "tried"))
    assert 740 < lowered[0][0] < 1100 and 10 < lowered[0][1] < 40 and lowered == sorted(lowered)
    assert (own, retried) == ((4000, 120), (8000, 120))


def test_what_is_unset_is_supplied_and_what_is_too_small_is_raised(headroom, snakemake):
    learn(headroom, "unset", "small")
    snakemake("""
rule unset:
    shell: "echo {resources.mem_mb} {resources.mem_mib} {resources.runtime} > unset.txt"
rule small:
    resources: mem="200MB"
    shell: "echo {resources.mem_mb} > small.txt"
""", "unset", "small")
    (memory, mebibytes, minutes), = lines(headroom, "unset.txt")
    assert 740 < memory < 1100 and 0 < memory - mebibytes < 60 and 10 < minutes < 60
    assert 740 < lines(headroom, "small.txt")[0][0] < 1100


def test_some_rules_keep_their_own_resources_and_get_no_more_retries(headroom, snakemake):
    extras = {"off": ", headroom=0", "ranks": ", mpi='srun'", "step1": "",
              "reader": "\n    params: heap=lambda wildcards, resources: resources.mem_mb"}
    learn(headroom, "off", "ranks", "reader", "step2")
    rules = "".join(f"rule {name}:\n    resources: mem_mb=4000{extra}\n"
                    "    shell: 'echo {resources.mem_mb} >> tried; false'\n" for name, extra in extras.items())
    snakemake(rules, "--keep-going", *extras, status=1)
    assert lines(headroom, "tried") == [(4000,)] * 4


def test_the_ends_of_a_pipe_keep_their_own_resources(headroom, snakemake):
    learn(headroom, "give", "take")
    snakemake("""
rule take:
    input: "pipe"
    resources: mem_mb=4000
    shell: "echo $(cat pipe) {resources.mem_mb} > tried"
rule give:
    output: pipe("pipe")
    resources: mem_mb=3000
    shell: "echo {resources.mem_mb} > pipe"
""")
    assert lines(headroom, "tried") == [(3000, 4000)]


@pytest.mark.parametrize("program, options, lowered", [
    ("qsub", (), (False, False)), ("sbatch", (), (True, False)),
    ("qsub", ("--cluster-status", "status"), (True, True)),
    ("sbatch", ("--immediate-submit", "--notemp"), (False, False))])
def test_a_cluster_job_is_lowered_only_where_its_death_would_be_seen(headroom, snakemake, program, options, lowered):
    learn(headroom, "align")
    write_programs(headroom, **{program: "echo $1 $2 > asked; $3 >&2; echo 1"}, status="echo success")
    options = "--cluster", f"{program} {{resources.mem_mb}} {{resources.runtime}}", *options
    if has_plugins():
        names = {"--cluster": "--cluster-generic-submit-cmd", "--cluster-status": "--cluster-generic-status-cmd"}
        options = "--executor=cluster-generic", "--seconds-between-status-checks=1", *(names.get(o, o) for o in options)
    snakemake("rule align:\n    output: 'out'\n    resources: mem_mb=4000, runtime=120\n    shell: 'touch out'\n",
              "--jobs", "1", *options)
    (memory, minutes), = lines(headroom, "asked")
    assert (memory < 4000, minutes < 120) == lowered and memory > 1040


def test_a_limit_of_the_workflow_s_caps_a_request(headroom, snakemake):
    learn(headroom, "align")
    output = snakemake("rule align:\n    shell: 'echo {resources.mem_mb} > tried'\n", "--resources", "mem_mb=750")
    assert lines(headroom, "tried") == [(750,)] and "keeps its own" not in output


# Runs the first task of an array, whose request the plugin takes for all of them.
SBATCH = """echo "$@" | sed 's/--wrap.*//' >>asked
for word; do [[ $word != --wrap=* ]] || line=${word#*=}; done
SLURM_JOB_ID=7 SLURM_ARRAY_TASK_ID=1 SLURM_ARRAY_TASK_MIN=1 sh -c "$line" >>job.log 2>&1
touch {2,4,8}.out; printf '7_%s|COMPLETED\\n' 1 2 3 >states; echo 7"""


def test_an_array_of_the_slurm_plugin_gets_the_request_of_its_largest_task(headroom, snakemake):
    if not has_plugins():
        pytest.skip("Snakemake 7 submits no arrays")
    headroom.learn(plain(i, name="align", start=START + 1000 * i, input_bytes=n * MIB, peak_memory=n * 200 * MIB)
                   for i, n in enumerate([2, 4, 8] * 4))
    for n in 2, 4, 8:
        (headroom.folder / f"{n}.in").write_bytes(bytes(n * MIB))
    write_programs(headroom, sbatch=SBATCH, sacct="cat states 2>/dev/null; true", sinfo="echo 'main*'", scontrol="true",
                   squeue="true", sacctmgr="true", srun='while [[ $1 != /* ]]; do shift; done; exec "$@"')
    snakemake("""
rule align:
    input: "{n}.in"
    output: "{n}.out"
    resources: mem_mb=9000, runtime=120
    shell: "echo {resources.mem_mb} > {output}"
""", "2.out", "4.out", "8.out", "--executor=slurm", "--jobs=3", "--slurm-array-jobs=all", "--slurm-no-account",
              "--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1")
    [asked] = re.findall(r"--mem (\d+)", (headroom.folder / "asked").read_text())
    [(told,)] = [line for n in (2, 4, 8) for line in lines(headroom, f"{n}.out")]
    assert 8 * 200 * MIB < told * 10**6 and told <= int(asked) < 4000
    assert [run["owner_memory"] for run in headroom.export()[12:]] == [9 * 10**9]


def test_a_workflow_runs_as_written_without_headroom(headroom, snakemake):
    headroom.env["PATH"] = "/usr/bin:/bin"
    output = snakemake("rule a:\n    resources: mem_mb=4000\n    shell: 'echo {resources.mem_mb} > tried'\n")
    assert lines(headroom, "tried") == [(4000,)] and "headroom: it is not in PATH" in output


def test_snakemake_takes_the_request(headroom):
    headroom.env["LOGNAME"] = "ann"
    headroom.learn(plain(i, peak_memory=700 * MIB, runtime=600) for i in range(5))
    request = headroom("predict", "--syntax", "snakemake", "--name", "sort").stdout.split("Request: ")[1]
    (headroom.folder / "Snakefile").write_text(
        f'rule sort:\n    output: "out"\n    resources: {request}'
        '    shell: "echo {resources.mem_mb} {resources.runtime} >out"\n')
    subprocess.run([SNAKEMAKE, "--cores", "1", "--default-resources", "mem_mb=1"], cwd=headroom.folder,
                   env=headroom.env, check=True)
    megabytes, minutes = map(int, (headroom.folder / "out").read_text().split())
    assert 770 * MIB < megabytes * 10**6 < 1100 * MIB and 12 <= minutes <= 20
