"""The Snakemake recipe, and ranks under Open MPI."""
import shutil
import subprocess

from harness import BUILD, HOG, MIB, ROOT


def test_snakemake_records_each_rule_and_keeps_pipefail(headroom):
    shutil.copytree(ROOT / "contrib/snakemake", headroom.folder, dirs_exist_ok=True)
    with open(headroom.folder / "Snakefile", "a") as rules:
        rules.write('\n\nrule broken:\n    shell:\n        "false | cat"\n')

    def snakemake(*targets):
        return subprocess.run(["snakemake", "--cores", "1", *targets], cwd=headroom.folder,
                              env=headroom.env | {"PATH": f"{BUILD}:{headroom.env['PATH']}"}).returncode

    assert snakemake() == 0
    assert (headroom.folder / "counts.txt").read_text() == "100000\n"
    assert [run["name"] for run in headroom.export()] == ["seq", "sort | wc"]
    assert snakemake("broken") != 0


def test_mpiexec_gives_one_line_and_one_record(headroom):
    mpiexec = ["mpiexec", "--allow-run-as-root", "--oversubscribe", "-n", "4"]
    result = headroom.run("--mode", "process", "--", HOG, 30, 2, prefix=mpiexec)
    assert result.stderr.count("headroom:") == 1
    assert 120 * MIB <= result.record["peak_memory"] < 140 * MIB
    assert len(headroom.export()) == 1
