"""history, show, top and report: in a pipe, on a terminal and in a browser."""
import csv
import fcntl
import html
import io
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
import unicodedata

import pytest

from harness import GIB, MIB, wait_for
from runs import START, plain, running, watched

HOSTILE = ["</title></svg><script>document.body.remove()</script>", "'\"><img src=x onerror=alert(1)> &amp;",
           "=1+1", "red\x1b[31m\x9b\nline\\", "日本語" * 30]
VIEWS = [("history",), ("show", "last"), ("top", "--once"), ("report",)]


@pytest.fixture
def hostile(headroom):
    headroom.learn(make(f"{make.__name__}{i}", name=text, user=text, host=text, command=text, start=START + i,
                        neighbours=["watched0", "watched1", "gone"], events=[{"t": 1, "kind": text, "reason": text}])
                   for i, text in enumerate(HOSTILE) for make in (watched, running))
    return headroom


class Terminal:
    def __init__(self, headroom, *args, columns=100, rows=30, **keywords):
        self.master, self.slave = pty.openpty()
        self.resize(columns, rows)
        self.process = headroom.start(*args, stdin=self.slave, stdout=self.slave, **keywords)
        self.seen = b""

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.seen += os.read(self.master, 65536)
        return self.seen.decode(errors="replace")

    def finish(self):
        wait_for(lambda: (self.text(), self.process.poll())[1] is not None)
        assert self.process.returncode == 0, self.process.stderr.read()
        os.write(self.slave, b"\0")  # a terminal passes output on in its own time, but in order
        wait_for(lambda: self.text().endswith("\0"))
        return self.text()[:-1]


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)


def test_history_lists_the_latest_runs(headroom):
    headroom.learn([plain(i, start=START + i) for i in range(30)] + [watched("z", start=START + 99, status="oom")])
    lines = headroom("history").stdout.splitlines()
    assert len(lines) == 21 and lines[1].startswith("11 ")
    assert re.fullmatch(r"z +4711 +2023-11-14 22:14 +ann +sort +oom +10 min +>1.0 GiB +4.0 GiB, 1 h +3.0 +▂.{8}█",
                        lines[-1])
    assert len(headroom("history", "--all").stdout.splitlines()) == 32
    assert len(headroom("history", "-n", 2).stdout.splitlines()) == 3


def test_show_takes_an_id_a_prefix_or_last(headroom):
    headroom.learn([plain("ab"), plain("abc1", start=START + 2), plain("abd2", start=START + 1)])
    for word, found in [("ab", "ab"), ("abd", "abd2"), ("last", "abc1")]:
        assert json.loads(headroom("show", "--json", word).stdout)["id"] == found
    assert "more than one id" in headroom("show", "a", status=1).stderr
    assert 'no run has the id "%"' in headroom("show", "%", status=1).stderr


def test_show_draws_the_run_and_gives_each_reason(headroom):
    headroom.learn([watched("a")])
    text = headroom("show", "a", env={"LANG": "C"}).stdout
    assert "2:30 ^ raise memory 512 MiB -> 1.2 GiB: similar runs reach 1.1 GiB [need 205 MiB, 12 similar runs]" in text
    assert "5:00 ! time_warning: likely to pass 1 h [chance 82%]" in text and text.isascii()
    top = next(i for i, line in enumerate(text.splitlines()) if line.startswith(" 2.0 GiB +"))
    *rows, axis = [line[10:] for line in text.splitlines()[top:top + 13]]
    assert "".join(row[0] for row in rows) == "=  ///// - :"
    assert "".join(row[-1] for row in rows) == "=   -/######"
    assert (axis.index("^"), axis.index("!")) == (17, 35)


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_views_fit_and_names_stay_text(hostile, view):
    for columns in (20, 47, 80):
        text = Terminal(hostile, *view, columns=columns, env={"NO_COLOR": "1"}).finish()
        assert max(map(width, text.splitlines())) <= columns
        assert "\x1b" not in text and "\x9b" not in text and "\ufffd" not in text
    assert "\x1b[0;1m" in Terminal(hostile, *view).finish()
    assert "\x1b" not in hostile(*view).stdout


