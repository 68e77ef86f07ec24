"""Measuring, warning and ending. These need no cgroup; guest_cgroup.py has what does."""
import signal
import sys
import time

import pytest

from harness import HOG, MIB, advised_bytes, events, program

PROCESS = ("--mode", "process")
MODES = pytest.mark.parametrize("mode", ["auto", "process"])


@MODES
def test_a_spike_between_samples_is_kept_and_called_an_estimate(headroom, mode):
    result = headroom.run("--mode", mode, "--interval", "5s", "-c", f"sleep 0.3; {HOG} 150 0; sleep 0.2")
    assert 148 * MIB < result.record["peak_memory"] < 160 * MIB and "peak about" in result.stderr


@MODES
def test_pages_shared_by_forks_count_once(headroom, mode):
    script = "import os, time; b = b'x' * (100 << 20); [os.fork() for _ in range(3)]; time.sleep(1)"
    record = headroom.run("--mode", mode, "--max-memory", "190M", "--", sys.executable, "-c", script).record
    assert 100 * MIB < record["peak_memory"] < 140 * MIB


def test_a_child_between_vfork_and_exec_does_not_double_the_need(headroom):
    script = (
        "import os\nb = b'x' * (100 << 20)\nfor _ in range(400): os.waitpid(os.posix_spawn('/bin/true', ['t'], {}), 0)"
    )
    record = headroom.run(
        *PROCESS, "--max-memory", "150M", "--interval", "2ms", "--", sys.executable, "-c", script
    ).record
    assert record["peak_memory"] < 125 * MIB


def test_a_mapped_file_is_cache(headroom, tmp_path):
    script = (
        "import mmap, time; f = open('f', 'w+b'); f.truncate(100 << 20); m = mmap.mmap(f.fileno(), 0)\n"
        "m[::4096]; time.sleep(0.5)"
    )
    record = headroom.run(*PROCESS, "--max-memory", "60M", "--", sys.executable, "-c", script).record
    assert record["peak_memory"] < 30 * MIB and record["cache_peak"] > 95 * MIB


@MODES
def test_cpu_and_io_are_counted(headroom, mode):
    script = "import time\nopen('/dev/zero', 'rb').read(20 << 20)\nwhile time.process_time() < 0.4: pass"
    record = headroom.run("--mode", mode, "-c", '"$0" -c "$1"; true', sys.executable, script).record
    assert 0.38 < record["cpu_seconds"] < 0.8 and record["read_bytes"] >= 20 * MIB


def test_without_a_cgroup_a_ceiling_is_kept_by_sampling_and_it_says_so(headroom):
    result = headroom.run(
        *PROCESS, "--max-memory", "60M", "--max-cpus", "1", "-c", f"{HOG} 150 600; sleep 600", status=137
    )
    assert "enforced by sampling" in result.stderr and "CPU limit is not enforced" in result.stderr
    assert "needed more than the 60 MiB of --max-memory" in result.stderr and result.record["status"] == "oom"


@MODES
def test_a_killed_run_is_a_lower_bound(headroom, mode):
    for _ in range(3):
        result = headroom.run("--mode", mode, "--max-memory", "60M", "--", HOG, 200, 600, status=137)
        assert result.record["peak_memory"] >= 60 * MIB and advised_bytes(result.stderr) > 70 * MIB


@MODES
def test_a_job_may_survive_the_loss_of_one_process(headroom, mode):
    result = headroom.run(
        "--mode", mode, "--max-memory", "60M", "--oom=continue", "-c", f"{HOG} 150 600 || {HOG} 10 0.1"
    )
    assert "the job goes on" in result.stderr and result.record["status"] == "completed"


def test_a_runtime_that_aborts_at_its_own_heap_cap_is_no_oom(headroom):
    result = headroom.run(
        "--max-memory",
        "2G",
        "--",
        "node",
        "--max-old-space-size=16",
        "-e",
        "a=[];for(;;)a.push({})",
        status=-signal.SIGABRT,
        prefix=["prlimit", "--core=0"],
    )
    assert result.record["status"] == "failed" and "Next time" not in result.stderr


def test_the_time_ceiling_is_term_then_grace_then_kill(headroom):
    result = headroom.run(
        "--max-time", "1s", "--grace", "0.5s", "-c", "trap 'echo term' TERM; while :; do sleep 0.1; done", status=124
    )
    assert result.stdout == "term\n" and result.record["status"] == "timeout" and result.record["runtime"] >= 1.5
    assert "needed more than the 1.0 s of --max-time" in result.stderr


def test_a_time_request_is_extended_and_never_kills(headroom):
    record = headroom.run("--time", "0.3s", "--max-time", "1h", "--", "sleep", "1").record
    assert events(record, "raise", "time")[-1]["to"] > 0.9 and record["status"] == "completed"


