"""GPU jobs, against the stand-in for NVIDIA's library in tests/programs/nvml.c."""
import json
import os

import pytest

from harness import BUILD, GIB, events, is_alive, wait_for

# `use` puts the job's shell on devices; `scans N` waits until the driver has been asked N times more.
SHELL = """
use() { printf "$@" > next; mv next processes; }
scans() { goal=$(($(wc -c < scans) + $1)); while [ $(wc -c < scans) -lt $goal ]; do sleep 0.02; done; }
said() { until grep -q "$1" log; do sleep 0.02; done; }
"""


@pytest.fixture
def gpu(headroom):
    headroom.env |= {"LD_LIBRARY_PATH": str(BUILD / "tests"), "NVML_STAND_IN": str(headroom.folder)}
    (headroom.folder / "scans").touch()

    def run(script, *options, devices="0,1", **keywords):
        (headroom.folder / "log").write_text("")
        result = headroom.run("--mode", "process", "--interval", "0.05s", "--name", "train", "--log", "log", *options,
                              "-c", SHELL + script, env={"CUDA_VISIBLE_DEVICES": devices}, **keywords)
        result.log = (headroom.folder / "log").read_text()
        result.series = {(s["resource"], s.get("device", 0)): s["use"] for s in result.record.get("series", [])
                         if s["resource"].startswith("gpu")}
        return result
    return run


def test_a_jobs_own_use_of_each_device_is_recorded_drawn_and_forecast(headroom, gpu):
    other = f"0 {os.getpid()} 9000 50"
    result = gpu(f"use '0 %d 1024 40\\n{other}\\n' $$; scans 4; sleep 60 & "
                 f"use '0 %d 2048 40\\n0 %d 1024 5\\n1 %d 512 80\\n{other}\\n' $$ $! $$; scans 12; kill $!")
    series = result.series
    assert result.stdout == "" and not events(result.record, "gpu_memory_warning")
    assert (series["gpu_memory", 0][0], max(series["gpu_memory", 0]), max(series["gpu_memory", 1])) == (
        GIB, 3 * GIB, GIB / 2)
    assert (max(series["gpu", 0]), max(series["gpu", 1])) == pytest.approx((0.45, 0.8), abs=0.01)
    assert 0.4 < series["gpu_time", 0][-1] < 1.25 * result.record["runtime"]
    assert "2 GPUs" in result.log and "with a peak of 3.0 GiB on the fullest" in result.log
    (stored,) = headroom.export()
    assert {s["resource"] for s in stored["series"]} >= {"gpu", "gpu_memory", "gpu_time"}
    shown = headroom("show", stored["id"]).stdout
    assert "GPU 1 busy\n     80% ┤" in shown and "GPU 0 memory\n 3.0 GiB ┤" in shown
    trace = "".join(json.dumps(stored | {"id": str(i), "start": 1000 * i}) + "\n" for i in range(1, 7))
    last = json.loads(headroom("replay", "--forecasts", "-", input=trace).stdout.splitlines()[-1])
    assert last["gpu_memory_p50"][0] == pytest.approx(3 * GIB, rel=0.1)


def test_growth_is_warned_of_before_the_device_is_full(gpu):
    result = gpu(f"mib=1000; until grep -q 'GPU memory' log || [ $mib -gt 12000 ]; do mib=$((mib + 400)); "
                 f"use '0 %d %d 90\\n0 {os.getpid()} 4096 0\\n' $$ $mib; scans 1; done", devices="0")
    (warning,) = events(result.record, "gpu_memory_warning")
    assert warning["from"] == pytest.approx(12 * GIB, rel=0.05) and max(result.series["gpu_memory", 0]) < 12 * GIB
    assert "likely to run out of GPU memory" in result.log and "GiB of the GPU" in result.log


def test_a_job_like_those_that_needed_a_larger_device_is_warned_at_once(headroom, gpu):
    job = gpu("use '0 %d 1024 90' $$; scans 2", devices="0").record
    series = [{"resource": "gpu_memory", "t": [1], "use": [30 * GIB]}]
    headroom("forget", "--all")
    headroom.learn({key: job[key] for key in ("name", "user", "start", "status")} |
                   {"id": str(i), "runtime": 60, "series": series} for i in range(8))
    log = gpu("use '0 %d 1024 90' $$; said 'GPU memory'", devices="0").log
    assert float(log.split("similar runs reach ")[1].split(" GiB")[0]) == pytest.approx(30, rel=0.3)


def test_a_program_that_reserves_most_of_a_device_at_once_is_not_warned(gpu):
    result = gpu("scans 2; use '0 %d 15000 90' $$; scans 25", devices="0")
    assert max(result.series["gpu_memory", 0]) > 14 * GIB and not events(result.record, "gpu_memory_warning")


def test_a_gpu_that_stays_idle_is_warned_of_until_it_works(gpu):
    result = gpu("use '0 %d 512 90\\n1 %d 512 0' $$ $$; said idle; use '0 %d 512 90\\n1 %d 512 70' $$ $$; "
                 "said withdrawn", "--max-time", "12s")
    (warning,) = events(result.record, "gpu_warning")
    assert warning["t"] >= 3 and "1 of the job's 2 GPUs has been idle for 3.0 s" in result.log


@pytest.mark.parametrize("setting, script, kept, cause", [
    ("", "use '0 4194303 512 90'", [], "does not show the job's processes"),
    ("", "use '0 %d -1 90' $$", ["gpu", "gpu_time"], "does not show the job's GPU memory"),
    ("mig", "use '0 %d 512 90' $$", ["gpu_memory"], "does not show the job's utilisation"),
    ("", "use '0 %d 512 90' $$; scans 3; touch crash", ["gpu_memory"], "has stopped answering"),
], ids=["host pids", "no memory", "mig", "crash"])
def test_what_the_driver_hides_is_said_and_gets_no_figure(headroom, gpu, setting, script, kept, cause):
    (headroom.folder / (setting or "nothing")).touch()
    result = gpu(f"scans 2; {script}; said 'GPU driver'", devices="0")
    assert sorted(name for name, _ in result.series) == kept and cause in result.log


def test_a_hung_driver_delays_neither_a_ceiling_nor_the_end(headroom, gpu):
    (headroom.folder / "hang").touch()
    result = gpu("until [ -s loaded ]; do sleep 0.02; done; exit 7", status=7)
    assert result.series == {}
    wait_for(lambda: not is_alive(int((headroom.folder / "loaded").read_text())))
    assert gpu("sleep 600", "--max-time", "1s", status=124).record["status"] == "timeout"


@pytest.mark.parametrize("devices", [None, "-1"])
def test_without_a_gpu_nothing_is_loaded_or_started(headroom, gpu, devices):
    result = headroom.run("--mode", "process", "--interval", "0.02s", "-c", "sleep 0.6; cat /proc/$PPID/maps; "
                          "for p in $(cat /proc/$PPID/task/*/children); do cat /proc/$p/comm; done",
                          env={"CUDA_VISIBLE_DEVICES": devices} if devices else {})
    assert "hr-guardian" in result.stdout and "hr-gpus" not in result.stdout and "nvidia" not in result.stdout
    assert not (headroom.folder / "loaded").exists() and "GPU" not in result.stderr
