"""Which runs are of a job's kind: its command, its name, and runs that an earlier release named otherwise."""
import json
import os
import random
import subprocess

import pytest

from harness import GIB, MIB, ROOT
from runs import START, plain

# The release's names for these runs include "4", "12 python" and "do; sort". Three were given with --name.
MISNAMED = ROOT / "tests/release/released/misnamed-1.tar.gz"
RIGHT_NAMES = ["hello", "a.py", "sim", "train.py", "a.R", "gatk Tool", "lmp", "samtools index", "sort",
               "mine", "bwa", "eval", "tool", "xz"]


@pytest.fixture(autouse=True)
def as_ann(headroom):
    headroom.env |= {"LOGNAME": "ann", "HEADROOM_INDEX": str(headroom.folder / "node")}


def predict(headroom, *args):
    return json.loads(headroom("predict", "--json", *args).stdout)[0]


def named(*names, **keys):
    return [plain(f"{name}-{i}", name=name, start=START + 100 * i, peak_memory=GIB) | keys
            for i, name in enumerate(names)]


def flood():
    """Enough later runs that earlier ones are found only through an index of names."""
    return [plain(f"flood{i}", name="flood", start=2 * START + i) for i in range(300)]


def name_of(headroom, *command):
    return headroom("predict", "--", *command).stdout.split(":")[0]


def test_an_unlisted_launcher_is_told_by_the_program_that_it_is_given(headroom):
    (headroom.folder / "hello").write_text("data")
    assert name_of(headroom, "spread", "--over", "fast", "./hello") == "spread"
    (headroom.folder / "hello").chmod(0o755)
    assert name_of(headroom, "spread", "--over", "fast", "./hello") == "hello"
    record = headroom.run("--mode", "process", "setarch", "-R", "/bin/true").record
    assert (record["name"], record["input_bytes"]) == ("true", None)


def test_a_folder_does_not_hide_a_subcommand(headroom):
    for folder in "index", "depth":
        (headroom.folder / folder).mkdir()
        assert name_of(headroom, "samtools", folder, "a.bam") == f"samtools {folder}"
    assert name_of(headroom, "multiqc", "depth") == "multiqc"


@pytest.mark.parametrize("earlier, name", [
    (["align_S1", "align_S2_L001"], "align_S17"),
    (["sample1.sh", "sample2.sh"], "sample30.sh"),
    (["nf-ALIGN_(liver)"], "nf-ALIGN_(lung)"),
    (["fit-3fa85f64-5717-4562-b3fc-2c963f66afa6"], "fit-c9bf9e57-1685-4c89-bafb-ff5af830be8a"),
])
def test_names_that_differ_by_a_number_or_a_tag_are_one_kind(headroom, earlier, name):
    headroom.learn(named(*earlier) + flood())
    answer = predict(headroom, "--name", name)
    assert answer["similar_runs"] == len(earlier) and answer["peak_p50"] == pytest.approx(GIB, rel=0.1)


def test_a_word_is_a_tag_once_it_has_had_three_values(headroom):
    (headroom.folder / "job.sh").write_text("#!/bin/sh\n#SBATCH -J align_skin\ntrue\n")
    headroom.learn(named("align_liver", "align_lung"))
    assert predict(headroom, "job.sh")["similar_runs"] == 0
    headroom.learn(named("align_heart"))
    assert predict(headroom, "job.sh")["similar_runs"] == 3


def test_the_very_name_outweighs_other_tags(headroom):
    headroom.learn(named(*["align_S1"] * 3) + named("align_S2", "align_S3", "align_S4", peak_memory=8 * GIB))
    assert predict(headroom, "--name", "align_S1")["peak_p50"] < 1.5 * GIB


