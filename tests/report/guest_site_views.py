"""An admin's views of a real Slurm with accounting."""
import json
import time
from pathlib import Path

from guest.slurm_support import ask, start_slurm
from harness import MIB, wait_for

SITE = "/var/lib/site-history"


def test_a_sites_jobs_are_seen_as_they_run_and_add_up_as_in_sacct(headroom):
    slurm = start_slurm("-a")
    Path("/etc/headroom").mkdir(exist_ok=True)
    Path("/etc/headroom/policy.conf").write_text(f"[defaults]\nsite_history = {SITE}\n")
    ann = slurm.user("ann")
    job = ann.submit("hog 21 1; until [ -e go ]; do sleep 1; done", "-p", "hooked", "-J", "whole",
                     "--exclusive", "--mem=0")

    def top():
        time.sleep(2)
        return headroom("top", "--site", SITE, status=None).stdout

    def report():
        time.sleep(2)
        return json.loads(headroom("report", "--site", SITE, "--json").stdout)

    assert [job, "whole", "ann"] == wait_for(lambda: top().splitlines()[2:], 200)[0].split()[:3]
    (ann.home / "go").touch()
    assert slurm.wait(job) == ["COMPLETED"]
    wait_for(lambda: report()["total"]["runs"] and ann.records()[0]["status"] == "completed", 100)
    assert top() == "no job is running under headroom\n"
    node_bytes = int(ask("sinfo", "-h", "-p", "main", "-o", "%m")) * MIB
    figures = report()
    assert [row["request_bytes"] for row in figures["over_requesters"]] == [node_bytes]
    # The owner's record has the cgroup's limit, which is what the guest really has.
    (own,) = json.loads(ann("headroom", "report", "--json"))["over_requesters"]
    assert 1024 * MIB < own["request_bytes"] <= node_bytes
    assert json.loads(headroom("show", "--site", SITE, "--json", job).stdout)["name"] == "whole"
    core_seconds, cpus = map(int, ask("sacct", "-aXnP", "-j", job, "-o", "CPUTimeRAW,NCPUS").split("|"))
    assert abs(figures["total"]["allocated_core_seconds"] - core_seconds) <= 5 * cpus
