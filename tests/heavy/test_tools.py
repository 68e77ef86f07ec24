"""The Snakemake recipe, and ranks under Open MPI."""
import shutil
import subprocess

from harness import BUILD, HOG, MIB, ROOT
from runs import plain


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


def test_snakemake_takes_the_request(headroom):
    headroom.env["LOGNAME"] = "ann"
    headroom.learn(plain(i, peak_memory=700 * MIB, runtime=600) for i in range(5))
    request = headroom("predict", "--syntax", "snakemake", "--name", "sort").stdout.split("Request: ")[1]
    (headroom.folder / "Snakefile").write_text(
        f'rule sort:\n    output: "out"\n    resources: {request}'
        '    shell: "echo {resources.mem_mb} {resources.runtime} >out"\n')
    subprocess.run(["snakemake", "--cores", "1", "--default-resources", "mem_mb=1"], cwd=headroom.folder,
                   env=headroom.env, check=True)
    megabytes, minutes = map(int, (headroom.folder / "out").read_text().split())
    assert 770 * MIB < megabytes * 10**6 < 1100 * MIB and 12 <= minutes <= 20
