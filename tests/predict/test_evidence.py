"""How far a forecast trusts its runs: false starts, changed requests, running siblings and its own record."""
import json
import random
import re
import time

import pytest

from replay.test_requests import ALONE, HOUR, alike, job, requests, trace  # noqa: F401
from submit.test_submit import submit  # noqa: F401
from harness import GIB, HOG, MIB, advised_bytes


def predict(headroom, *args):
    return json.loads(headroom("predict", "--json", *args, env={"LOGNAME": "ann"}).stdout)[0]


def forecasts(headroom, jobs):
    lines = headroom("replay", "--forecasts", "-", input=trace(jobs)).stdout.splitlines()
    rows = {row["id"]: row for row in map(json.loads, lines)}
    return [rows[j["id"]] for j in jobs]


def instant(i, start, **keys):
    return job(i, 2 * MIB, 0.3, submit=start, start=start, **keys)


@pytest.mark.parametrize("count, keys", [(1, {}), (100, {}), (1000, {}), (100, {"status": "failed"})])
def test_false_starts_leave_the_request_as_it_was(headroom, count, keys):
    headroom.learn(alike(3, 4 * GIB) + [instant(3 + i, 60 * HOUR + i, **keys) for i in range(count)])
    answer = predict(headroom, "--syntax", "slurm", "--cpus", 1, "--name", "solve")
    assert answer["similar_runs"] == 3
    assert re.match(r"--mem=(5G|4\d\d\dM) --time=1:[23]0:00", answer["request"])


def test_a_broken_array_of_watched_tasks_lowers_nothing_further(requests):  # noqa: F811
    real = alike(5, command="solve")
    broken = [instant(5 + i, 100 * HOUR + i, command="solve", attributes={"array index": i}) for i in range(300)]
    last = requests([*real, *broken, job(999, command="solve")])[-1]
    assert GIB < last["memory"][0] < 1.5 * GIB and HOUR < last["walltime"][0] < 2 * HOUR


def test_a_watched_false_start_does_not_outweigh_imported_runs(headroom):
    headroom.learn(run | {"start": time.time() - 9000 * (i + 1)} for i, run in enumerate(alike(12, runtime=900)))
    for _ in range(2):
        headroom.run("--mode", "process", "--name", "solve", "true", env={"LOGNAME": "ann"})
        assert predict(headroom, "--name", "solve", "--", "true")["runtime_p50"] == pytest.approx(900, rel=0.1)


@pytest.mark.parametrize("real, brief", [
    ({"input_bytes": GIB}, {"input_bytes": MIB}), ({"command": "solve -n 9000"}, {"command": "solve -n 3"}),
    ({}, {"requested_walltime": 60})])
def test_a_brief_run_that_had_less_to_do_is_no_false_start(headroom, real, brief):
    jobs = alike(5, **real) + [instant(i, 100 * HOUR + 60 * i, **brief) for i in range(5, 10)]
    assert forecasts(headroom, jobs)[-1]["runtime_p50"][0] < 1


@pytest.mark.parametrize("status, count", [("oom", 1), ("timeout", 3), ("failed", 30), ("cancelled", 150)])
@pytest.mark.parametrize("sized", [lambda size: {"input_bytes": size * GIB},
                                   lambda size: {"command": f"solve -n {size}"}], ids=["input", "parameter"])
def test_runs_that_ended_early_do_not_lower_what_smaller_jobs_showed(headroom, sized, status, count):
    def growing(i, size, share=1, **keys):
        parts = [share * part / 20 for part in range(1, 21)]
        return job(i, share * size * GIB, share * size * 600, t=[part * size * 600 for part in parts],
                   memory=[int(part * size * GIB) for part in parts], **sized(size), **keys)

    smaller, last = [growing(size, size) for size in range(1, 6)], growing(200, 10)
    ended = [growing(10 + i, 10, 0.02, status=status) for i in range(count)]
    without, after = forecasts(headroom, [*smaller, last])[-1], forecasts(headroom, [*smaller, *ended, last])[-1]
    for key in "runtime_p50", "runtime_p90", "peak_p50", "peak_p90":
        assert after[key][:4] == pytest.approx(without[key][:4], rel=0.2), key


def test_advice_for_like_jobs_is_steady(headroom):
    said = [headroom.run("--mode", "process", "--memory", "800M", "--wait", HOG, 40, 0.3).stderr for _ in range(6)]
    advised = [advised_bytes(text) / MIB for text in said]
    assert 42 < min(advised) and max(advised) <= 96 and max(advised[1:]) <= 1.25 * min(advised[1:])


@pytest.mark.parametrize("key", ["requested_memory", "requested_walltime"])
def test_a_request_ten_times_the_last_is_a_new_job_until_it_has_run(requests, key):  # noqa: F811
    jobs = alike(18)
    got = requests(jobs[:12] + [run | {key: 10 * run[key]} for run in jobs[12:]])
    assert got[12] == ALONE and got[11]["memory"] and got[17]["memory"] and got[17]["walltime"]
    assert requests(jobs[:12] + [jobs[12] | {key: 2 * jobs[12][key]}])[-1]["memory"]


