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
