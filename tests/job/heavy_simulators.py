"""The progress of LAMMPS and GROMACS themselves, on one core. Each would run for hours, and is ended once warned."""
import re
import subprocess

import pytest

from harness import wait_for

LAMMPS = """units lj
lattice sc 0.7
region cube block 0 10 0 10 0 10
create_box 1 cube
create_atoms 1 box
mass 1 1
velocity all create 1.5 17
pair_style lj/cut 2.5
pair_coeff * * 1 1
fix move all nve
thermo 200
thermo_modify flush yes
run 600
run 90000000
"""
GROMACS = {
    "run.mdp": "nsteps = 80000000\nnstlog = 200\ndt = 0.002\nrvdw = 0.9\nrcoulomb = 0.9\ngen-vel = yes\n",
    "topol.top": "[ defaults ]\n1 2\n[ atomtypes ]\nAR 39.9 0 A 0.34 1.0\n[ moleculetype ]\nAR 1\n[ atoms ]\n"
                 "1 AR 1 AR AR 1 0\n[ system ]\nargon\n[ molecules ]\nAR 1000\n",
    "conf.gro": "argon\n1000\n" + "".join(
        f"{i + 1:5}AR      AR{i + 1:5}{i % 10 * 0.4:8.3f}{i // 10 % 10 * 0.4:8.3f}{i // 100 * 0.4:8.3f}\n"
        for i in range(1000)) + "4 4 4\n",
}


def total_in_warning(headroom, *command):
    said = headroom.folder / "said"
    with open(headroom.folder / "out", "w") as out:
        headroom.start("run", "--mode", "process", "--max-time", "10m", "--log", said, *command,
                       stdout=out, stderr=out, env={"OMP_NUM_THREADS": "1"})
    wait_for(lambda: said.exists() and re.search("likely to run out of time .*: its output says", said.read_text()))
    return wait_for(lambda: headroom.export()[-1]["progress"].get("total"))


@pytest.mark.parametrize("options", [(), ("-log", "none", "-echo", "screen")])
def test_lammps(headroom, options):
    (headroom.folder / "in.melt").write_text(LAMMPS)
    assert total_in_warning(headroom, "lmp", "-in", "in.melt", *options) == 90000600


@pytest.mark.parametrize("options", [(), ("-v",)])
def test_gromacs(headroom, options):
    for name, text in GROMACS.items():
        (headroom.folder / name).write_text(text)
    subprocess.run(["gmx", "grompp", "-f", "run.mdp"], cwd=headroom.folder, check=True, capture_output=True)
    assert total_in_warning(headroom, "gmx", "mdrun", "-nt", "1", *options) == 80000000
