"""How `headroom batch --slurm` answers a queue that is slow or broken. A real Slurm cannot be made so at will;
guest_slurm.py has the tests on one."""
import os
import signal
import pytest

from harness import wait_for

COMMANDS = {
    "sinfo": "echo '4 2 1000 30:00 main*'; echo '9 64 9000 infinite other'",
    "squeue": "echo poll >> polls; sed 's/^/R /' queue",
    "scancel": 'for last; do :; done; sed -i "/$last/d" queue',
    "sbatch": """case "$*" in *--test-only*) date -d "$WAIT" '+sbatch: Job 1 to start at %FT%T' >&2; exit ;; esac
                 [ -z "$REFUSAL" ] || { echo "$REFUSAL" >&2; exit 1; }
                 [ "$(wc -l <queue)" != "$MOST_JOBS" ] || { echo AssocMaxSubmitJobLimit >&2; exit 1; }
                 echo "$*" >> submitted
                 [ -n "$VANISH" ] || echo "$*" | sed 's/.*--job-name \\([^ ]*\\).*/\\1/' >> queue""",
}


@pytest.fixture(autouse=True)
def stand_ins(headroom):
    (headroom.folder / "bin").mkdir()
    for name, body in COMMANDS.items():
        (headroom.folder / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (headroom.folder / "bin" / name).chmod(0o755)
    for name in "queue", "polls", "submitted":
        (headroom.folder / name).touch()
    (headroom.folder / "tasks").write_text("work # headroom: --time 25m --cpus 2\n" * 4)
    headroom.env |= {"PATH": f"{headroom.folder}/bin:{os.environ['PATH']}", "WAIT": "now"}


def lines(headroom, name):
    return (headroom.folder / name).read_text().splitlines()


@pytest.mark.parametrize("wait, blocks", [("now", 4), ("3 hours", 1)])
def test_blocks_are_added_only_if_they_would_start_in_time(headroom, wait, blocks):
    batch = headroom.start("batch", "--slurm", "--sbatch=--account=lab", "tasks", env={"WAIT": wait})
    wait_for(lambda: len(lines(headroom, "polls")) >= 2 and len(lines(headroom, "queue")) >= blocks)
    batch.terminate()
    assert batch.wait(60) == -signal.SIGTERM and lines(headroom, "queue") == []
    assert len(lines(headroom, "submitted")) == blocks
    assert all(word in lines(headroom, "submitted")[0] for word in ("--account=lab", "--time=30", "--cpus-per-task=2"))


def test_a_refusal_is_passed_on(headroom):
    result = headroom("batch", "--slurm", "tasks", env={"REFUSAL": "Invalid account"}, status=1)
    assert "sbatch failed: Invalid account" in result.stderr
    assert not (headroom.folder / "tasks.headroom-log.blocks").exists()


def test_a_limit_on_queued_jobs_does_not_cancel_the_running_blocks(headroom):
    batch = headroom.start("batch", "--slurm", "tasks", env={"MOST_JOBS": "1"})
    assert "AssocMaxSubmitJobLimit; going on with 1 block at a time" in batch.stderr.readline()
    assert len(lines(headroom, "queue")) == 1
    batch.terminate()
    assert batch.wait(60) == -signal.SIGTERM


def test_blocks_that_run_nothing_are_not_submitted_for_ever(headroom):
    result = headroom("batch", "--slurm", "tasks", env={"VANISH": "1"}, status=1)
    assert "can the nodes reach" in result.stderr and len(lines(headroom, "submitted")) == 3
