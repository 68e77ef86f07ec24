"""`headroom replay`: the forecast lines, the summary, and policies tried on past jobs."""
import gzip
import json
import random
import re

import pytest

from harness import GIB, MIB

SERIES = "grant", "peak_p50", "peak_p90", "runtime_p50", "runtime_p90"


def job(id, start, memory, name="solve", gap=10, **keys):
    t = [gap * (i + 1) for i in range(len(memory))]
    return {"id": str(id), "user": "ann", "name": name, "start": start, "runtime": t[-1] + 1, "status": "completed",
            "t": t, "memory": memory, "cpu": None, "peak_memory": max(memory)} | keys


def grower(id, start, **keys):
    return job(id, start, [100 * MIB] * 10 + [2 * GIB] * 5, **keys)


def flat(id, start, **keys):
    return job(id, start, [400 * MIB] * 15, **keys)


def lessons():
    return [(grower if i % 2 else flat)(i, 1000 * i) for i in range(8)]


@pytest.fixture
def replay(headroom):
    def replay(jobs, *options, **keywords):
        return headroom("replay", *options, "-", input="".join(json.dumps(j) + "\n" for j in jobs), **keywords)
    return replay


def rows(result):
    return {row["id"]: row for row in map(json.loads, result.stdout.splitlines())}


def test_each_job_gets_one_element_more_than_its_samples(replay, headroom):
    odd = 'a "quoted"\n\\id'
    got = rows(replay([flat(odd, 0), {"id": "bare", "start": 500, "runtime": 5, "status": "failed"}], "--forecasts"))
    assert [len(got[odd][key]) for key in SERIES] == [16] * 5
    assert [len(got["bare"][key]) for key in SERIES] == [1] * 5
    assert [got[odd][key][0] for key in SERIES[1:]] == [None] * 4
    assert got[odd]["grant"][0] > 0 and min(got[odd]["grant"][1:]) >= 400 * MIB
    assert got[odd]["memory_warning_at"] is got[odd]["time_warning_at"] is None
    assert not headroom.history.exists()


def test_the_first_sample_tells_two_behaviours_apart(replay):
    jobs = lessons() + [flat("flat", 9000, requested_memory=GIB), grower("grower", 9500, requested_memory=GIB)]
    got = rows(replay(jobs, "--forecasts"))
    assert got["grower"]["memory_warning_at"] <= 10
    assert got["flat"]["peak_p90"][1] < 500 * MIB and got["grower"]["peak_p50"][1] > 1.8 * GIB
    blind = rows(replay(jobs, "--forecasts", "--no-matching"))
    assert blind["flat"]["peak_p90"][1] > 1.8 * GIB


def test_the_future_changes_nothing(replay):
    draw = random.Random(4)
    jobs = [job(i, draw.uniform(0, 2000), [int(draw.uniform(1, 2) * (k + 1) * MIB * 50) for k in range(length)],
                name=draw.choice("ab"), input_bytes=length * MIB)
            for i in range(80) for length in [draw.randint(3, 60)]]
    now = 1000
    past = []
    for whole in (j for j in jobs if j["start"] < now):
        seen = sum(whole["start"] + t < now for t in whole["t"])
        cut = {"t": whole["t"][:seen], "memory": whole["memory"][:seen], "runtime": now - whole["start"],
               "status": "cancelled", "peak_memory": None}
        past.append(whole if whole["start"] + whole["runtime"] <= now else whole | cut)
    full, partial = rows(replay(jobs, "--forecasts")), rows(replay(past, "--forecasts"))
    assert any(j["status"] == "cancelled" for j in past)
    for id, row in partial.items():
        assert all(row[key] == full[id][key][:len(row[key])] for key in SERIES)


def test_the_first_forecast_is_made_at_submission(replay):
    got = rows(replay([flat("first", 10), flat("queued", 1000, submit=5), flat("later", 1000)], "--forecasts"))
    assert got["queued"]["runtime_p50"][0] is None
    assert got["later"]["runtime_p50"][0] == pytest.approx(151, rel=0.05)


def test_a_running_sibling_is_learnt_from(replay):
    got = rows(replay([job("ahead", 0, [GIB] * 100), job("behind", 500, [GIB] * 5)], "--forecasts"))
    assert got["behind"]["peak_p50"][0] >= GIB
    assert got["behind"]["runtime_p50"][0] > 400


