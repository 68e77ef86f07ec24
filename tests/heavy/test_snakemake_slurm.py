"""The Snakemake recipe through a real Slurm, in the guest."""
import json
import shutil

from guest.slurm_support import ask, slurm  # noqa: F401
from harness import MIB, ROOT
from runs import plain

RULES = """
include: "/usr/local/share/headroom-snakemake/headroom.smk"
rule align:
    output: "{n}.out"
    resources: mem_mb=1200, runtime=30
    shell: "echo {resources.mem_mb} {resources.runtime} $SLURM_MEM_PER_NODE >> {wildcards.n}.tried;"
           "hog $(cat size.{wildcards.n} || echo 40) 1; touch {output}"
"""


def test_a_learnt_rule_asks_for_less_and_one_that_outgrows_it_still_finishes(slurm):  # noqa: F811
    shutil.copytree(ROOT / "contrib/snakemake", "/usr/local/share/headroom-snakemake")
    user = slurm.user("snake")
    (user.home / "Snakefile").write_text(RULES)
    (user.home / "size.large").write_text("600")
    runs = (plain(i, user=user.name, name="align", runtime=240, peak_memory=42 * MIB) for i in range(12))
    user("headroom", "import", "-", input="\n".join(map(json.dumps, runs)))
    workflow = user.start("snakemake", "--scheduler", "greedy", "--slurm", "--jobs", 2, "usual.out", "large.out")
    stderr = workflow.communicate(timeout=800)[1]
    print(stderr)
    assert workflow.returncode == 0

    def tried(name):
        return [tuple(map(int, line.split())) for line in (user.home / f"{name}.tried").read_text().splitlines()]

    (memory, minutes, allocated), = tried("usual")
    assert memory == allocated < 500 and minutes < 15
    assert tried("large")[0] == tried("usual")[0] and tried("large")[-1] == (1200, 30, 1200)
    assert f"{memory}M {minutes}:00" in ask("squeue", "-h", "-t", "all", "-o", "%m %l").splitlines()
    runs = [run for run in user.records() if run.get("scheduler_job")]
    assert {run["name"] for run in runs} == {"align"} and len(runs) <= 1 + len(tried("large"))
    usual, large = sorted((run for run in runs if run["status"] == "completed"), key=lambda run: run["peak_memory"])
    assert (usual["requested_memory"], usual["owner_memory"]) == (memory * MIB, 1200 * 10**6)
    assert large["peak_memory"] >= 600 * MIB
