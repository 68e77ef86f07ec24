"""Lookups in a file take as long by `submit` as by sbatch. The guest needs -i, so that time counts instructions."""
import shutil
import subprocess

import pytest

from guest.slurm_support import BIN, User
from submit.support import SUBMIT, await_jobs, setting, start_plain
from harness import program


def run(user, command):
    job = user(*command, "--parsable", "job.sh").strip()
    await_jobs([job])
    return job, float(user.output(job).split()[0])


@pytest.mark.parametrize("way", ["pread", "mmap"])
def test_lookups_take_no_longer_after_runs_that_found_the_file_in_the_cache(way):
    start_plain()
    shutil.copy(program("lookup"), BIN)
    user, table = User(way), f"/mnt/disk/{way}"
    subprocess.run(f"head -c 150M /dev/zero >{table}; sync", shell=True, check=True)
    line = f"lookup {way} {table} 1000000"
    (user.home / "job.sh").write_text(f"#!/bin/bash\n#SBATCH --mem=800M -t 30 --requeue\n{line}\n")
    for _ in range(3):
        run(user, SUBMIT)
    seconds = []
    for command in ["sbatch"], SUBMIT:
        subprocess.run(["dd", f"if={table}", "iflag=nocache", "count=0", "status=none"], check=True)
        job, took = run(user, command)
        seconds.append(took)
    print(way, seconds, setting(job, "MinMemoryNode"))
    assert 0 < seconds[1] <= 1.2 * seconds[0] and setting(job, "Restarts") == "0"
    assert 160 < int(setting(job, "MinMemoryNode")[:-1]) < 800
