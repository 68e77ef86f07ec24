"""The requests to try in turn, as `replay --requests` prints them and its summary counts them."""
import json
import random
import re

import pytest

from harness import GIB, MIB

HOUR = 3600


def job(i, peak=GIB, runtime=HOUR, **keys):
    return {"id": str(i), "user": "ann", "name": "solve", "submit": i * 20 * HOUR, "start": i * 20 * HOUR + 5,
            "cpus": 1, "runtime": runtime, "peak_memory": int(peak), "status": "completed",
            "requested_memory": 4 * GIB, "requested_walltime": 12 * HOUR} | keys


def alike(count, peak=GIB, runtime=HOUR, **keys):
    dice = random.Random(count)
    return [job(i, peak * dice.uniform(0.98, 1), runtime * dice.uniform(0.95, 1), **keys) for i in range(count)]


def trace(jobs):
    return "".join(json.dumps(j) + "\n" for j in jobs)


@pytest.fixture
def requests(headroom):
    def requests(jobs):
        lines = headroom("replay", "--requests", "-", input=trace(jobs)).stdout.splitlines()
        rows = {row["id"]: {key: row[key] for key in ALONE} for row in map(json.loads, lines)}
        return [rows[j["id"]] for j in jobs]
    return requests


ALONE = {"memory": [], "walltime": []}


@pytest.mark.parametrize("peak, runtime, limit", [
    (50 * MIB, 10, 600), (200 * MIB, 40, HOUR), (50 * GIB, HOUR, 4 * HOUR)])
def test_four_times_too_much_is_lowered_by_the_fifth_run_and_not_before_the_fourth(requests, peak, runtime, limit):
    jobs = alike(6, peak, runtime, requested_memory=4 * peak, requested_walltime=limit)
    got = requests([j | {"t": [j["runtime"]], "memory": [j["peak_memory"]]} if runtime < 60 else j for j in jobs])
    assert got[:3] == [ALONE] * 3
    memory, time = got[4]["memory"][0], got[5]["walltime"][0]
    assert peak + 20 * MIB < memory < 1.7 * peak and memory % MIB == 0
    assert runtime + 20 < time <= max(limit / 2, 120) and time % 60 == 0


def test_the_scheduler_has_room_beside_a_tiny_job(requests):
    assert requests(alike(9, MIB, 1, requested_memory=256 * MIB, requested_walltime=300))[-1] == {
        "memory": [64 * MIB], "walltime": [60]}


def test_a_request_that_is_about_right_or_absent_is_left_alone(requests):
    assert requests(alike(20, 3.8 * GIB, 11.5 * HOUR))[-1] == ALONE
    assert requests(alike(20, requested_memory=None, requested_walltime=None))[-1] == ALONE


def test_a_new_job_is_not_sized_by_another(requests):
    assert requests(alike(20) + [job(20, name="plot"), job(21, user="bob", name="job.sh")])[-2:] == [ALONE] * 2


def test_an_owner_who_names_every_job_anew_is_learnt_from_accounting(requests):
    names = "ash birch cedar elm fir hazel larch maple".split()
    got = requests([run | {"name": name} for run, name in zip(alike(8), names)])
    assert got[:4] == [ALONE] * 4 and GIB < got[-1]["memory"][0] < 3 * GIB


def test_a_rare_large_run_is_covered_if_it_is_long_and_retried_otherwise(requests):
    def tries(runtime):
        large = {"peak_memory": 3 * GIB, "runtime": runtime}
        jobs = [run | large if i % 32 == 3 else run for i, run in enumerate(alike(64, requested_memory=16 * GIB))]
        return requests(jobs)[-1]["memory"]
    assert tries(10 * HOUR)[0] > 3 * GIB
    [only] = tries(60)
    assert only < 1.5 * GIB


def test_the_first_of_a_batch_to_end_do_not_set_its_time(requests):
    def last_request(siblings):
        batch = [job(i, runtime=600 if i < 5 else 9 * HOUR, submit=i, start=i) for i in range(5 + siblings)]
        return requests(batch + [job(99, submit=HOUR, start=HOUR)])[-1]["walltime"]
    assert last_request(0)[0] < 2 * HOUR
    assert last_request(20) == []


@pytest.mark.parametrize("key, asked, owners, used, status", [
    ("memory", "requested_memory", "owner_memory", "peak_memory", "oom"),
    ("walltime", "requested_walltime", "owner_walltime", "runtime", "timeout")])
