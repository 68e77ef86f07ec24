"""A site's history: who can read it, and adding to it, forgetting and migrating. The users are Debian's own."""
import json
import os
import pwd
import shutil
import subprocess

import pytest

from harness import HEADROOM, ROOT, SITE_UID, Headroom
from leaks import leaks
from runs import START, plain, running

ANN, BOB = "daemon", "bin"
SACCT = "JobID|Cluster|JobName|User|State|Start|Elapsed|NCPUS|ReqMem|MaxRSS\n"


def row(job, name, user, state="COMPLETED"):
    return f"{job}|c|{name}|{user}|{state}|2023-11-14T22:13:20|00:01:00|1|1G|100M\n"


def runs(headroom, *options):
    return [json.loads(line) for line in headroom("export", "--site", "site", *options).stdout.splitlines()]


def add(headroom, text, **keywords):
    return headroom("import", "--site", "site", "-", input=text, **keywords).stderr


def trace(jobs):
    return "".join(json.dumps(job) + "\n" for job in jobs)


@pytest.fixture(autouse=True)
def account(headroom):
    headroom.set_site_account(True)


@pytest.fixture
def user(headroom):
    """Runs headroom as another account, which may be unable to enter the folders above this one."""
    assert os.geteuid() == 0
    headroom.folder.chmod(0o755)
    shutil.copy(HEADROOM, headroom.folder)

    def runner(name):
        entry = pwd.getpwnam(name)
        return Headroom(headroom.folder, "./headroom", user=entry.pw_uid, group=entry.pw_gid, extra_groups=[])
    return runner


def found_by(user, text):
    return subprocess.run(["grep", "-rls", text, "site", f"site/users/{ANN}"], cwd=user.folder, text=True,
                          stdout=subprocess.PIPE, **user.popen).stdout


def test_a_user_reads_their_own_runs_and_no_others(headroom, user):
    add(headroom, SACCT + row(1, "secret", ANN) + row(2, "align", BOB) + row(3, "odd", "../gone"), umask=0o077)
    ann, bob = user(ANN), user(BOB)
    assert [[run["name"] for run in runs(who)] for who in (ann, bob, user("sys"))] == [["secret"], ["align"], []]
    assert sorted(run["user"] for run in runs(headroom)) == ["../gone", BOB, ANN]
    assert found_by(ann, "secret") and not found_by(bob, "secret")
    assert "secret" not in bob("report", "--site", "site", "--json").stdout
    assert "no run has the id" in bob("show", "--site", "site", "1", status=1).stderr
    assert "only root and the owner" in add(ann, SACCT + row(4, "forged", ANN), status=1)
    assert "only root and the owner" in ann("forget", "--site", "site", "--all", status=1).stderr
    assert len(runs(headroom)) == 3


def test_logs_may_overlap_and_the_hooks_jobs_are_not_added_again(headroom):
    hooked = dict(user=ANN, mode="scheduler", cluster="c", label="a", name="a")
    add(headroom, trace([plain("whole", job_id="1", **hooked), plain("cut", job_id="2", status="lost", **hooked)]))
    log = SACCT + row(1, "a", ANN) + row(2, "a", ANN) + row(3, "a", ANN) + row(3, "a", ANN)
    assert "added 2 runs, 2 already there" in add(headroom, log + row(4, "a", ANN, "RUNNING"))
    assert "added 1 run, 4 already there" in add(headroom, log + row(4, "a", ANN))
    assert sorted((run["job_id"], run["status"]) for run in runs(headroom)) == [(n, "completed") for n in "1234"]


def test_a_log_of_unfinished_jobs_is_no_failure_but_one_of_bad_rows_is(headroom):
    assert "the job has not ended" in add(headroom, SACCT + row(1, "a", ANN, "RUNNING"))
    assert "the job has not ended" in add(headroom, trace([running("a")]))
    assert "added 0 runs" in add(headroom, SACCT)
    add(headroom, SACCT + row(1, "a", ANN, "SIDEWAYS"), status=1)
    assert runs(headroom) == []


