"""The task pages and the README: their commands run, and print the kind of lines that the pages show.

Slurm's commands and Nextflow are stand-ins here, as is Snakemake where it is not installed.
tests/admin/guest_deploying.py follows docs/site.md on a real Slurm."""
import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest

from accounting import SACCT, rows
from harness import HEADROOM, ROOT

TASKS = [f"docs/{name}.md" for name in ("getting-started", "slurm", "running", "workflows", "site", "troubleshooting")]
STAND_INS = {
    "sacct": SACCT,
    "sbatch": '#!/bin/sh\necho "Submitted batch job 4730"\n',
    "scontrol": '#!/bin/sh\necho "PartitionName=main Default=YES MaxTime=UNLIMITED TotalNodes=4 TRES=cpu=8,mem=64G"\n',
    "nextflow": '#!/bin/sh\nwhile [ $# -gt 0 ]; do [ "$1" != -c ] || [ -f "$2" ] || exit; shift; done\n'
                f'headroom import {ROOT}/tests/history/formats/nextflow-raw.csv\n',
}
if not shutil.which("snakemake"):
    STAND_INS["snakemake"] = '#!/bin/sh\n[ -f "$(sed -n \'s/^include: "\\(.*\\)"/\\1/p\' Snakefile)" ]\n'


def examples(page):
    """Each block of commands, with the output that is shown after it."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", (ROOT / page).read_text(), re.S)


def count_words(paths):
    return sum(len(path.read_text().split()) for path in paths)


@pytest.fixture
def shell(headroom):
    """A user on a login node, who has run twelve alignments and an array."""
    folder, tools = headroom.folder, headroom.folder / "bin"
    tools.mkdir()
    for name, text in STAND_INS.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    (tools / "headroom").symlink_to(HEADROOM)
    (folder / "slurm.conf").write_text("ClusterName=c\n")
    jobs = [rows(4700 + i, ago=9000 * (13 - i), peak_mib=3700 + 10 * i) for i in range(12)]
    jobs += [rows(f"4720_{i}", JobName="sweep", peak_mib=2900 if i == 40 else 500 + 9 * i) for i in range(1, 41)]
    (folder / "accounting.json").write_text(json.dumps([row for job in jobs for row in job]))
    with tarfile.open(folder / "headroom-1-linux-x86_64.tar.gz", "w:gz", compresslevel=1) as tarball:
        tarball.add(HEADROOM, "headroom-1-linux-x86_64/bin/headroom")
    env = headroom.env | {"PATH": f"{tools}:{os.environ['PATH']}", "USER": "ann", "LOGNAME": "ann",
                          "SLURM_CONF": str(folder / "slurm.conf")}

    def run(script):
        script = script.replace("/usr/local/share/headroom", str(ROOT / "contrib"))
        done = subprocess.run(["bash", "-ec", f"set -o pipefail\n{script}"], cwd=folder, env=env, text=True,
                              timeout=300, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == 0, script + done.stdout
        return done.stdout
    return run


@pytest.mark.parametrize("page", ["README.md", *TASKS])
def test_a_page_starts_with_an_example_and_its_commands_run(shell, page):
    assert "\n## " not in (ROOT / page).read_text().partition("```sh")[0]
    for commands, shown in examples(page)[:1 if page == "docs/site.md" else None]:
        printed = shell(commands)
        starts = {line.split()[0] for line in printed.splitlines() if line.strip()}
        assert {line.split()[0] for line in shown.splitlines() if re.match(r"[#A-Za-z]", line)} <= starts, printed


def test_the_commands_for_root_are_sound_shell():
    for commands, _ in examples("docs/site.md"):
        subprocess.run(["bash", "-n"], input=commands, text=True, check=True)


@pytest.mark.parametrize("page", ["README.md", *TASKS])
def test_every_command_option_and_man_page_that_is_named_exists(headroom, page):
    text = (ROOT / page).read_text()
    code = re.findall(r"`([^`\n]+)`", text) + re.findall(r"^    (.*)", text, re.M)
    code += [block for block, _ in examples(page)]
    uses = re.findall(r"(?:^|[|&] *|exec |srun )headroom ([a-z]+)\b(.*?)(?= -- | \| |$)", "\n".join(code), re.M)
    assert uses
    for command, words in uses:
        known = headroom(command, "--help").stdout + ("--requeue" if command == "submit" else "")
        assert [option for option in re.findall(r" (--[a-z-]+)", words) if option not in known] == [], command
    pages = {path.name.split(".")[0] for path in (ROOT / "docs/man").glob("*.scd")}
    assert set(re.findall(r"`man ([\w-]+)`", text)) <= pages


def test_the_task_pages_are_short():
    assert count_words(ROOT / page for page in TASKS) <= 12000
    assert count_words((ROOT / "docs").rglob("*.md")) <= 22000


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], page.name