def test_a_digit_tells_programs_apart_and_a_temporary_script_s_name_does_not(headroom):
    for script in "step1.py", "tmpab1_xyzq.stats.py":
        (headroom.folder / script).write_text("pass\n")
        headroom.run("--mode", "process", "python3", script)
    assert predict(headroom, "--", "python3", "step2.py")["similar_runs"] == 0
    assert predict(headroom, "--", "python3", ".snakemake/scripts/tmpqwertyui.stats.py")["similar_runs"] == 1
    assert predict(headroom, "--", "python3", ".snakemake/scripts/tmpqwertyui.plot.py")["similar_runs"] == 0


@pytest.mark.parametrize("name, own, others", [
    ("blast", 3, 3), ("job.sh", 3, 0), ("run_job2.slurm", 3, 0), ("wrap", 0, 0), ("STDIN", 0, 0), ("bash", 0, 0),
])
def test_a_default_name_says_nothing(headroom, name, own, others):
    headroom.learn(named(name, name, name, peak_memory=15 * MIB))
    assert predict(headroom, "--name", name)["similar_runs"] == own
    headroom.env["LOGNAME"] = "bob"
    assert predict(headroom, "--name", name)["similar_runs"] == others


def test_a_lower_time_limit_under_a_new_tag_is_no_ground_for_alarm(headroom):
    earlier = named("fit1", "fit1", "fit1", "fit2", "fit3", runtime=90, requested_walltime=120)
    later = [plain(name, name=name, start=START + 1000, runtime=5, requested_walltime=60) for name in ("fit1", "fit9")]
    (headroom.folder / "trace").write_text("".join(json.dumps(job) + "\n" for job in earlier + later))
    rows = {row["id"]: row for row in map(json.loads, headroom("replay", "--forecasts", "trace").stdout.splitlines())}
    assert (rows["fit1"]["time_warning_at"], rows["fit9"]["time_warning_at"]) == (0, None)


def test_the_p90_holds_over_numbered_samples(headroom):
    dice = random.Random(1)
    jobs = [plain(i, name=f"{step}_{i // 2}.sh", start=START + 10**5 * i, runtime=sec * dice.lognormvariate(0, 1))
            for i, (step, sec) in enumerate([("trim", 60), ("align", 3000)] * 300)]
    (headroom.folder / "trace").write_text("".join(json.dumps(job) + "\n" for job in jobs))
    summary = headroom("replay", "trace").stdout
    assert "598 had similar runs" in summary and 87 <= int(summary.split()[-1].rstrip("%")) <= 94


def test_what_more_cpus_would_do_is_not_known_from_one(headroom):
    headroom.learn(named("align", "align", cpus=1, cpu_seconds=60))
    said = headroom("predict", "--cpus", "1,8", "--name", "align").stdout
    assert "is not known" in said and "stops paying" not in said


def test_a_thread_option_is_the_cpu_count_that_it_is(headroom):
    headroom.learn(named("bwa mem", "bwa mem", command="bwa mem -t 1", arguments="-t #", cpus=8, cpu_seconds=60))
    said = headroom("predict", "--cpus", "1,8", "--", "bwa", "mem", "-t", "8").stdout
    assert "is not known" in said and "stops paying" not in said


def test_numbered_names_that_a_user_gives_are_one_kind(headroom):
    headroom.run("--mode", "process", "--name", "sample1", "true")
    assert predict(headroom, "--name", "sample2", "--", "true")["similar_runs"] == 1


def open_misnamed(headroom, storage):
    subprocess.run(["tar", "-xmf", MISNAMED, "--no-same-owner", "-C", headroom.folder], check=True)
    if storage == "exported":
        headroom("import", "runs.jsonl")
    else:
        os.rename(headroom.folder / storage, headroom.history)


@pytest.mark.parametrize("storage", ["local", "shared", "exported"])
def test_stored_runs_are_recognised_afresh(headroom, storage):
    open_misnamed(headroom, storage)
    assert [run["name"] for run in headroom.export()] == RIGHT_NAMES
    headroom.learn(flood())
    for command in "mpiexec -n 8 --ppn 4 ./hello", "torchrun --standalone train.py", "samtools index a.bam":
        assert predict(headroom, "--", *command.split())["similar_runs"] == 1
