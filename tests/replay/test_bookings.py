"""Bookings, as `replay --requests` prints them and `replay --cluster` runs them."""
import json
import re

import pytest

from harness import GIB, MIB


def trace(count, peak=lambda i: GIB, start=lambda i: 1000 * i, **keys):
    return "".join(json.dumps({
        "id": str(i), "user": "ann", "name": "solve", "submit": 0, "start": start(i), "cpus": 1, "runtime": 900,
        "peak_memory": peak(i), "status": "completed", "requested_memory": 8 * GIB, "requested_walltime": 36000,
    } | keys) + "\n" for i in range(count))


def bookings(headroom, text):
    rows = map(json.loads, headroom("replay", "--requests", "-", input=text).stdout.splitlines())
    return [row["booking"] for row in sorted(rows, key=lambda row: int(row["id"]))]


def row(output, title):
    return [float(figure) for figure in re.search(rf"{title} +([\d.]+)% +([\d.]+)%", output).groups()]


def test_an_array_is_booked_by_the_tasks_that_ended_before_each_start(headroom):
    booked = bookings(headroom, trace(20))
    assert booked[0] == {"memory": None, "walltime": None}
    assert GIB < booked[10]["memory"] < 1300 * MIB and 900 < booked[10]["walltime"] < 1500
    assert bookings(headroom, trace(20, peak=lambda i: GIB if i < 10 else 5 * GIB))[:11] == booked[:11]


@pytest.mark.parametrize("peak, runtime", [(20 * MIB, 8), (60 * MIB, 60), (3 * GIB, 900)])
def test_a_first_array_is_booked_once_three_tasks_have_ended_and_others_still_run(headroom, peak, runtime):
    text = trace(12, peak=lambda i: peak + i * 10**5, start=lambda i: i // 3 * (runtime + 1) + i % 3, runtime=runtime,
                 requested_memory=max(800 * MIB, 8 * peak), requested_walltime=max(1800, 20 * runtime))
    for booked in bookings(headroom, text)[5:]:
        assert peak + 20 * MIB < booked["memory"] <= 1.2 * peak + 40 * MIB
        assert runtime < booked["walltime"] <= 1.3 * runtime + 120


def test_a_request_ten_times_the_last_is_not_booked_by_earlier_runs(headroom):
    larger = trace(1, id="12", start=lambda i: 20000, requested_memory=80 * GIB)
    assert bookings(headroom, trace(12) + larger)[-1]["memory"] >= 16 * GIB


def test_a_booking_is_never_above_the_owner_s_request(headroom):
    assert bookings(headroom, trace(9, requested_memory=GIB))[-1]["memory"] is None


def test_a_cluster_that_memory_limits_does_more_work(headroom):
    output = headroom("replay", "--cluster", "2,8,32G", "-", input=trace(800)).stdout
    assert row(output, "cores at work")[0] == 50 and row(output, "cores at work")[1] > 95
    assert re.match(r"With a full queue, .* (1\.9\d|2\.00) times as much work", output) and "cores run" not in output
    assert "800 jobs on 2 nodes of 8 cores and 32" in output and row(output, "time held") == [0, 0]


def test_a_cluster_that_cores_limit_is_told_so(headroom):
    output = headroom("replay", "--cluster", "2,4,512", "-", input=trace(400)).stdout
    assert "no clear difference" in output and "cores run out before its memory" in output


def test_jobs_that_all_outgrow_their_bookings_wait_and_still_finish(headroom):
    text = trace(60, peak=lambda i: GIB if i < 20 else 8 * GIB, start=lambda i: 1000 * min(i, 20))
    output = headroom("replay", "--cluster", "1,32,16G", "-", input=text).stdout
    assert all(row(output, title)[1] > 0 for title in ("time held", "jobs topped up", "starts delayed"))


def test_jobs_that_the_cluster_cannot_run_are_left_out(headroom):
    assert headroom("replay", "--cluster", "2,8,4G", "-", input=trace(5)).stdout.startswith("No job")


@pytest.mark.parametrize("shape", ["2,8", "0,8,4G", "2,x,4G", "2,8,0", "2,8,4G,1", "99999,8,4G", "-1,8,4G"])
def test_a_cluster_is_described_in_full(headroom, shape):
    assert "--cluster" in headroom("replay", f"--cluster={shape}", "-", input="", status=None).stderr


def test_the_page_leads_with_the_gain_and_then_with_what_booking_did(headroom):
    headroom("import", "-", input=trace(800))
    page = headroom("report", "--html", "--cluster", "2,8,32G", "-").stdout
    assert re.search(r"(?s)</h1>\s*<h2>Booking</h2>\s*<p><b>With a full queue, .* times as much work.*time held", page)
    booked = {"id": "booked", "requested_memory": 2 * GIB, "owner_memory": 8 * GIB, "runtime": 3600, "status": "oom",
              "peak_memory": 3 * GIB, "held_seconds": 1800, "mode": "scheduler", "events": [
                  {"t": 0, "kind": "book", "resource": "memory", "from": 8 * GIB, "to": 2 * GIB},
                  {"t": 9, "kind": "top_up", "resource": "memory", "from": 2 * GIB, "to": 4 * GIB}]}
    headroom("import", "-", input=trace(1, **booked))
    page = headroom("report", "--html", "-").stdout
    assert re.search(r"Booking freed 4.00 GiB-hours in 1 run\..* 1 had a top-up.* 0.50 core-hours.*request: 0", page)
    assert "--html" in headroom("report", "--cluster", "2,8,32G", status=2).stderr


def test_an_import_has_the_owner_s_request_and_no_top_ups(headroom):
    rows = ["JobID|JobName|User|Partition|State|Start|Elapsed|Timelimit|NCPUS|NNodes|ReqMem|AdminComment|MaxRSS",
            "1|a|ann|main|COMPLETED|2026-01-01T00:00:00|00:01:00|00:07:00|1|1|64M|"
            "ours headroom: --mem=600M booked=64M --time=30 booked=7 lead=6|",
            "2|b|ann|main|COMPLETED|2026-01-01T00:01:00|00:01:00|00:30:00|4|1|200M|"
            "headroom: --mem-per-cpu=500M booked=50M|",
            "3|c|ann|main|COMPLETED|2026-01-01T00:02:00|00:01:00|00:30:00|1|1|90M|headroom: --mem=600M booked=64M|",
            "4|top-up-n1|root|headroom|CANCELLED|2026-01-01T00:03:00|00:01:00|01:00:00|1|1|100M||"]
    headroom("import", "-", input="\n".join(rows) + "\n")
    assert [(run["requested_memory"] // MIB, run["requested_walltime"]) for run in headroom.export()] == [
        (600, 1800), (2000, 1800), (90, 1800)]