def test_top_puts_risk_first_and_says_how_old_its_news_is(headroom):
    now = time.time()
    headroom.learn([running("calm"), running("risky", {"memory_risk": 0.8}, **{"try": 1}), plain("ended"),
                    running("mute", {"updated": now - 300}), running("paused", {"paused": True, "time_risk": 0.1})])
    total, _, *rows = headroom("top").stdout.splitlines()
    assert total == "4 running: need 4.0 GiB, reserved 6.0 GiB"
    assert [row.split()[0] for row in rows] == ["risky", "paused", "calm", "mute"]
    assert re.search(r"risky +4711 +sort +node7 +2 +4.0 GiB, 1 h ", rows[0])
    assert re.search(r"10:00 +1.0 GiB +1.5 GiB +2.0 GiB +█{5}▒{3}·· +▂.{8}█ +5-10 min +OOM 80%", rows[0])
    assert "paused  time 10%" in rows[1] and "low" in rows[2] and re.search(r"silent +\S+ min ago", rows[3])


@pytest.mark.parametrize("leave", [lambda top: os.write(top.master, b"q"), lambda top: top.process.terminate()])
def test_top_follows_a_real_job_and_restores_the_terminal(headroom, leave):
    top = Terminal(headroom, "top", "--interval", "50ms")
    wait_for(lambda: "no job is running" in top.text())
    job = headroom.start("run", "--mode", "process", "--name", "patient", "--", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: "patient" in top.text())
    top.resize(40, 3)
    top.process.send_signal(signal.SIGWINCH)
    wait_for(lambda: "not shown" in top.text() or "…" in top.text())
    job.communicate()
    leave(top)
    assert top.finish().endswith("\x1b[?1049l") and termios.tcgetattr(top.slave)[3] & termios.ECHO


@pytest.fixture
def busy(headroom):
    def series(name, peaks_mib, **keys):
        return [plain(f"{name}{i}", name=name, start=START + i, peak_memory=peak * MIB, runtime=3600, **keys)
                for i, peak in enumerate(peaks_mib)]
    headroom.learn(
        series("greedy", [1024] * 4, requested_memory=16 * GIB, cpus=8, cpu_seconds=7200, requested_walltime=36000)
        + series("snug", [900] * 2, requested_memory=GIB, user="bob")
        + series("jumped", [100, 110, 90, 105, 95, 100, 300, 320]) + series("varies", [100, 400] * 4)
        + [watched("w1"), watched("w2", status="timeout"), watched("w3", status="oom")])
    return headroom


def test_the_figures(busy):
    report = json.loads(busy("report", "--json").stdout)
    greedy = next(row for row in report["names"] if row["name"] == "greedy")
    assert (greedy["memory_efficiency"], greedy["cpu_efficiency"], greedy["time_efficiency"]) == (1 / 16, 0.25, 0.1)
    assert [(row["user"], row["runs"], row["oom_runs"]) for row in report["users"]] == [("ann", 23, 1), ("bob", 2, 0)]
    waste, = report["over_requesters"]
    assert (waste["name"], waste["unused_byte_seconds"]) == ("greedy", 15 * GIB * 4 * 3600)
    assert waste["enough_bytes"] == pytest.approx(1.2 * GIB)
    assert report["jumps"] == [{"name": "jumped", "user": "ann", "before_bytes": 100 * MIB, "after_bytes": 310 * MIB,
                                "since": START + 6, "runs": 2, "input_ratio": None}]
    assert [(row["median_error"], row["p90_cover"]) for row in report["forecasts"]] == [
        (0.25, 1), (0, 1), (0.25, 1), (0.5, 0)]
    assert report["warnings"] == {"memory": {"right": 0, "unfounded": 0, "missed": 1},
                                  "time": {"right": 1, "unfounded": 1, "missed": 0}}
    text = busy("report").stdout
    assert re.search(r"greedy +ann +4 +16.0 GiB +1.0 GiB +1.2 GiB +60\n", text)
    assert re.search(r"jumped +ann +100 MiB +310 MiB", text)


