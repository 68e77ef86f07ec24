"""On a real Slurm, `headroom book` books jobs by their forecasts, and the node keeps its four promises."""
import re
import shutil
from pathlib import Path

import pytest

from book.support import (POLICY, RULES, SITE, UNTIL_GO, Job, assert_all_is_over, book, cancel_all, is_frozen,
                          learn, site_runs, soon, start_site, top_ups)
from guest.slurm_support import BIN, Slurm, User, ask
from harness import MIB, events

LIMITS = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/../memory.max"


@pytest.fixture(autouse=True)
def site():
    start_site("-b", "500", "PartitionName=advised Nodes=ALL", "PartitionName=shadowed Nodes=ALL",
               "PartitionName=brief Nodes=ALL MaxTime=20")
    yield
    POLICY.write_text(RULES)
    cancel_all()


def test_nothing_is_booked_for_a_node_whose_prolog_is_the_site_s_own():
    job, prolog = Job("unhooked", "true"), BIN / "headroom-prolog"
    shutil.move(prolog, "/root/prolog")
    shutil.copy("/bin/true", prolog)
    assert "hooks are not known to work on guest" in book() and job["MinMemoryNode"] == "300M"
    shutil.move("/root/prolog", prolog)
    assert re.search(r"booked --mem=\d\dM", book())


def test_a_pass_follows_the_policy_and_says_what_it_leaves_alone():
    POLICY.write_text(f"{RULES}resize_factor = 3\n[queue advised]\nresize = advise\n"
                      "[queue shadowed]\nresize = shadow\n")
    user = User("varied")
    learn(user, "solve")
    (user.home / "steps.sh").write_text("srun --mem=250M true\n")
    cases = {"plain": ["true", "--exclude="], "by-cpu": ["true", "-c2", "--mem-per-cpu=150M"],
             "opted": ["true", "--comment=headroom=off"], "advised": ["true", "-padvised"],
             "shadowed": ["true", "-pshadowed"], "stepped": [". ./steps.sh"], "long": ["true", "-pbrief"],
             "signalled": ["#SBATCH --signal=B:USR1@600\ntrue"], "whole": ["#SBATCH --exclusive\ntrue"]}
    jobs = {name: user.submit(line, "-Jsolve", "--hold", "--time=30", *options, *["--mem=300M"][name == "by-cpu":])
            for name, (line, *options) in cases.items()}
    ask("scontrol", "update", f"JobId={jobs['plain']}", "AdminComment=the site's")

    def requests():
        rows = ask("squeue", "-h", "-u", user.name, "-O", "JobID:|,MinMemory:|,TimeLimit:|,admin_comment:")
        rows = rows.replace("(null)", "").splitlines()
        return {name: row.split("|")[1:] for name, job in jobs.items() for row in rows if row.startswith(f"{job}|")}
    said, found, untouched = book(), requests(), ["300M", "30:00", ""]
    assert found["plain"] == ["100M", "17:00",
                              "the site's headroom: --mem=300M booked=100M --time=30 booked=17 lead=16"]
    assert found["by-cpu"][0] == "50M" and "--mem-per-cpu=150M" in found["by-cpu"][2]
    assert [found[name] for name in ("opted", "shadowed", "stepped", "long")] == [untouched] * 4
    assert found["advised"][:2] == untouched[:2] and re.search(r"--mem=\d+M --time=\d+ would do", found["advised"][2])
    assert (found["signalled"][:2], found["whole"][:2]) == (["100M", "30:00"], ["300M", "17:00"])
    for name, reason in {"shadowed": "would book --mem", "stepped": "steps.sh starts a step", "signalled": "--signal",
                         "long": "brief does not allow", "whole": "does not share"}.items():
        assert re.search(rf"job {jobs[name]} .*{reason}", said), said
    user("scontrol", "update", f"JobId={jobs['plain']}", "MinMemoryNode=400")
    POLICY.write_text(RULES.replace("apply", "off"))
    assert "gave back --mem-per-cpu=150M --time=30" in book()
    assert requests() == dict.fromkeys(jobs, untouched) | {"plain": ["400M", "30:00", "the site's"],
                                                           "by-cpu": ["150M", "30:00", ""]}


def test_a_booking_follows_most_of_a_job_s_siblings_and_not_a_few():
    job = Job("sibling", "true", "--array=1-9:2%2")
    assert "booked --mem" in book()
    first = job["MinMemoryNode"]
    watched = {"t": [1, 4, 7], "memory": [290 * MIB] * 3}  # as the hooks record a sibling
    learn(job.user, "sibling", peak=290, count=2, age=10, **watched)
    book()
    assert job["MinMemoryNode"] == first != "300M"
    learn(job.user, "sibling", peak=290, count=30, age=1, **watched)
    assert "in place of --time=30\n" in book() and job["MinMemoryNode"] == "300M"


