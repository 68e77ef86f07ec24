"""Ranks under Open MPI."""
from harness import HOG, MIB


def test_mpiexec_gives_one_line_and_one_record(headroom):
    mpiexec = ["mpiexec", "--allow-run-as-root", "--oversubscribe", "-n", "4"]
    result = headroom.run("--mode", "process", "--", HOG, 30, 2, prefix=mpiexec)
    assert result.stderr.count("headroom:") == 1
    assert 120 * MIB <= result.record["peak_memory"] < 140 * MIB
    assert len(headroom.export()) == 1