def test_an_import_keeps_commands_out_and_forget_leaves_no_trace(headroom):
    add(headroom, trace([plain("a", name="secret"), plain("b", user="bob", command="sort --key=private"),
                         plain("c", user="bob", start=START + 10**6)]))
    assert headroom("forget", "--site", "site", "--user", "ann", "--dry-run").stdout == "would forget 1 run\n"
    assert headroom("forget", "--site", "site", "--user", "ann").stdout == "forgot 1 run\n"
    assert headroom("forget", "--site", "site", "c").stdout == "forgot 1 run\n"
    assert [run["id"] for run in runs(headroom)] == ["b"] and not leaks(["secret", "private"], headroom.folder / "site")
    assert "cannot open the site history" in headroom("forget", "--site", "typo", "--all", status=1).stderr
    assert not (headroom.folder / "typo").exists()


@pytest.mark.parametrize("call, count", [("renameat", 1), ("renameat", 2), ("unlinkat", 2), ("unlinkat", 11)])
def test_a_released_site_history_is_closed_and_migrated_whole_despite_a_kill(headroom, user, call, count):
    subprocess.run(["tar", "-xmf", ROOT / "tests/release/released/site-1.tar.gz", "-C", headroom.folder], check=True)
    before = sorted(runs(headroom), key=lambda run: run["id"])
    assert len(before) == 43 and found_by(user(BOB), before[0]["name"])
    killer = ["strace", "-qqo", "/dev/null", "-e", f"inject={call}:signal=KILL:when={count}"]
    headroom("import", "--site", "site", prefix=killer, status=-9)
    assert sorted(runs(headroom), key=lambda run: run["id"]) == before
    assert not found_by(user(BOB), before[0]["name"])
    for lock in headroom.folder.glob("site/??/merging"):
        os.utime(lock, (0, 0))
    headroom("import", "--site", "site")
    assert sorted(runs(headroom), key=lambda run: run["id"]) == before
    assert list(headroom.folder.glob("site/??/*")) == []


def test_without_the_account_nothing_is_stored(headroom):
    headroom.set_site_account(False)
    said = headroom("import", "--site", "site", "-", input=trace([plain("a")]), status=1).stderr
    assert "there is no account headroom" in said and "useradd" in said and not (headroom.folder / "site").exists()


def test_a_history_that_was_nobody_s_passes_to_the_account(headroom):
    add(headroom, trace([plain("a", user=ANN)]))
    users, outside = headroom.folder / "site/users", headroom.folder / "outside"
    outside.touch()
    (users / ANN / "link").symlink_to(outside)
    subprocess.run(["chown", "-hR", "65534:65534", users, outside], check=True)
    add(headroom, trace([plain("b", user=ANN)]))
    assert {path.lstat().st_uid for path in (users, *users.rglob("*"))} == {SITE_UID}
    assert sorted(run["id"] for run in runs(headroom)) == ["a", "b"] and outside.stat().st_uid == 65534


def use_site(headroom):
    etc = headroom.folder / "etc"
    (etc / "headroom").mkdir(parents=True)
    (etc / "headroom/policy.conf").write_text(f"site_history = {headroom.folder}/site\n")
    shutil.copy(headroom.folder / "passwd", etc)
    headroom.prefix = "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc


@pytest.mark.parametrize("owner, is_told", [("root", True), (ANN, False)])
def test_a_new_kind_of_job_learns_from_its_user_s_other_runs_at_the_site(headroom, owner, is_told):
    add(headroom, trace(plain(i, user=owner, start=START + 9000 * i, runtime=3600) for i in range(20)))
    use_site(headroom)
    said = headroom("predict", "--name", "never-run", env={"LOGNAME": "root"})
    assert ("Other jobs suggest" in said.stdout + said.stderr) == is_told


def test_a_broken_array_does_not_hide_the_real_runs_in_the_site_s_history(headroom):
    real = [plain(i, user="root", start=START + 9000 * i, runtime=3600) for i in range(3)]
    add(headroom, trace(real + [plain(f"b{i}", user="root", start=START + 30000 + i, runtime=1) for i in range(300)]))
    use_site(headroom)
    [answer] = json.loads(headroom("predict", "--json", "--name", "sort", env={"LOGNAME": "root"}).stdout)
    assert answer["runtime_p50"] == pytest.approx(3600, rel=0.1)
