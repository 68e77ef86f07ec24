"""`headroom batch --slurm` on a real Slurm, as an ordinary user."""
import json
import signal

from guest.slurm_support import slurm  # noqa: F401
from harness import wait_for


def queue(user):
    return user("squeue", "--noheader", "--user", user.name, "--format=%j").split()


def text(path):
    return path.read_text() if path.exists() else ""


def test_short_then_long_tasks_all_finish_though_a_block_is_cut_short(slurm):  # noqa: F811
    user = slurm.user("batcher")
    lines = [f"echo {n} # headroom: --time 2s" for n in range(9)]
    lines += [f"sleep 1; echo {n} # headroom: --time 30s" for n in (9, 10)]
    lines += ["mkdir cut 2> /dev/null && scancel $SLURM_JOB_ID && sleep 60; echo 11 # headroom: --time 30s"]
    (user.home / "tasks").write_text("\n".join(lines))
    assert "for nodes of 64 CPUs" in user("headroom", "plan", "tasks")
    output = user("headroom", "batch", "--slurm", "--node-cpus", 2, "--queue-limit", "2m", "tasks")
    assert sorted(map(int, output.split())) == list(range(12))
    log = [json.loads(line) for line in text(user.home / "tasks.headroom-log").splitlines()[1:]]
    assert [entry["status"] for entry in log if entry["line"] == 12] == ["cancelled", "completed"]
    assert queue(user) == [] and not (user.home / "tasks.headroom-log.blocks").exists()


def test_a_resumed_batch_takes_up_its_block_and_cancels_it_when_interrupted(slurm):  # noqa: F811
    user = slurm.user("resumer")
    (user.home / "tasks").write_text("echo in >> marks; until test -e go; do sleep 0.3; done; echo first\n"
                                     "echo in >> marks; exec sleep 600\n")
    killed = user.start("headroom", "batch", "--slurm", "--memory", "50M", "tasks")
    wait_for(lambda: text(user.home / "marks") == "in\nin\n", 300)
    killed.kill()
    killed.communicate()
    blocks = queue(user)
    resumed = user.start("headroom", "batch", "--slurm", "--resume", "tasks")
    (user.home / "go").touch()
    wait_for(lambda: "completed" in text(user.home / "tasks.headroom-log"), 300)
    assert queue(user) == blocks and len(blocks) == 1
    resumed.terminate()
    stdout, stderr = resumed.communicate(timeout=300)
    assert (resumed.returncode, stdout, queue(user)) == (-signal.SIGTERM, "first\n", []), stderr
    assert "1 left" in stderr and text(user.home / "marks") == "in\nin\n"