def test_a_signal_and_a_command_come_ahead_of_the_schedulers_deadline(headroom, tmp_path):
    result = headroom.run(
        "--signal",
        "USR1@29s",
        "--before-kill",
        'echo "$HEADROOM_PID $HEADROOM_MESSAGE" >told',
        "-c",
        'echo $$; trap "sleep 0.5; exit 7" USR1; while :; do sleep 0.1; done',
        status=7,
        env={"SLURM_JOB_END_TIME": str(int(time.time()) + 8)},
    )
    assert result.record["mode"] == "scheduler" and events(result.record, "signal")[0]["t"] < 6
    assert (tmp_path / "told").read_text().startswith(result.stdout.strip() + " about ")


def test_a_schedulers_deadline_neither_kills_nor_signals_unasked(headroom):
    headroom("run", "--", "sleep", "1.5", env={"SLURM_JOB_END_TIME": str(int(time.time()) + 1)})
    assert (
        "stays in the scheduler's cgroup"
        in headroom("run", "--mode", "cgroup", "true", status=125, env={"SLURM_JOB_END_TIME": "1"}).stderr
    )


@MODES
def test_a_steady_leak_is_warned_of_on_its_first_run(headroom, tmp_path, mode):
    result = headroom.run(
        "--mode",
        mode,
        "--max-memory",
        "100M",
        "--on-warning",
        "echo $HEADROOM_EVENT >>told",
        "--",
        HOG,
        "+200",
        10,
        status=137,
    )
    assert events(result.record, "memory_warning")[0]["need"] < 75 * MIB
    assert "likely to run out of memory" in result.stderr and " left. " in result.stderr
    assert (tmp_path / "told").read_text().startswith("memory_warning\n")


def test_a_leaking_job_is_signalled_in_time_to_checkpoint(headroom):
    line = f"trap 'kill $!; exit 9' USR1; {HOG} +200 12 & wait"
    assert (
        headroom.run("--max-memory", "100M", "--signal", "USR1@3s", "-c", line, status=9).record["peak_memory"]
        < 100 * MIB
    )


def test_two_behaviours_under_one_name_are_told_apart_by_their_first_seconds(headroom):
    def start(behaviour, *options):
        (headroom.folder / behaviour).write_text({"grows": "20 2 200 0.5", "flat": "50 2.5"}[behaviour])
        return headroom.start(
            "run", "--name", "job", *options, "-c", f"exec {HOG} $(cat $KIND)", env={"KIND": behaviour}
        )

    for _ in range(3):
        assert [process.wait() for process in (start("grows"), start("flat"))] == [0, 0]
    assert start("grows", "--max-memory", "120M").wait() == 137
    assert start("flat", "--max-memory", "120M").wait() == 0
    grows, flat = headroom.export()[-2:]
    assert events(grows, "memory_warning")[0]["need"] < 30 * MIB
    assert not events(flat, "memory_warning")


def past_runs(peak, runtime):
    return [
        {
            "id": f"past{i}",
            "name": "job",
            "user": "me",
            "start": time.time() - 1000 + i,
            "runtime": runtime,
            "status": "completed",
            "peak_memory": peak + i * MIB,
        }
        for i in range(8)
    ]


def test_the_start_line_tells_what_to_expect_and_a_doomed_job_can_be_skipped(headroom, tmp_path):
    headroom.env["LOGNAME"] = "me"
    headroom.learn(past_runs(500 * MIB, 60))
    result = headroom("run", "--name", "job", "--max-memory", "100M", "--skip-doomed", "--", "touch", "ran", status=125)
    assert "8 similar runs: expect" in result.stderr and not (tmp_path / "ran").exists()
    headroom("run", "--name", "job", "--max-memory", "2G", "--skip-doomed", "--", "touch", "ran")
    assert (tmp_path / "ran").exists()


def test_a_grant_rises_ahead_of_need_and_falls_when_unused(headroom):
    record = headroom.run("--memory", "32M", "--", HOG, 150, 0.3, 5, 7).record
    assert events(record, "raise", "memory")[-1]["to"] >= 150 * MIB
    assert 5 * MIB < events(record, "lower", "memory")[-1]["to"] < 150 * MIB
    assert "memory raised" in headroom("show", "last").stdout


def test_containers_that_a_daemon_runs_are_said_to_be_out_of_sight(headroom, tmp_path):
    (tmp_path / "docker").symlink_to("/bin/true")
    assert "neither measured nor limited" in headroom("run", "./docker", "run", "image").stderr


def test_a_job_name_stays_text(headroom):
    result = headroom("run", "--name", "a\x1b[2J\nb", "--", "\x1b]0;x\x07", status=127)
    assert "\x1b" not in result.stderr + headroom("history").stdout and result.stderr.count("\n") == 1


def test_a_process_whose_main_thread_has_left_is_measured_and_limited(headroom):
    leader = program("leader")
    headroom("run", "--mode", "process", "--max-memory", "100M", "--", leader, 200, 30, status=137)
    assert headroom.run("--mode", "process", "-c", f"{leader} 60 2 & wait").record["peak_memory"] > 60 * MIB


def test_no_grant_passes_a_ceiling(headroom):
    job = ("--mode", "process", "--memory", "50M", "--max-memory", "200M", "--interval", "1s", "--", HOG, 230, 30)
    raises = events(headroom.run(*job, status=137).record, "raise", "memory")
    assert raises and max(event["to"] for event in raises) <= 200 * MIB