def test_a_top_up_is_in_slurm_s_books_and_survives_a_new_step():
    line = f"{LIMITS}; hog 280 600 & {UNTIL_GO}; srun --overlap sh -c '{LIMITS}' && kill $!"
    grower = Job("grower", line).start()
    booked_mib = int(grower["MinMemoryNode"].rstrip("M"))
    soon(lambda: top_ups() == [("RUNNING", 300 - booked_mib)])
    other = Job("other", "hog 280 2", asked=["--mem=400M"], history=None)
    soon(lambda: other["Reason"] == "Resources")
    grower.go()
    grower.assert_finishes()
    other.assert_finishes()
    assert re.findall(r"(?m)^\d+$", grower.output()) == [str(300 * MIB)] * 2
    run = grower.record()
    assert (run["requested_memory"], run["owner_memory"], run["name"]) == (booked_mib * MIB, 300 * MIB, "grower")
    assert events(run, "top_up", "memory")[-1]["to"] == 300 * MIB and run["submit"] <= run["start"]
    assert_all_is_over()


def test_a_job_that_passes_its_owner_s_request_ends_as_it_would_have():
    booked = Job("greedy", "hog 170 1 && touch passed && exec hog 250 5", asked=["--mem=200M", "--time=30"],
                 history={"asked": 200}).start()
    plain = Job("plain", "srun --mem=40M hog 60 5; exec hog 130 5", asked=["--mem=100M"], history=None)
    assert booked.wait() == plain.wait() == {"OUT_OF_MEMORY"} and booked.has("passed")
    assert re.search(r"oom.kill.* StepId=\S+\.0\b", plain.output()), plain.output()
    soon(lambda: "Next time" in booked.output())
    assert "more than the 200 MiB" in booked.output() and booked.record()["peak_memory"] >= 170 * MIB
    page = ask("headroom", "report", "--site", SITE, "--user", "greedy", "--html", "-")
    assert "Runs that were lost to a lowered request: 0" in page and "1 oom" in page


def test_an_array_that_needs_ten_times_its_history_fills_the_node_and_finishes():
    steady = Job("steady", "hog 20 600 & until [ -e go ]; do date +%s >>ticks; sleep 1; done; kill $!").start()
    soon(lambda: steady.has("ticks"))
    array = Job("tenfold", "hog 20 4 200 5", "--array=1-5").start()
    soon(is_frozen)
    array.assert_finishes()
    steady.go()
    steady.assert_finishes()
    runs = soon(lambda: len(site_runs(array.user)) >= 5 and site_runs(array.user))
    assert len(runs) == 5 and max(run.get("held_seconds", 0) for run in runs) > 2
    assert sorted(run["job_id"] for run in runs) == [f"{array.id}_{task}" for task in range(1, 6)]
    assert not steady.record().get("held_seconds", 0) > 2 and not events(steady.record(), "top_up", "memory")
    assert_all_is_over()


def count_rpcs():
    """Less those of sdiag itself."""
    counts = re.findall(r"^\s+(REQUEST_\w+) +\( *\d+\) count:(\d+)", ask("sdiag"), re.M)
    return {name: int(count) for name, count in counts if name != "REQUEST_STATS_INFO"}


def test_a_job_costs_the_controller_six_calls_and_two_more_to_book_and_is_recorded_once():
    user = User("counted")
    learn(user, "solve", asked=150)
    Job("checks", "true").start().assert_finishes()  # the first booking for a node sends it a job of its own
    assert_all_is_over()
    ask("sdiag", "--reset")
    jobs = [user.submit("sleep 4", "-Jsolve", "--mem=150M", "--time=30", "--hold") for _ in range(3)]
    assert book().count("booked --mem") == len(jobs)
    before = sum(count_rpcs().values())
    assert before <= (1 + 2) * len(jobs) + 9, count_rpcs()  # with the pass's own listings
    ask("scontrol", "release", ",".join(jobs))
    soon(lambda: len(site_runs(user)) == len(jobs))
    assert sum(count_rpcs().values()) - before <= (1 + 5) * len(jobs), count_rpcs()  # with each job's release
    user("srun", "-Jquick", "--mem=50M", "sleep", "1")
    runs = soon(lambda: len(site_runs(user)) > len(jobs) and site_runs(user))
    assert sorted(run["name"] for run in runs) == ["quick"] + ["solve"] * 3 and all(run["submit"] for run in runs)
    assert Slurm().node_state() == "idle" and not Path(SITE, "users/root").exists()
