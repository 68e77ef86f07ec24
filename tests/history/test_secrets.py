"""What is never stored, what is taken out of an earlier release's history, and what `forget --all` leaves."""
import gzip
import json
import os
import sqlite3
import subprocess

import pytest

from harness import HEADROOM, HOG, MIB, ROOT, wait_for
from leaks import leaks
from runs import plain

RUN = ("--mode", "process", "--quiet")
HEX, BASE62 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "q8Zr2LmX0vTb7NcY4sKd1WpE"
OLD_SECRETS = ("plumtree", "figtree", "peartree", "limetree", "yewtree", "elmtree", HEX, "feaa#c", 731942,
               "passwords.ann")


@pytest.fixture(params=["local", "shared"])
def stored(headroom, request):
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": request.param, "HEADROOM_INDEX": str(headroom.folder / "node1")}
    return headroom


def leaks_of(headroom, *secrets):
    return leaks(secrets, headroom.history, headroom.folder / "record.json", *headroom.folder.glob("node?"))


def test_the_search_sees_compressed_text_and_packed_numbers(headroom):
    headroom.learn([plain("a", events=[{"t": 1, "kind": "x", "reason": "hunter2 " * 9}], attributes={"n": 731942})])
    stored, = headroom.history.glob("runs/*")
    assert b"hunter2 hunter2" not in stored.read_bytes() and b"731942" not in stored.read_bytes()
    assert leaks_of(headroom, "hunter2 hunter2", 731942, "hunter3", 731943) == {
        ("hunter2 hunter2", stored.name), (731942, stored.name)}
    (headroom.history / "log.gz").write_bytes(b"header" + gzip.compress(b"hunter3 " * 9))
    assert leaks_of(headroom, "hunter3 hunter3") == {("hunter3 hunter3", "log.gz")}


def test_a_long_random_word_is_masked_wherever_it_stands(stored):
    folder = stored.folder / HEX
    folder.mkdir()
    (folder / f"{BASE62}.dat").write_text("x" * 5000)
    (folder / BASE62).symlink_to("/bin/sleep")
    slurm = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": f"sync-{BASE62}"}
    words = "true", "login", HEX, f"https://example.org/hooks/{BASE62}", f"--{BASE62}", f"{folder}/{BASE62}.dat"
    record = stored.run(*RUN, "--name", f"push {HEX}", "--param", f"k={BASE62}", "--param", f"{HEX}=1", "--", *words,
                        cwd=folder, env=slurm).record
    assert (record["name"], record["label"], record["input_bytes"]) == ("push ***", "sync-***", 5000)
    assert record["command"].startswith("true login '***' 'https://example.org/hooks/***' '--***' ")
    stored("run", *RUN, "--", folder / BASE62, "0.4", env=slurm)
    stored.learn([plain("a", name=HEX, label=BASE62, folder=f"/{HEX}", command=f"x {HEX}", attributes={"k": BASE62})])
    assert len(stored.export()) == 3 and not leaks_of(stored, HEX[-12:], BASE62[-12:], "feaa#c", "vTb#NcY")


def test_a_shell_line_keeps_no_here_document(headroom):
    record = headroom.run(*RUN, "-c", "cat <<A <<-'B' | sort\nhunter2\nA\n\thunter2\n\tB\ntrue").record
    assert record["name"] == "sort" and "true" in record["command"] and not leaks_of(headroom, "hunter2")


