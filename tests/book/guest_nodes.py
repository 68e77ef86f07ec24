"""Booking on a real Slurm of two nodes of 400 MiB, with accounting and its limits."""
import re

import pytest

from book.support import (UNTIL_GO, Job, assert_all_is_over, book, cancel_all, learn, site_runs, soon,
                          start_site, top_ups)
from guest.slurm_support import User, ask
from harness import MIB, events

WIDE = {"nodes": 2, "cpus": 2, "asked": 300}


@pytest.fixture(autouse=True)
def site():
    start_site("-2", "-a", "-b", "400", "AccountingStorageEnforce=safe")
    yield
    cancel_all()


@pytest.fixture(autouse=True)
def enrol_new_users(site, monkeypatch):
    def enrol(self, name, make=User.__init__):
        make(self, name)
        ask("sacctmgr", "-i", "add", "user", name, "account=root")
        ask("scontrol", "show", "assoc_mgr", "flags=users")
    monkeypatch.setattr(User, "__init__", enrol)


def wide_job(name, line):
    return Job(name, line, "-N2", asked=["--mem=300M", "--time=30"], history=WIDE)


def test_a_job_of_two_nodes_is_topped_up_on_each():
    job = wide_job("wide", f"srun sh -c 'hog 220 600 & {UNTIL_GO}; kill $!'").start()
    soon(lambda: [state for state, mib in top_ups() if mib >= 140] == ["RUNNING"] * 2)
    assert sorted(ask("squeue", "-ahp", "headroom", "-o", "%N").split()) == ["n1", "n2"]
    job.go()
    job.assert_finishes()
    assert_all_is_over()
    assert job.record()["peak_memory"] > 220 * MIB and events(job.record(), "top_up")


def test_two_such_jobs_that_cannot_both_grow_do_not_deadlock():
    """Left alone, each would first fill the node on which the other has yet to grow."""
    jobs = [wide_job(name, f"sleep 5; srun sh -c '[ $SLURMD_NODENAME = {node} ] || sleep 8; hog 250 10'")
            for name, node in (("left", "n1"), ("right", "n2"))]
    book()
    ask("scontrol", "release", ",".join(job.id for job in jobs))
    for job in jobs:
        job.assert_finishes()
        assert job["MinMemoryNode"] != "300M"
    assert_all_is_over()


def test_no_booking_lets_a_job_past_a_limit_or_an_unseen_signal():
    user = User("limited")
    learn(user, "solve")
    for name, limit in {"short": "MaxWall=20", "pooled": "GrpTRES=mem=5000", "large": "MinTRESPerJob=mem=200"}.items():
        ask("sacctmgr", "-i", "add", "qos", name, limit)
    ask("sacctmgr", "-i", "modify", "user", "limited", "set", "qos+=short,pooled,large")
    options = ["-qshort", "-qpooled", "-qlarge", "--signal=USR1@600", "--exclude=n2"]
    jobs = [user.submit("true", "-Jsolve", "--hold", "--mem=300M", "--time=30", option) for option in options]
    soon(lambda: len(ask("sacct", "-nXj", ",".join(jobs)).splitlines()) == len(jobs))
    said = book()
    assert re.fullmatch(r"300M 30:00,300M 7:00,200M 7:00,\d\dM 30:00,\d\dM 7:00,",
                        ask("squeue", "-hu", "limited", "-Si", "-o", "%m %l").replace("\n", ",")), said
    assert re.search("QOS short may not.*limit of the QOS pooled.*--signal", said, re.S), said
    ask("scontrol", "create", "reservation", "starttime=now+1day", "duration=10", "users=root", "nodes=ALL")
    assert "reservation" in book() and set(ask("squeue", "-hu", "limited", "-o", "%l").split()) == {"30:00"}
    ask("scontrol", "release", jobs[-1])
    [run] = soon(lambda: site_runs(user))
    assert "BatchHost=n1" in ask("scontrol", "show", "job", jobs[-1]) and run["owner_memory"] == 300 * MIB