def test_a_pool_is_no_request_and_an_eviction_no_oom(headroom):
    def task(id, **keys):
        return plain(id, mode="process", requested_memory=800 * MIB, memory_ceiling=800 * MIB, peak_memory=MIB, **keys)
    headroom.learn([task("a"), task("b", name="asks", memory_request=800 * MIB),
                    task("c", name="old", status="oom",
                         events=[{"t": 1, "kind": "oom", "reason": "the pool ran out of memory and waiting ..."}]),
                    task("d", name="new", status="oom", events=[{"t": 1, "kind": "evict"}, {"t": 1, "kind": "oom"}]),
                    task("e", name="big", status="oom", events=[{"t": 1, "kind": "oom", "reason": "needed more"}])])
    report = json.loads(headroom("report", "--json").stdout)
    assert [row["name"] for row in report["over_requesters"]] == ["asks"]
    for row in report["total"], report["users"][0]:
        assert (row["runs"], row["oom_runs"], row["evicted_runs"]) == (5, 1, 2)
    assert report["warnings"]["memory"]["missed"] == 1
    assert "2 completed, 1 oom, 2 evicted" in " ".join(headroom("report").stdout.split())
    listing = headroom("history").stdout
    assert (listing.count("evicted"), listing.count("800 MiB")) == (2, 1)
    assert "requested" not in headroom("show", "a").stdout


def test_the_tasks_of_a_batch_ask_for_nothing(headroom):
    headroom("batch", "--mode", "process", "--pool-memory", "800M", input="sleep 0.3\nsleep 0.31\n")
    report = json.loads(headroom("report", "--json").stdout)
    assert (report["total"]["runs"], report["total"]["requested_byte_seconds"], report["over_requesters"]) == (2, 0, [])


@pytest.mark.parametrize("options, env, asked", [
    ((), {}, 0), (("--max-cpus", 1), {}, 0), (("--cpus", 1), {}, 1),
    ((), {"SLURM_JOB_ID": "7", "SLURM_CPUS_ON_NODE": "4"}, 4)])
def test_cpus_that_a_run_did_not_ask_for_are_not_left_idle(headroom, options, env, asked):
    record = headroom.run("--wait", *options, "--", "sleep", "0.2", env=env).record
    total = json.loads(headroom("report", "--json").stdout)["total"]
    assert total["allotted_cpu_seconds"] == pytest.approx(asked * record["runtime"], rel=0.01)
    assert ("left idle" in headroom("report").stdout) == bool(asked)
    assert ("allotted" in headroom("show", "last").stdout) == bool(asked)


def test_a_report_on_many_names_fits_in_little_memory(headroom):
    headroom.learn(plain(i, name=f"job{i}", peak_memory=MIB, requested_memory=GIB) for i in range(20000))
    peaks_kib = {form: int(headroom("report", "--by-name", "--sample", 9, form, "/dev/null",
                                    prefix=["time", "-f", "%M"], env={"ASAN_OPTIONS": "quarantine_size_mb=0"}).stderr)
                 for form in ("--json", "--csv")}
    assert peaks_kib["--json"] < 1.5 * peaks_kib["--csv"]


def test_csv_has_no_formula(hostile):
    rows = list(csv.DictReader(io.StringIO(hostile("report", "--csv").stdout)))
    assert {HOSTILE[1], "'=1+1"} < {row["name"] for row in rows} and len(rows) == len(HOSTILE)
    assert {row["memory_efficiency"] for row in rows} == {"0.25"}


def test_the_prometheus_textfile_parses(hostile):
    from prometheus_client.parser import text_string_to_metric_families
    hostile("report", "--prometheus", "headroom.prom")
    families = {f.name: f for f in text_string_to_metric_families((hostile.folder / "headroom.prom").read_text())}
    samples = {sample.labels["name"]: sample.value for sample in families["headroom_memory_efficiency"].samples}
    assert samples[HOSTILE[1]] == samples["red?[31m???line\\"] == 0.25
    assert not list(hostile.folder.glob("*.new"))