SETTINGS = {
    "c.yaml": "n: {n}\nserial: 918273\npasswords: {{ann: {code}}}\notp: {code}\nTokens: {{a: {{b: {code}}}}}\n"
              f"{HEX}: {{code}}\ndb: {{{{adminPin: {{code}}}}}}\n",
    "c.json": '{{"n": {n}, "serial": "918273", "secrets": {{"a": {code}}}, "' + BASE62 + '": {{"a": {code}}}}}',
    "c.ini": "n = {n}\nserial = 918273\nDBPASS = {code}\n[credentials]\nann = {code}\n",
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_settings_file_leaves_only_numbers_that_vary_and_are_no_secret(stored, name):
    kept = []
    for n, code in (100, 555001), (100, 555002), (200, 555003), (100, 555004):
        (stored.folder / name).write_text(SETTINGS[name].format(n=n, code=code))
        kept.append(stored.run(*RUN, "--", "true", name).record.get("attributes"))
    assert kept == [None, None, {"setting n": 200}, {"setting n": 100}]
    assert "918273" not in stored("show", "last").stdout + stored("history").stdout
    assert not leaks_of(stored, 918273, "serial", *range(555001, 555005), HEX, BASE62)


def test_a_checkpoint_has_no_number_that_has_not_varied(headroom):
    (headroom.folder / "c.yaml").write_text("serial: 918273\n")
    job = headroom.start("run", *RUN, "--", "sh", "-c", "cat c.yaml -", stdin=subprocess.PIPE)
    assert wait_for(headroom.export)[0]["unvaried"] and not leaks_of(headroom, 918273)
    job.communicate()


def test_forecasts_still_follow_a_setting(headroom):
    (headroom.folder / "fit").write_text(f"#!/bin/sh\nexec {HOG} $(sed -n 's/^n: //p' $1) 0.2\n")
    (headroom.folder / "fit").chmod(0o755)
    for n in 20, 40, 160, 80, 120, 30:
        (headroom.folder / "c.yaml").write_text(f"n: {n}\nrate: 0.5\n")
        headroom("run", *RUN, "--", "./fit", "c.yaml")
    for n in 20, 140:
        (headroom.folder / "c.yaml").write_text(f"n: {n}\nrate: 0.5\n")
        forecast, = json.loads(headroom("predict", "--json", "--", "./fit", "c.yaml").stdout)
        assert forecast["peak_p50"] == pytest.approx(n * MIB, rel=0.35)


@pytest.mark.parametrize("name, text", [
    ("a.yaml", "a: " + "[" * 32000 + "]" * 32000), ("b.yaml", "n: 1\na: " + "{" * 70 + "}" * 70),
    ("c.yaml", "".join(f"%TAG !{i}! x\n" for i in range(100)) + "---\nn: 1\n"),
    ("a.json", '{"a":' * 10000 + "1" + "}" * 10000)], ids=lambda value: value[:6])
def test_a_deeply_nested_file_is_data(headroom, name, text):
    (headroom.folder / name).write_text(text)
    assert headroom.run(*RUN, "--", "true", name).record["input_bytes"] == len(text)


@pytest.fixture(params=["local", "shared"])
def upgraded(headroom, request):
    """A history that release 0.2 wrote for submitted scripts, with its runs as that release exported them."""
    subprocess.run(["tar", "-xf", ROOT / "tests/release/released/scripts-1.tar.gz", "--no-same-owner",
                    "--strip-components=1", request.param], cwd=headroom.folder, check=True)
    headroom.env |= {"HEADROOM_INDEX": str(headroom.folder / "node1"), "USER": "ann"}
    if request.param == "shared":
        (headroom.folder / "node1").mkdir()
        (headroom.folder / "index").rename(headroom.folder / f"node1/headroom-index-{os.geteuid()}")
    assert {secret for secret, _ in leaks_of(headroom, *OLD_SECRETS)} == set(OLD_SECRETS)
    return headroom


def test_an_earlier_release_s_scripts_are_taken_out_and_its_runs_stay(upgraded):
    before = [json.loads(line) for line in (upgraded.folder / "runs.jsonl").read_text().splitlines()]
    after = upgraded.export()
    assert not leaks_of(upgraded, *OLD_SECRETS) and after == upgraded.export()
    changed = dict.fromkeys(("command", "arguments", "name", "attributes", "unvaried"))
    for old, new in zip(before, after, strict=True):
        assert old | changed == new | changed
    assert {run["command"] for run in after if run["name"] == "solve.sh"} == {"solve"}
    assert json.loads(upgraded("predict", "--json", "--name", "solve.sh").stdout)[0]["similar_runs"] > 0


def test_a_job_takes_them_out_too(upgraded):
    job = upgraded.start("run", *RUN, "--", "cat", stdin=subprocess.PIPE)

    def is_clean():
        try:
            return not leaks_of(upgraded, *OLD_SECRETS)
        except FileNotFoundError:
            return False
    wait_for(is_clean)
    job.communicate()


def test_an_earlier_release_s_export_is_imported_without_them(upgraded):
    upgraded.env["HEADROOM_HISTORY"] = str(upgraded.folder / "new")
    upgraded("import", "runs.jsonl")
    assert upgraded.export() and not leaks(OLD_SECRETS, upgraded.folder / "new")


def test_no_index_holds_a_command_or_a_name(stored):
    stored.learn([plain("a", name="walnut", label="hazel", command="walnut --mode almond", folder="/pecan")])
    for node in "node1", "node2":
        found = stored("export", "--name", "wal*", env={"HEADROOM_INDEX": str(stored.folder / node)}).stdout
        assert json.loads(found)["command"] == "walnut --mode almond"
    indexes = list(stored.folder.rglob("*.db"))
    assert indexes and not leaks(["walnut", "hazel", "almond", "pecan"], *indexes)


def test_runs_whose_files_were_merged_are_found_through_an_index_that_cannot_follow(headroom):
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": "shared", "HEADROOM_INDEX": str(headroom.folder / "node1")}
    for i in range(3):
        headroom.learn([plain(i, name="fit", user="ann", peak_memory=MIB)])
    files = sorted(headroom.history.glob("runs/*"))
    files[-1].with_name("ffffffffffffff-0-3.v1").write_bytes(b"".join(file.read_bytes() for file in files))
    for file in files:
        file.unlink()
    index = sqlite3.connect(next(headroom.folder.glob("node1/*/*.db")))
    index.execute("BEGIN IMMEDIATE")
    assert len(headroom.export()) == 3


def test_forget_all_leaves_nothing_but_running_jobs(stored):
    stored("run", *RUN, "--", "true", "almond", env={"HEADROOM_HISTORY_STORAGE": "local"})
    stored("history", env={"HEADROOM_HISTORY_STORAGE": "local"})
    stored("run", *RUN, "--", "true", "almond")
    stored("history", env={"HEADROOM_INDEX": str(stored.folder / "node2")})
    job = stored.start("run", *RUN, "--", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: len(stored.export()) == 3)
    for name in "history.db.old-wal", "history.db.new", "runs/1-1-1.v1.damaged", "running/1-1.v1.damaged":
        (stored.history / name).write_text("almond")
    assert stored("forget", "--all").stdout == "forgot 2 runs\n" and not leaks_of(stored, "almond")
    job.communicate()
    assert [run["name"] for run in stored.export()] == ["cat"]


def test_forget_all_needs_no_free_space(stored):
    stored.learn(plain(i, command="x almond") for i in range(50))
    stored("run", *RUN, "--", "true", "almond")
    script = """mkdir disk; mount -t tmpfs -o size=3m,nr_inodes=40,mode=700 none disk; cp -a history disk
        export HEADROOM_HISTORY=$PWD/disk/history HEADROOM_INDEX=$PWD/disk/index
        cat /dev/zero >disk/filler; for i in $(seq 40); do touch disk/$i; done
        "$0" forget --all; "$0" export; grep -rl almond disk"""
    result = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", script, HEADROOM], cwd=stored.folder,
                            env=stored.env, capture_output=True, text=True)
    assert result.stdout == "forgot 51 runs\n", result.stderr