def test_the_summary_counts_warnings_and_savings(replay):
    jobs = lessons() + [flat("fits", 9000, requested_memory=8 * GIB), grower("dies", 9500, requested_memory=GIB),
                        flat("new", 9900, name="other", requested_memory=100 * MIB, requested_walltime=1000)]
    memory, time = replay(jobs).stdout.split("Time warnings")
    assert "replayed  11" in memory and "at limit  2 of 3 jobs" in memory
    assert "right     1, 1 of them by half-way" in memory and "missed    1" in memory and "wrong     0" in memory
    assert 50 < int(re.search(r"saved .*\((\d+)%\)", memory)[1]) < 95
    assert "at limit  0 of 1 jobs" in time


def test_gzip_empty_and_bad_traces(headroom, replay, tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(json.dumps(flat(1, 0)).encode()))
    assert "replayed  1," in headroom("replay", "t.gz").stdout
    assert "replayed  0," in replay([]).stdout
    bad = replay([flat(1, 0), {"id": "2"}], status=1)
    assert "2" in bad.stderr and bad.stdout == ""
    assert "missing" in headroom("replay", "missing", status=1).stderr
    headroom("replay", status=2)


def try_policy(replay, tmp_path, text, jobs, *options, **keywords):
    (tmp_path / "p.conf").write_text(text)
    return replay(jobs, "--policy", "p.conf", *options, **keywords)


def test_a_policy_ends_jobs_line_by_line(replay, tmp_path):
    text = "[defaults]\nmax_memory = 1G\n[name slow]\nmax_time = 100s\n"
    jobs = lessons() + [flat("slow", 9000, name="slow", cpus=36)]
    ended = try_policy(replay, tmp_path, text, jobs).stdout.split("would have ended\n")[1]
    memory, time = ended.split("p.conf:4: max_time = 100s")
    assert "p.conf:2: max_memory = 1G" in memory and "ended   4, of which 4 completed" in memory
    assert "warned  3 beforehand" in memory
    assert "ended   1," in time and "lost    1.00 core-hours" in time
    cut = rows(try_policy(replay, tmp_path, text, jobs, "--forecasts"))["slow"]
    assert cut["runtime_p50"][9] and cut["runtime_p50"][10:] == [None] * 6 and None not in cut["grant"]


def test_a_policy_limits_growth_of_requests(replay, tmp_path):
    jobs = [flat(1, 0, requested_memory=300 * MIB), flat(2, 1000, requested_memory=100 * MIB)]
    ended = try_policy(replay, tmp_path, "[defaults]\nmax_growth = 2\n", jobs).stdout
    assert "p.conf:2: max_growth = 2\n    ended   1," in ended
    assert "would have ended\n  none" in try_policy(replay, tmp_path, "[defaults]\nmax_growth = 5\n", jobs).stdout


def test_a_policy_may_end_jobs_early_or_only_observe(replay, tmp_path):
    jobs = [flat(i, 1000 * i) for i in range(6)] + [flat("late", 9000, queue="short")]
    text = "[queue short]\nmax_time = 60s\n"
    early = try_policy(replay, tmp_path, text + "on_overrun = kill\n", jobs).stdout
    assert "early   1 by on_overrun = kill, of which 0 would have finished" in early
    assert "warned  1 beforehand" in try_policy(replay, tmp_path, text, jobs).stdout
    assert "warned  0 beforehand" in try_policy(replay, tmp_path, text + "action = observe\n", jobs).stdout


def test_a_policy_ends_no_job_on_its_printed_progress(replay, tmp_path):
    printing = job(1, 0, [400 * MIB] * 100, output=[[10 * i, f"epoch {i}/100\n"] for i in range(1, 101)])
    report = try_policy(replay, tmp_path, "[defaults]\nmax_time = 300s\non_overrun = kill\n", [printing]).stdout
    assert "warned  1 beforehand" in report and "by on_overrun" not in report


@pytest.mark.parametrize("before, after", [
    ({"script_hash": "a", "script_shape": "1111122222"}, {"script_hash": "b", "script_shape": "3333322222"}),
    ({"name": "job.sh", "folder": "/one"}, {"name": "job.sh", "folder": "/two"}),
])
def test_a_new_job_keeps_its_request_until_it_has_runs_of_its_own(replay, before, after):
    jobs = [flat(i, 1000 * i, requested_memory=64 * GIB, **(before if i < 6 else after)) for i in range(11)]
    got = rows(replay(jobs, "--requests"))
    assert [i for i in range(11) if got[str(i)]["memory"]] == [3, 4, 5, 9, 10]


def test_a_bad_policy_is_refused(replay, tmp_path):
    assert "p.conf:2" in try_policy(replay, tmp_path, "[defaults]\nmax_memory = lots\n", [], status=1).stderr
    assert "no such file" in replay([], "--policy", "missing.conf", status=1).stderr
