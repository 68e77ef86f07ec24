"""The database in which releases 0.1 and 0.2 kept a local history becomes run files, and no run is ever lost."""
import json
import resource
import shutil
import signal
import sqlite3
import struct
import subprocess

import pytest

from harness import HEADROOM, ROOT, Headroom
from runs import START, watched

RUNS = 2500  # three files' worth
PAGE_BYTES = 16384
RUN = "run", "--mode", "process", "--quiet"


def records(path):
    content = path.read_bytes()
    while content:
        size, = struct.unpack_from("<I", content)
        yield content[4:4 + size]
        content = content[4 + size:]


def add_rows(database, blobs):
    database.executemany("INSERT INTO runs (id, data) VALUES (hex(randomblob(8)), ?)", ([blob] for blob in blobs))
    database.commit()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A release's history with more rows in its database, and all its runs as `export` writes them."""
    maker = Headroom(tmp_path_factory.mktemp("released"))
    maker.learn(watched(i, start=START - 10**6 + i // 3) for i in range(RUNS))
    blobs = [blob for path in sorted(maker.history.glob("runs/*")) for blob in records(path)]
    added = maker("export").stdout
    subprocess.run(["tar", "-xmf", ROOT / "tests/release/released/history-1.tar.gz", "--no-same-owner", "local"],
                   cwd=maker.folder, check=True)
    folder = maker.folder / "local"
    shutil.rmtree(folder / "running")
    shutil.copytree(folder, maker.folder / "small")
    own = maker("export", env={"HEADROOM_HISTORY": str(maker.folder / "small")}).stdout
    database = sqlite3.connect(folder / "history.db")
    add_rows(database, blobs)
    database.close()
    return folder, sorted((added + own).splitlines())


@pytest.fixture(params=["local", "shared"])
def old(headroom, released, request):
    shutil.copytree(released[0], headroom.history)
    headroom.env |= {"HEADROOM_HISTORY_STORAGE": request.param, "HEADROOM_INDEX": str(headroom.folder / "node")}
    headroom.expected = released[1]
    return headroom


def exported(headroom, **keywords):
    return sorted(headroom("export", **keywords).stdout.splitlines())


def has_database(headroom):
    return bool(list(headroom.history.glob("history.db*")))


def test_the_runs_move_in_their_order_and_the_database_goes(old):
    ids = [run["id"] for run in old.export()]
    assert ids[:RUNS] == [str(i) for i in range(RUNS)]
    assert exported(old) == old.expected and not has_database(old)


@pytest.mark.parametrize("call, count", [("write", 2), ("fsync", 1), ("renameat", 1), ("fsync", 2), ("renameat", 2),
                                         ("pwrite64", 1), ("pwrite64", 40), ("pwrite64", 200), ("fsync", 5),
                                         ("unlink", 1), ("unlink", 3), ("unlinkat", 1)])
def test_a_kill_in_the_middle_loses_no_run_and_doubles_none(old, call, count):
    old("export", prefix=["strace", "-qqo", "/dev/null", "-e", f"inject={call}:signal=KILL:when={count}"], status=-9)
    assert exported(old) == old.expected and not has_database(old)
    assert sum(int(path.stem.rsplit("-", 1)[1]) for path in old.history.glob("runs/*.v1")) == len(old.expected)


def test_runs_that_a_killed_release_left_in_the_log_are_moved_too(old, tmp_path_factory):
    other = Headroom(tmp_path_factory.mktemp("other"))
    other.learn([watched("logged")])
    database = sqlite3.connect(old.history / "history.db")
    add_rows(database, records(next(other.history.glob("runs/*"))))
    shutil.copytree(old.history, old.folder / "crashed")
    database.close()
    assert (old.folder / "crashed/history.db-wal").stat().st_size > 0
    assert exported(old, env={"HEADROOM_HISTORY": "crashed"}) == sorted(old.expected + exported(other))


def in_own_mounts(headroom, script):
    return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-uc", script], cwd=headroom.folder,
                          env=headroom.env | {"H": HEADROOM}, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("free_kib", [0, 100, 700, 1200])
def test_a_full_disk_shows_every_run_and_the_move_ends_once_there_is_room(old, free_kib):
    result = in_own_mounts(old, f"""mv history kept; mkdir history; mount -t tmpfs -o size=12m,mode=700 none history
        cp -a kept/. history; cat /dev/zero >history/filler 2>/dev/null; truncate -c -s -{free_kib}K history/filler
        $H export >first; $H export >second; $H predict --json --name sort >forecast
        rm history/filler; $H export >last; ls history""")
    for name in "first", "second", "last":
        assert sorted((old.folder / name).read_text().splitlines()) == old.expected, result.stderr
    assert json.loads((old.folder / "forecast").read_text())[0]["similar_runs"] > 0
    assert "history.db" not in result.stdout


def test_runs_that_cannot_be_moved_are_read_and_not_reported_as_forgotten(old):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert exported(old, preexec_fn=limit) == old.expected and has_database(old)
    assert "cannot delete" in old("forget", "7", preexec_fn=limit, status=1).stderr
    assert exported(old) == old.expected


def test_a_read_only_history_opens_whole(old):
    result = in_own_mounts(old, "mount --bind -o ro history history; $H export")
    assert sorted(result.stdout.splitlines()) == old.expected


def test_commands_and_jobs_may_all_move_the_runs_at_once(old):
    jobs = [old.start(*RUN, "--name", "new", "--", "sleep", "0.5") for _ in range(4)]
    exports = [old.start("export") for _ in range(4)]
    for export in exports:
        assert sorted(line for line in export.communicate()[0].splitlines() if '"new"' not in line) == old.expected
    assert [job.communicate()[1] for job in jobs] == [""] * 4 and len(old.export()) == len(old.expected) + 4


def test_a_job_learns_from_the_runs_before_any_command_has_moved_them(old):
    assert old.run_until_forecast("--name", "sort", env={"LOGNAME": "ann"}).record["neighbours"]


def test_a_damaged_row_is_set_aside_and_the_others_move(old):
    database = sqlite3.connect(old.history / "history.db")
    add_rows(database, [b"what is left of a run"])
    database.close()
    result = old("export")
    assert sorted(result.stdout.splitlines()) == old.expected and "1 damaged" in result.stderr
    assert b"what is left of a run" in next(old.history.glob("runs/*.damaged")).read_bytes()


def test_a_database_with_a_damaged_page_keeps_the_runs_that_were_not_moved(old):
    path = old.history / "history.db"
    content = bytearray(path.read_bytes())
    start = len(content) // 4 // PAGE_BYTES * PAGE_BYTES
    intact = content[start:start + PAGE_BYTES]
    content[start:start + PAGE_BYTES] = bytes(PAGE_BYTES)
    path.write_bytes(content)
    assert "is damaged" in old("export", status=1).stderr
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(intact)
    assert exported(old) == old.expected


def make_newer(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 2")
    database.close()


@pytest.mark.parametrize("spoil, cause", [(lambda path: path.write_text("junk" * 999), "damaged"),
                                          (make_newer, "newer headroom")])
def test_an_unusable_database_is_left_alone_and_new_runs_are_stored(old, spoil, cause):
    path = old.history / "history.db"
    spoil(path)
    before = path.read_bytes()
    old(*RUN, "--", "sh", "-c", "sleep 0.3; exit 3", status=3)
    assert cause in old("export", status=1).stderr and cause in old("import", "-", input="", status=1).stderr
    assert cause in old("forget", "--all", status=1).stderr and path.read_bytes() == before
    path.rename(old.folder / "aside")
    assert old.export()[-1]["exit_code"] == 3
