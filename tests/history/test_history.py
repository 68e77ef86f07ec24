"""The history, in a local and in a shared folder: what it keeps, and what it survives."""
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import time

import pytest

from harness import HEADROOM, wait_for
from leaks import leaks
from runs import START, plain, running, watched

RUN = ("run", "--mode", "process", "--quiet", "--")


@pytest.fixture(params=["local", "shared"])
def stored(headroom, request):
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": request.param, "HEADROOM_INDEX": str(headroom.folder / "node1")}
    return headroom


def ids(headroom, *args, **keywords):
    return [json.loads(line)["id"] for line in headroom("export", *args, **keywords).stdout.splitlines()]


def other_node(headroom):
    return {"HEADROOM_INDEX": str(headroom.folder / "node2")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def exit_3(headroom, **keywords):
    """Runs a job that fails in its own way, and returns what headroom said of the history."""
    said = headroom("run", "--mode", "process", "--", "sh", "-c", "exit 3", status=3, **keywords).stderr
    return [line for line in said.splitlines() if str(headroom.history) in line]


def test_every_field_comes_back(stored):
    runs = [watched("a", exit_signal=9, peak_is_estimate=True, neighbours=["x", "y"], name="naïve \"'; --\n"),
            running("b", {"supervisor": 1, "updated": START + 0.125, "time_risk": 0.25}, start=START + 1)]
    stored.learn(runs)
    assert stored.export() == runs


def test_a_run_is_stored_as_it_was_reported(stored):
    assert [stored.run("--mode", "process", "--", "sleep", "0.4").record] == stored.export()


def test_a_long_run_is_bounded_and_keeps_its_peak(headroom):
    t = list(range(1, 20001))
    headroom.learn([plain("a", name="n" * 9000, t=t, memory=[9 if i == 12345 else 1 for i in t],
                          events=[{"t": i, "kind": "hold"} for i in t])])
    run, = headroom.export()
    assert (len(run["t"]), len(run["events"]), len(run["name"])) == (32, 200, 4096)
    assert max(run["memory"]) == 9 and run["t"][-1] == 20000


def test_a_run_with_a_full_curve_takes_under_2_kib(headroom):
    chance = random.Random(3)

    def noise(most):
        return [chance.randrange(most) for _ in range(128)]
    headroom.learn(watched(f"{i:012x}", start=START + i, t=sorted(noise(10**6)), memory=noise(2**34), cpu=noise(64),
                           read=sorted(noise(2**40))) for i in range(1000))
    assert sum(map(len, contents(headroom.history).values())) <= 1000 * 2048 + 256 * 1024
    assert len(json.loads(headroom("show", "--json", "last").stdout)["t"]) >= 48


def test_files_are_private_whatever_the_umask(stored):
    stored("import", "-", input=json.dumps(plain("a")), umask=0)
    stored(*RUN, "sleep", "0.4", umask=0)
    for path in [stored.history, *stored.history.rglob("*"), *stored.folder.glob("node1/**/*")]:
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path


def test_reading_makes_no_history(headroom):
    assert headroom.export() == [] and "no runs" in headroom("history").stderr
    assert "no runs yet" in headroom("show", "last", status=1).stderr
    assert not headroom.history.exists()


def test_selection(stored):
    stored.learn([plain("a", name="bwa mem"), plain("b", name="bwa index", user="bob", status="oom", start=START + 1),
                  plain("c", name="x[1]", start=time.time() - 60)])
    assert ids(stored, "--name", "bwa*") == ["a", "b"] and ids(stored, "--name", "x[1]") == ["c"]
    assert ids(stored, "--name", "[!b]*") == ["c"]
    assert ids(stored, "--user", "bob") == ids(stored, "--status", "oom") == ["b"]
    assert ids(stored, "--since", "1h") == ["c"] and ids(stored, "--older-than", "1h") == ["a", "b"]


def test_forget_leaves_no_trace_on_any_node(stored):
    stored.learn([plain("abc", command="hunter2", events=[{"t": 1, "kind": "x", "reason": "hunter2 " * 9}]),
                  plain("abd"), plain("x", name="xz"), plain("y", name="xz")])
    assert len(ids(stored, env=other_node(stored))) == 4
    stored("forget", status=2)
    assert "more than one id" in stored("forget", "x", "ab", status=1).stderr
    assert stored("forget", "--all", "--dry-run").stdout == "would forget 4 runs\n"
    assert stored("forget", "abc").stdout == "forgot 1 run\n"
    assert stored("forget", "--name", "xz").stdout == "forgot 2 runs\n"
    assert ids(stored) == ids(stored, env=other_node(stored)) == ["abd"]
    (stored.folder / "learn.jsonl").unlink()
    assert not leaks(["hunter2"], stored.folder)


def test_growth_is_bounded_and_rare_jobs_are_spared(stored):
    stored.env["HEADROOM_HISTORY_RUNS"] = "50"
    stored.learn([plain("rare", name="yearly", start=1)])
    for first in range(0, 200, 40):
        stored.learn(plain(i, start=START + i) for i in range(first, first + 40))
    assert ids(stored) == ids(stored, env=other_node(stored)) == ["rare"] + [str(i) for i in range(151, 200)]


@pytest.mark.parametrize("flood", ["tiny{}", "sort"])
@pytest.mark.parametrize("imports", [1, 6])
def test_what_cost_most_to_learn_goes_last(stored, flood, imports):
    stored.env["HEADROOM_HISTORY_RUNS"] = "200"
    runs = [plain(f"long{i}", start=START + i, runtime=36000) for i in range(30)]
    runs += [plain(i, name=flood.format(i), start=START + 100 + i, runtime=0.01) for i in range(300)]
    for first in range(0, 330, 330 // imports):
        stored.learn(runs[first:first + 330 // imports])
    kept = [run["id"] for run in runs[:30] + runs[160:]]
    assert ids(stored) == ids(stored, env=other_node(stored) | {"HEADROOM_HISTORY_RUNS": "1000"}) == kept


def test_a_history_full_of_long_runs_still_learns_a_short_job(stored):
    stored.env["HEADROOM_HISTORY_RUNS"] = "50"
    stored.learn(plain(i, name=f"long{i}", start=START + i, runtime=36000) for i in range(50))
    for _ in range(8):
        stored(*RUN, "true")
    names = [run["name"] for run in stored.export()]
    assert (len(names), names.count("true")) == (50, 5)


def test_a_large_history_evicts_from_a_sample(stored):
    stored.env["HEADROOM_HISTORY_RUNS"] = "17000"
    stored.learn(plain(i, name=f"job{i}", start=START + i, runtime=36000 if i % 2 else 1) for i in range(17000))
    stored.learn(plain(i, name="new", start=START + i, runtime=1) for i in range(17000, 17100))
    for node in {}, other_node(stored) | {"HEADROOM_HISTORY_RUNS": "20000"}:
        total = json.loads(stored("report", "--json", env=node).stdout)["total"]
        assert 17000 <= total["runs"] <= 17000 + 17000 // 256
        assert total["runtime_seconds"] // 36000 == 8500


def test_no_file_holds_a_secret_of_a_job_a_task_or_an_import(stored):
    line = "true https://hunter2@host postgres://u:pa/hunter2@host"
    stored("run", "--mode", "process", "--json", "record", "--log", "log", "--", *line.split())
    stored("batch", "--mode", "process", "--log", "batch-log", input=line)
    stored("import", "-", input=json.dumps(plain(1, command=line)))
    assert [run["command"].count("***@host") for run in stored.export()] == [2, 2, 2]
    assert not leaks(["hunter2"], stored.folder)


def test_a_local_history_moves_to_a_shared_folder_and_stays_shared(headroom):
    headroom.learn([watched("a")])
    next(headroom.history.glob("index-*")).unlink()
    headroom.env["HEADROOM_INDEX"] = str(headroom.folder / "node1")
    assert ids(headroom, env={"HEADROOM_HISTORY_STORAGE": "shared"}) == ["a"]
    assert ids(headroom, env=other_node(headroom)) == ["a"]
    assert not list(headroom.history.glob("*.db"))


def test_hundreds_of_runs_at_once_lose_nothing(stored):
    started = [stored.start(*RUN, "sleep", "0.3" if i % 2 else "0", stdout=subprocess.DEVNULL) for i in range(200)]
    assert {(process.communicate()[1], process.returncode) for process in started} == {("", 0)}
    assert [run["status"] for run in stored.export()] == ["completed"] * 200


def test_a_killed_supervisor_leaves_a_lost_run(stored):
    process = stored.start(*RUN, "cat", stdin=subprocess.PIPE)
    wait_for(lambda: ids(stored, "--status", "running"))
    process.kill()
    process.communicate()
    run, = stored.export()
    assert run["status"] == "lost" and run["t"] and not list(stored.history.glob("running/*"))


def test_a_run_on_another_node_is_lost_only_after_a_long_silence(stored):
    stored.learn([running("a", {"supervisor": 99999999})])
    assert ids(stored, "--status", "running") == ["a"]
    os.utime(next(stored.history.glob("running/*")), (time.time() - 700,) * 2)
    assert ids(stored, "--status", "lost") == ["a"]
    stored.learn([plain("a")])
    assert ids(stored, "--status", "completed") == ["a"]


def index_of(headroom):
    path, = *headroom.history.glob("index-*.db"), *headroom.folder.glob("node1/*/*.db")
    return path


@pytest.mark.parametrize("lock", ["IMMEDIATE", "EXCLUSIVE"])
def test_a_locked_index_loses_nothing(headroom, lock):
    headroom.learn([plain("a")])
    database = sqlite3.connect(index_of(headroom))
    database.execute(f"BEGIN {lock}")
    assert exit_3(headroom) == [] and len(ids(headroom)) == 2
    database.close()
    assert len(ids(headroom)) == 2


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_text("junk" * 999),
                                   lambda path: os.truncate(path, 20000)], ids=["deleted", "junk", "cut"])
def test_the_index_may_be_lost_at_any_time(stored, spoil):
    stored.learn(watched(i, start=START + i) for i in range(3000))
    exported, [forecast] = stored("export").stdout, json.loads(stored("predict", "--json", "--name", "sort").stdout)
    spoil(index_of(stored))
    assert stored("export").stdout == exported
    # A run weighs less as it ages, so the last digits of a forecast move from one second to the next.
    assert json.loads(stored("predict", "--json", "--name", "sort").stdout) == [pytest.approx(forecast, rel=1e-5)]
    spoil(index_of(stored))
    record = stored.run_until_forecast("--name", "sort", env={"LOGNAME": "ann"}).record
    assert record["neighbours"] and len(ids(stored)) == 3001


def test_an_export_follows_runs_whose_files_are_rewritten_meanwhile(stored):
    stored.learn(plain(i, start=START + i) for i in range(40 * 1024))
    export = stored.start("export")
    first = export.stdout.readline()
    stored("forget", *(str(i) for i in range(5000, 40 * 1024, 1024)), env=other_node(stored))
    exported = {json.loads(line)["id"] for line in (first, *export.stdout)}
    assert export.wait() == 0 and exported >= set(ids(stored)) and len(exported) < 40 * 1024


def test_a_run_in_two_files_stays_when_either_goes(stored):
    stored.learn([plain("a")])
    original, = stored.history.glob("runs/*")
    copy = original.with_name("ffffffffffffff-0-1.v1")
    copy.write_bytes(original.read_bytes())
    assert ids(stored) == ["a"]
    copy.unlink()
    assert ids(stored) == ["a"]


def test_a_full_history_drops_second_copies_before_any_run(stored):
    stored.env["HEADROOM_HISTORY_RUNS"] = "50"
    stored.learn(plain(i, start=START + i) for i in range(50))
    original, = stored.history.glob("runs/*")
    original.with_name("ffffffffffffff-0-50.v1").write_bytes(original.read_bytes())
    assert len(ids(stored)) == len(ids(stored, env=other_node(stored))) == 50


def test_random_damage_never_crashes_or_invents_a_run(stored):
    stored.learn(watched(i, start=START + i) for i in range(60))
    good = stored("export").stdout.splitlines()
    path, = stored.history.glob("runs/*")
    intact = path.read_bytes()
    chance, noticed = random.Random(1), 0
    for trial in range(10):
        content = bytearray(intact)
        for _ in range(30):
            content[chance.randrange(len(content))] = chance.randrange(256)
        path.write_bytes(content)
        result = stored("export", status=None, env={"HEADROOM_INDEX": str(stored.folder / f"node-{trial}")})
        assert result.returncode in (0, 1) and set(result.stdout.splitlines()) <= set(good)
        noticed += "damaged" in result.stderr
        stored(*RUN, "sh", "-c", "sleep 0.05; exit 3", status=3)
        stored("export", status=None)
        for file in set(contents(stored.history)) - {path}:
            file.unlink()
    assert noticed >= 7


def test_random_damage_to_the_index_never_crashes_invents_or_deletes_a_run(stored):
    stored.learn(watched(i, start=START + i) for i in range(600))
    good = stored("export").stdout
    path, chance = index_of(stored), random.Random(1)
    intact = path.read_bytes()
    for _ in range(10):
        content = bytearray(intact)
        for _ in range(30):
            content[chance.randrange(len(content))] = chance.randrange(256)
        path.write_bytes(content)
        result = stored("export", status=None)
        assert result.returncode in (0, 1) and set(result.stdout.splitlines()) <= set(good.splitlines())
    path.unlink(missing_ok=True)
    assert stored("export").stdout == good


def test_damaged_and_newer_files_are_kept(headroom):
    headroom.learn([plain("a")])
    (headroom.history / "runs/1-1-1.v1").write_text("junk")
    (headroom.history / "runs/1-1-1.v2").write_text("later")
    assert "1 damaged" in headroom("export").stderr and "newer headroom" in headroom("export").stderr
    assert sorted(path.name for path in headroom.history.glob("runs/1-*")) == ["1-1-1.v1.damaged", "1-1-1.v2"]


def test_root_does_not_open_another_users_history(headroom):
    if os.geteuid() == 0:
        headroom.learn([plain("a")])
        os.chown(headroom.history, 4242, 4242)
        said = headroom("export", status=1).stderr
    else:  # where the real root's folders are another user's
        said = in_own_mounts(headroom, "HEADROOM_HISTORY=/usr $H export").stderr
    assert "is another user's, and root does not open it" in said


def in_own_mounts(headroom, script):
    """Runs a script that may mount things, with $H for headroom."""
    return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-uc", script], cwd=headroom.folder,
                          env=headroom.env | {"H": HEADROOM}, capture_output=True, text=True, timeout=120)


def test_a_read_only_history_is_still_read(stored):
    stored.learn([plain("a")])
    stored(*RUN, "true")
    result = in_own_mounts(stored, """mount --bind -o ro history history
        $H run --mode process -- sh -c 'sleep 0.4; exit 3'; echo $?; $H export | wc -l""")
    assert result.stdout.split() == ["3", "2"] and result.stderr.count("Read-only file system") == 1


def test_a_full_disk_loses_nothing_that_was_stored(stored):
    stored.learn(watched(i) for i in range(50))
    (stored.folder / "more").write_text(json.dumps(plain("new")))
    result = in_own_mounts(stored, """mv history kept; mkdir history; mount -t tmpfs -o size=2m,mode=700 none history
        cp -a kept/. history; cat /dev/zero >history/filler 2>/dev/null
        $H run --mode process -- sh -c 'exit 3'; echo $?; $H import more; echo $?; $H export | wc -l
        rm history/filler; $H import more; $H export | wc -l""")
    assert result.stdout.split() == ["3", "1", "50", "51"], result.stderr
    assert result.stderr.count("No space left on device") == 2


def test_a_file_size_limit_is_an_error_and_no_crash(stored):
    runs = "".join(json.dumps(watched(i)) + "\n" for i in range(500))
    stored("import", "-", input=runs, status=1,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert "added 500 runs" in stored("import", "-", input=runs).stderr


def test_an_import_killed_at_any_moment_can_be_run_again(stored):
    path = stored.folder / "log.swf"
    path.write_text("".join(f"{i} {i} 0 60 1 -1 -1 1 90 -1 1 1 1 1 1 -1 -1 -1\n" for i in range(13000)))
    chance = random.Random(2)
    for attempt in range(12):
        process = stored.start("import", path)
        time.sleep(chance.uniform(0, 0.002 * 1.6**attempt))
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        assert "damaged" not in stored("history").stderr
    stored("import", path)
    assert json.loads(stored("report", "--json", env=other_node(stored)).stdout)["total"]["runs"] == 13000


@pytest.mark.parametrize("variable", ["HEADROOM_HISTORY_STORAGE", "HEADROOM_HISTORY_RUNS"])
def test_a_bad_setting_is_named_and_fails_no_job(headroom, variable):
    said = headroom("run", "--mode", "process", "--", "true", env={variable: "lots"}).stderr
    assert said.count(f'{variable} is "lots"') == 1