def test_a_lowered_request_is_not_the_owner_s_and_its_death_is_a_bound(requests, key, asked, owners, used, status):
    plain = alike(9)
    usual = requests(plain)[-1][key][0]
    lowered = [run | {asked: usual, owners: run[asked]} for run in plain]
    assert requests(lowered) == requests(plain)
    lowered[-2] |= {"status": status, used: usual if status == "timeout" else MIB}
    assert (requests(lowered)[-1][key] or [plain[0][asked]])[0] > 1.5 * usual


def test_a_doomed_job_is_raised(requests):
    assert 6 * GIB < requests([job(0, 4 * GIB, status="oom"), job(1)])[-1]["memory"][0] <= 12 * GIB
    assert 15 * HOUR < requests([job(0, runtime=12 * HOUR, status="timeout"), job(1)])[-1]["walltime"][0] <= 48 * HOUR
    last = requests(alike(5) + [job(5, requested_memory=GIB // 2, requested_walltime=HOUR / 2)])[-1]
    assert GIB < last["memory"][0] < 1.5 * GIB and HOUR < last["walltime"][0] < 2 * HOUR


def test_a_raise_stays_within_the_limit_that_a_long_trace_shows(requests):
    def last_request(most):
        others = [job(i - 1000, user=f"u{i}", name=None, requested_memory=most) for i in range(1000)]
        jobs = others + [job(0, 4 * GIB, status="oom"), job(1)]
        return requests([j | {"submit": None, "start": j["start"] + 10**9} for j in jobs])[-1]["memory"]
    assert last_request(7 * GIB) == [7 * GIB]
    assert last_request(4 * GIB) == []


def test_no_raise_on_one_larger_run_or_where_time_is_not_enforced(requests):
    assert requests([job(0), job(1, requested_memory=GIB // 2, requested_walltime=HOUR / 2)])[-1] == ALONE
    assert requests(alike(9, requested_walltime=600))[-1]["walltime"] == []


def mixed(seed):
    dice = random.Random(seed)
    return [job(i, GIB * dice.lognormvariate(-i % 3 - 1.5, 0.4), HOUR * dice.lognormvariate(0, 0.5),
                name="abc"[i % 3] * 4, submit=i * 900, start=i * 900 + dice.randrange(HOUR), cpus=1 + i % 3,
                status=dice.choice(["completed"] * 9 + ["failed"])) for i in range(300)]


def test_no_request_depends_on_the_future(requests):
    jobs, now = mixed(1), 150 * 900
    other = [j | {"runtime": j["runtime"] + 9 * HOUR, "peak_memory": 3 * GIB, "status": "oom"}
             if j["start"] + j["runtime"] > now else j for j in jobs[:151]]
    got = requests(jobs)[:151]
    assert requests(other) == got and sum(row != ALONE for row in got) > 50


def test_the_summary_counts_what_the_requests_save_and_lose(headroom, requests):
    jobs = mixed(2)
    jobs[-1] |= {"status": "completed", "runtime": 11 * HOUR}
    jobs[-2] |= {"status": "completed", "peak_memory": 4 * GIB}
    rows, text = requests(jobs), headroom("replay", "-", input=trace(jobs)).stdout
    for key, asked, used, section in zip(("memory", "walltime"), ("requested_memory", "requested_walltime"),
                                         ("peak_memory", "runtime"), text.split(" requests, ")[1:], strict=True):
        saved = lost = retried = 0
        for j, row in zip(jobs, rows):
            if j["status"] == "completed" and j[used] <= j[asked]:
                assert row[key] == sorted(set(row[key])) and all(amount < j[asked] for amount in row[key])
                failed = [amount for amount in row[key] if amount < j[used]]
                held = sum((row[key] + [j[asked]])[:len(failed) + 1])
                saved += (j[asked] - held) * (j["runtime"] / GIB if key == "memory" else 1) / HOUR
                lost += j["cpus"] * (len(failed) * j["runtime"] if key == "memory" else sum(failed)) / HOUR
                retried += bool(failed)
        figures = re.search(r"saved +(\S+).*retried +(\d+).*at most (\S+)", section, re.DOTALL).groups()
        assert list(map(float, figures)) == pytest.approx([saved, retried, lost], abs=0.01) and retried > 0


def test_one_kind_of_line_at_a_time(headroom):
    assert "not both" in headroom("replay", "--requests", "--forecasts", "-", input="", status=2).stderr