def test_submit_says_that_a_far_larger_request_is_a_new_job(submit, headroom):  # noqa: F811
    headroom("forget", "--all")
    headroom.learn(alike(12, runtime=900, user="u", requested_walltime=2 * HOUR))
    assert submit("job.sh").lowered == "mem time"
    result = submit("--mem=40G", "job.sh")
    assert result.lowered == "" and "this is a new job: it asks for" in result.stderr


def test_the_request_tells_apart_jobs_of_one_name(requests):  # noqa: F811
    dice = random.Random(1)
    large = {"cpus": 16, "requested_memory": 40 * GIB}
    jobs = [job(i, dice.uniform(17.5, 22) * GIB, **large) if i % 400 < 10 else job(i, GIB / 4) for i in range(801)]
    *_, small, last = requests([run | {"name": "job", "requested_walltime": None} for run in jobs])
    assert 22 * GIB < last["memory"][0] < 32 * GIB and small["memory"][0] < GIB / 2


def test_a_new_shape_of_job_under_a_generic_name_is_not_warned_of(headroom):
    jobs = alike(20, 20 * GIB, name="job", cpus=16, requested_memory=30 * GIB) + [job(20, name="job")]
    assert forecasts(headroom, jobs)[-1]["memory_warning_at"] is None


def test_tasks_whose_peaks_agree_are_lowered_while_others_still_run(requests):  # noqa: F811
    dice = random.Random(1)
    jobs = [job(i, 38.5 * GIB * dice.uniform(0.998, 1), 600 if i < 6 else HOUR * dice.uniform(1, 15), cpus=12,
                submit=300 * i, start=300 * i, requested_memory=72 * GIB, requested_walltime=200 * HOUR)
            for i in range(108)]
    lowered = [row["memory"][0] for row in requests(jobs) if row["memory"]]
    assert len(lowered) > 100 and 38.5 * GIB < min(lowered) and max(lowered) < 48 * GIB


def test_a_try_has_room_for_a_whole_array_that_drifts_a_little(requests):  # noqa: F811
    jobs = [job(i, 20 * GIB, requested_memory=30 * GIB) for i in range(100)]
    assert 20.5 * GIB < requests(jobs)[-1]["memory"][0] < 23 * GIB


def test_time_is_lowered_with_more_care_the_more_cpus_a_miss_would_waste(requests):  # noqa: F811
    def tried_and_lost(cpus):
        dice = random.Random(2)
        jobs = [job(i, runtime=min(600 * dice.lognormvariate(0, 1.3), 47 * HOUR), cpus=cpus,
                    requested_walltime=48 * HOUR) for i in range(400)]
        tried = [(row["walltime"] or [48 * HOUR])[0] for row in requests(jobs)]
        lost = sum(limit for j, limit in zip(jobs, tried) if limit < j["runtime"])
        return sum(tried) / len(jobs), lost / sum(j["runtime"] for j in jobs)
    (one, one_lost), (many, many_lost) = tried_and_lost(1), tried_and_lost(16)
    assert 1.2 * one < many < 30 * HOUR and max(one_lost, many_lost) <= 0.04


def test_warnings_before_the_start_are_mostly_right(headroom):
    """Some owners repeat a limit that is too short. The others lower theirs because this job is smaller."""
    jobs = []
    for user in range(20):
        def add(runtime, limit, **keys):
            jobs.append(job(len(jobs), runtime=min(runtime, limit), user=f"u{user}", name=f"{chr(97 + user) * 5}",
                            requested_walltime=limit, status="timeout" if runtime > limit else "completed") | keys)
        for _ in range(4 if user % 2 else 0):
            add(5 * HOUR, 2 * HOUR)
        for runtime, limit in [] if user % 2 else [(9 * HOUR, 12 * HOUR), (HOUR / 2, 2 * HOUR), (300, 900)]:
            add(runtime, limit)
    warned = [j["status"] for j, row in zip(jobs, forecasts(headroom, jobs)) if row["time_warning_at"] == 0]
    assert warned.count("timeout") >= 15 and warned.count("timeout") >= 0.8 * len(warned)


def test_a_first_job_falls_back_on_its_user_and_then_on_the_site(headroom):
    others = alike(10, user="bob", name="plot")
    own = [job(10 + i, GIB / 8, name="trim") for i in range(10)]
    first, second = job(30, user="cy", name="novel"), job(31, name="unseen")
    *_, by_site, by_user = forecasts(headroom, [*others, *own, first, second])
    assert by_site["peak_p90"][0] > 2 * by_site["peak_p50"][0] > 0
    assert GIB / 10 < by_user["peak_p50"][0] < GIB / 2


def test_chances_come_true_as_often_as_they_say(headroom):
    dice = random.Random(3)
    jobs = [job(i, GIB / 4 * dice.lognormvariate(0, 0.1 + i % 3 / 3), 600 * dice.lognormvariate(0, 0.1 + i % 3 / 2),
                name="abc"[i % 3] * 4) for i in range(900)]
    section = headroom("replay", "-", input=trace(jobs)).stdout.split("came true\n")[1].split("\n\n")[0]
    pairs = [tuple(map(int, pair)) for pair in re.findall(r"(\d+)% for (\d+)%", section)]
    assert [said for said, _ in pairs] == [50, 80, 95] * 2
    assert all(abs(said - held) <= 7 for said, held in pairs), section
