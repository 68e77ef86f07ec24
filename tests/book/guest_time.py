"""On a real Slurm whose settings or cgroup v1 rule out booking memory, only time is booked."""
from book.support import UNTIL_GO, Job, book, filler, soon, start_site
from guest.slurm_support import ask


def test_time_is_booked_and_extended_and_doctor_says_what_to_change():
    start_site()
    filler("first", 50).go()
    job = Job("timed", UNTIL_GO)
    said = soon(lambda: "booked --time" in (lines := book()) and lines)
    assert "memory is not booked" in said and (job["TimeLimit"], job["MinMemoryNode"]) == ("00:17:00", "300M")
    assert ask("headroom", "doctor").count("only time is booked for this node") == 2
    ask("scontrol", "release", job.id)
    soon(lambda: job["TimeLimit"] == "00:30:00")
    job.go()
    job.assert_finishes()
