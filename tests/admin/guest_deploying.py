"""Follows docs/site.md from the Debian package, on a Slurm of two nodes with slurmdbd. The order matters.

The guest has no network and no systemd, so apt-get stands for dpkg, and systemctl only checks that its unit is there.
"""
import json
import re
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from guest.slurm_support import BIN, Slurm, User, ask, hooks_are_running
from harness import BUILD, HOG, MIB, ROOT, wait_for
from sites import DPKG, list_packages_for_dpkg

SITE, CONF = "/shared/headroom", Path("/etc/slurm/slurm.conf")
WORK = Path("/root/admin")
PAGE = dict(re.findall(r"^##? (\w.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/site.md").read_text(), re.M))
STAND_INS = {
    "apt-get": f'for last; do :; done; exec {DPKG} --"$1" "$last"',
    "systemctl": 'for word; do case $word in headroom*) [ -e "/lib/systemd/system/$word" ] || exit ;; esac; done',
}
SOLVE = "#!/bin/sh\n#SBATCH -J ann-private --mem=600M --time=30\nsleep 3; echo '{}'\n"


def follow(heading, block=slice(None)):
    """Runs a section's commands, and returns what they printed."""
    [text] = [text for title, text in PAGE.items() if title.startswith(heading)]
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)[block])
    done = subprocess.run(["bash", "-ec", f"set -o pipefail\n{script}"], cwd=WORK, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert script and done.returncode == 0, done.stdout
    return done.stdout


def finish(*jobs):
    states = Slurm().wait(*jobs)
    wait_for(lambda: time.sleep(1) or not hooks_are_running(), 200)
    wait_for(lambda: time.sleep(1) or not re.search("RUNNING|PENDING", ask("sacct", "-anX", "--format=State")), 200)
    return states


def site_runs(who=ask):
    return [json.loads(line) for line in who("headroom", "export", "--site", SITE).splitlines()]


def solve(user, *options):
    (user.home / "solve.sh").write_text(SOLVE)
    return user("sbatch", "--parsable", *options, "solve.sh").strip()


def assert_totals_match_sacct():
    month = time.strftime("%Y-%m", time.gmtime(time.time() - 3600))
    rows = ask("sacct", "--allusers", "--allocations", "--duplicates", "--starttime", f"{month}-01", "--noheader",
               "--parsable2", "--partition=main", "--format=Account,CPUTimeRAW").split()
    report = json.loads(ask("headroom", "report", "--site", SITE, "--since", month, "--json"))
    expected = {}
    for account, seconds in (row.split("|") for row in rows):
        expected[account] = expected.get(account, 0) + int(seconds)
    assert report["total"]["runs"] == len(rows) and sum(expected.values()) > 0
    assert {row["account"]: row["allocated_core_seconds"] for row in report["accounts"]} == expected


@pytest.fixture(scope="module")
def site():
    """A cluster that has run jobs, and has never heard of headroom."""
    WORK.mkdir()
    for name, line in STAND_INS.items():
        (BIN / name).write_text(f"#!/bin/sh\n{line}\n")
        (BIN / name).chmod(0o755)
    list_packages_for_dpkg()
    ask("cp", *BUILD.glob("packages/headroom_*.deb"), WORK)
    ann, bob, cy, reader = map(User, ("ann", "bob", "cyd", "reader"))
    ask("sed", "-i", "s/^adm:.*/adm:x:4:reader/", "/etc/group")
    subprocess.run([ROOT / "tests/guest/slurm", "-2", "-a", "PrivateData=jobs"], check=True)
    ask("sacctmgr", "-i", "add", "account", "physics,biology")
    ask("sacctmgr", "-i", "add", "user", "ann,bob", "account=physics")
    ask("sacctmgr", "-i", "add", "user", "cyd", "account=biology")
    array = solve(ann, "--array=1-10")
    others = bob.submit("srun sleep 3", "-J", "bob-private", "-N2"), cy.submit("sleep 2; exit 3", "-J", "cyd-private")
    finish(*(f"{array}_{task}" for task in range(1, 11)), *others)
    return SimpleNamespace(ann=ann, bob=bob, cy=cy, reader=reader, conf=CONF.read_text())


def test_after_the_import_a_user_has_forecasts_with_no_hook(site):
    follow("1.")
    assert "added 12 runs" in follow("2.")
    assert "10 similar runs" in site.ann("headroom", "predict", "--name", "ann-private")
    assert_totals_match_sacct()


def test_replay_and_the_report_say_what_would_be_saved(site):
    assert "Simulated: " in follow("Deploying") and "Simulated: " in follow("3.")
    assert re.search("<h2>Booking.*on 2 nodes of 64 cores.*ann-private", (WORK / "report.html").read_text(), re.S)


def test_the_pilot_measures_every_job_and_leaves_no_trace(site):
    said = follow("4.", slice(1))
    assert re.search("Problems: +none", said) and "Prolog calls headroom" in said, said
    submitted = site.ann.start("sbatch", "--parsable", "--hold", "-o", "result.json", "solve.sh")
    job, remarks = (text.strip() for text in submitted.communicate())
    assert "would book --mem=" in ask("headroom", "book", "--once")
    ask("scontrol", "release", job)
    waiting = site.bob.submit("srun sh -c 'until [ -e go ]; do sleep 2; done'", "-J", "bob-private", "-N2", "-t", "20")
    wait_for(lambda: time.sleep(2) or "bob-private" in ask("headroom", "top", "--site", SITE, "--once"), 200)
    assert follow("4.", slice(1, 2)).count("bob-private") >= 2
    assert "bob-private" not in site.ann("headroom", "top", "--site", SITE, "--once")
    assert "bob-private" not in site.ann("sh", "-c", "ps axww; cat /run/headroom*/* 2>&1; ls -R /run/headroom* 2>&1; :")
    (site.bob.home / "go").touch()
    assert finish(job, waiting) == ["COMPLETED"] * 2
    assert (remarks, (site.ann.home / "result.json").read_text(), site.bob.output(waiting)) == ("", "{}\n", "")
    runs = {run["job_id"]: run for run in site_runs() if run.get("mode") == "scheduler"}
    assert (runs[job]["requested_memory"], runs[job]["requested_walltime"]) == (600 * MIB, 1800)
    assert (runs[waiting]["nodes"], runs[waiting]["account"], runs[waiting]["qos"]) == (2, "physics", "normal")
    assert "bob-private" in ask("headroom", "show", "--site", SITE, waiting)
    assert_totals_match_sacct()


def test_applying_books_a_job_unless_its_owner_opts_out(site):
    said = follow("5.")
    assert re.search("can top up.*Problems: +none", said, re.S), said
    lowered, exempt = solve(site.ann, "--hold"), solve(site.ann, "--hold", "--comment=headroom=off")
    wait_for(lambda: time.sleep(3) or "booked --mem" in ask("headroom", "book", "--once"), 200)
    ask("scontrol", "release", f"{lowered},{exempt}")
    assert finish(lowered, exempt) == ["COMPLETED"] * 2
    asked = ask("sacct", "-anXP", "--format=ReqMem,Timelimit", "-j", f"{lowered},{exempt}").split()
    assert re.fullmatch(r"([12]?\d)?\dM\|00:0\d:00", asked[0]) and asked[1] == "600M|00:30:00"
    assert site.ann.output(exempt) == "{}\n"
    follow("2.")
    assert_totals_match_sacct()
    assert len(site_runs()) == 16
    assert "Booking freed" in ask("headroom", "report", "--site", SITE, "--html", "-")


def test_a_qos_section_reaches_the_hooks(site):
    policy = Path("/etc/headroom/policy.d/qos.conf")
    policy.parent.mkdir()
    policy.write_text("[qos normal]\nrescue_memory = 200M\n")
    ask("cp", HOG, BIN)
    job = site.cy.submit("hog +130 20 130 1", "-J", "cyd-private", "--mem=100M")
    assert finish(job) == ["COMPLETED"] and "rescued" in site.cy.output(job)


def test_a_user_learns_nothing_of_another_s_job_names(site):
    commands = [f"{command} --site {SITE}" for command in (
        "export", "export --user ann", "history", "history --all", "report", "report --json", "report --html -", "top")]
    for user, own in (site.bob, "bob-private"), (site.cy, "cyd-private"):
        said = user("sh", "-c", "exec 2>&1;" + "".join(f"headroom {command};" for command in commands) + ":")
        assert set(re.findall(r"\w+-private", said)) == {own}
    assert "similar run" not in site.bob("headroom", "predict", "--name", "ann-private", status=None).replace(
        "no similar run", "")
    search = ("grep", "-rlsD", "skip", "ann-private", SITE, f"{SITE}/users/ann", "/home", "/dev/shm", "/etc/headroom",
              "/var/lib/headroom-import", *Path("/run").glob("headroom*"), *Path("/tmp").glob("headroom*"))
    assert site.ann(*search, status=None) and not site.bob(*search, status=None)
    assert "ann-private" not in site.bob("sacct", "--allusers", "--parsable2", status=None)

    def as_reader(*words):
        return ask("setpriv", "--reuid=reader", "--regid=reader", "--init-groups", *words)
    assert {run["user"] for run in site_runs(as_reader)} == {"ann", "bob", "cyd"}


def test_undoing_leaves_the_cluster_as_it_was(site):
    held = solve(site.ann, "--hold")
    assert "booked" in ask("headroom", "book", "--once")
    assert re.fullmatch(rf"job {held} .*gave back --mem=600M --time=30\n", follow("Undo", slice(1)))
    ask("scancel", held)
    follow("Undo", slice(1, 2))
    assert "AllowedRAM" not in (CONF.parent / "cgroup.conf").read_text()
    assert CONF.read_text() == site.conf and list(Path(SITE).iterdir()) == []
    assert not Path("/usr/bin/headroom").exists() and "headroom" not in Path("/etc/passwd").read_text()
    job = solve(site.ann)
    assert finish(job) == ["COMPLETED"] and site.ann.output(job) == "{}\n" and Slurm().node_state() == "idle"
