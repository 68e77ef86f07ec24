"""The Snakemake recipe through a real Slurm, in the guest. Snakemake is slow to start there, so this has one task."""
import json
import shutil

import pytest

from guest.slurm_support import ask, slurm  # noqa: F401
from harness import MIB, ROOT
from runs import plain

RULES = """
include: "/usr/local/share/headroom-snakemake/headroom.smk"
rule align:
    output: "out"
    resources: mem_mb=1200, runtime=60
    shell: "hog 40 1; echo {resources.mem_mb} {resources.runtime} $SLURM_MEM_PER_NODE >> tried; hog 500 1; touch out"
"""
STATUS = """case $(squeue -h -t all -j $1 -o %T) in
    COMPLETED) echo success ;; PENDING | RUNNING | COMPLETING) echo running ;; *) echo failed ;;
esac
"""
WAYS = {"cluster": ("--cluster", "sbatch --parsable --mem {resources.mem_mb} --time {resources.runtime}",
                    "--cluster-status", "sh status"),
        "slurm": ("--slurm",)}


def start_faster(user):
    """Most of Snakemake's start goes on optional modules for cloud storage and scheduling."""
    (user.home / "absent").mkdir()
    for name in "azure", "boto3", "google", "paramiko", "pulp", "requests":
        (user.home / f"absent/{name}.py").write_text("raise ImportError")
    user.env |= {"PYTHONPATH": str(user.home / "absent"), "SETUPTOOLS_USE_DISTUTILS": "stdlib"}


@pytest.mark.parametrize("way", WAYS)
def test_a_learnt_rule_asks_for_less_and_still_finishes_when_it_outgrows_that(slurm, way):  # noqa: F811
    shutil.copytree(ROOT / "contrib/snakemake", "/usr/local/share/headroom-snakemake", dirs_exist_ok=True)
    user = slurm.user(way)
    start_faster(user)
    (user.home / "status").write_text(STATUS)
    (user.home / "Snakefile").write_text(RULES)
    runs = (plain(i, user=user.name, name="align", runtime=300, peak_memory=42 * MIB) for i in range(12))
    user("headroom", "import", "-", input="\n".join(map(json.dumps, runs)))
    workflow = user.start("snakemake", "--scheduler", "greedy", *WAYS[way], "--jobs", 1,
                          "--max-status-checks-per-second", 0.1, stdout=None, stderr=None)
    assert workflow.wait(800) == 0
    tried = [tuple(map(int, line.split())) for line in (user.home / "tried").read_text().splitlines()]
    memory, minutes, allocated = tried[0]
    assert memory == allocated < 500 and minutes < 20 and tried[-1] == (1200, 60, 1200)
    assert f"{memory}M {minutes}:00" in ask("squeue", "-h", "-t", "all", "-o", "%m %l").splitlines()
    runs = [run for run in user.records() if run.get("scheduler_job")]
    assert [(run["name"], run["status"]) for run in runs] == [("align", "oom"), ("align", "completed")]
    assert (runs[0]["requested_memory"], runs[0]["owner_memory"]) == (memory * MIB, 1200 * 10**6)