def test_a_report_that_cannot_be_written_says_so(busy):
    assert "No space left" in busy("report", "--html", "/dev/full", status=1).stderr
    assert "cannot write absent/page" in busy("report", "--html", "absent/page", status=1).stderr


PROBE = """<iframe src="page.html" width="380" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
document.body.textContent = JSON.stringify({
  active: all('script, img, link, iframe, [src], [href], [onerror]').length,
  names: all('td.name').map(cell => cell.textContent),
  captions: all('figure.run b').map(name => name.textContent),
  neighbours: all('figure.run').map(run => run.querySelectorAll('path.neighbour').length),
  drawn: all('path.need').map(path => path.getBBox().width > 300 && path.getBBox().height > 50),
  overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth})"></iframe>"""


def test_the_page_in_a_browser(hostile):
    hostile("report", "--html", "page.html")
    (hostile.folder / "probe.html").write_text(PROBE)
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    shown = subprocess.run(
        ["chromium", "--headless", *as_root, "--disable-gpu", "--allow-file-access-from-files", "--dump-dom",
         "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
         f"--user-data-dir={hostile.folder}/browser", (hostile.folder / "probe.html").as_uri()],
        capture_output=True, text=True, timeout=180, check=True).stdout
    page = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown, re.S)[1]))
    assert page["active"] == 0 and not page["overflow"]
    assert set(HOSTILE[:3]) < set(page["names"]) and set(HOSTILE[:3]) < set(page["captions"])
    assert page["neighbours"] == [2] * 5 and page["drawn"] == [True] * 5


def test_the_page_can_draw_a_chosen_run_and_shows_no_command(busy):
    page = busy("report", "--html", "--run", "w2").stdout
    assert page.count("<figure class='run'>") == 1 and "<small>w2," in page and "a file" not in page


def test_a_text_report_replaces_only_a_report(busy):
    script = busy.folder / "job.sh"
    script.write_text("#!/bin/sh\n./align\n")
    assert "job.sh is not a report" in busy("report", "job.sh", status=1).stderr
    assert script.read_text() == "#!/bin/sh\n./align\n"
    for name in "none", "snug", "w*", "*":
        busy("report", "--name", name, "out.txt")
        assert (busy.folder / "out.txt").read_text() == busy("report", "--name", name).stdout


def test_a_report_gives_what_the_user_asked_for_and_only_requests_that_would_work(headroom):
    common = dict(cpus=2, cpu_seconds=1, qos="normal")
    headroom.learn([plain("a", name="tiny", peak_memory=MIB, requested_memory=100 * MIB, owner_memory=GIB, **common),
                    plain("b", name="late", status="timeout", requested_walltime=60, **common)])
    text = headroom("report").stdout
    assert re.search(r"tiny .* 1.0 GiB, 2 CPUs +64 MiB, 2 min, 1 CPU\n", text)
    assert re.search(r"late .* 1 min, 2 CPUs +-\n", text) and "by QOS" not in text


@pytest.mark.parametrize("words, hint", [
    ("shwo 12", "did you mean 'headroom show'"), ("histroy", "'headroom history'"), ("submt", "'headroom submit'"),
    ("seff 12", "'headroom show'"), ("4711", "'headroom show 4711'"), ("sort", "'headroom run -- sort'"),
    ("--json show", "the command comes before --json"), ("history 12", "'headroom show 12'"),
    ("top 12", "'headroom show JOB'"), ("help shwo", "'headroom show'")])
def test_a_slip_is_answered_with_what_to_type(headroom, words, hint):
    assert hint in headroom(*words.split(), status=2).stderr


def test_a_newcomer_is_told_where_to_start(headroom):
    assert headroom("help", "show").stdout == headroom("show", "--help").stdout
    assert "'headroom show JOB'" in headroom("help").stdout and "'headroom show JOB'" in headroom("history").stderr
