"""The wrapper in contrib/htcondor, called as the starter documents, with a job ad from the real condor_submit.

conda-forge builds HTCondor without its daemons, so no real starter takes part.
"""
import os
import re
import subprocess

from harness import BUILD, HOG, MIB, ROOT

RELEASE = os.environ.get("HEADROOM_HTCONDOR", "/opt/headroom-tests/htcondor")


def write_job_ad(folder, *commands):
    subprocess.run([f"{RELEASE}/bin/condor_submit", "-dry-run", "job.ad", "-batch-name", "sim", "-"], cwd=folder,
                   input="\n".join(["executable=/bin/sh", *commands, "queue\n"]), text=True, check=True,
                   env={"CONDOR_CONFIG": "ONLY_ENV"})
    return (folder / "job.ad").read_text()


def test_wrapper_records_a_job_and_its_advice_is_accepted(headroom):
    folder = headroom.folder
    write_job_ad(folder, "request_memory=256", "allowed_execute_duration=600")
    (folder / "machine.ad").write_text("Cpus = 2\nMemory = 256\n")
    (folder / "wrapper").write_text((ROOT / "contrib/htcondor/job-wrapper").read_text()
                                    .replace("/usr/local/bin", str(BUILD)))
    result = subprocess.run(["sh", "wrapper", "/bin/sh", "-c", f"{HOG} 40 1; echo result"], cwd=folder, text=True,
                            env=headroom.env | {"_CONDOR_JOB_AD": "job.ad", "_CONDOR_MACHINE_AD": "machine.ad"},
                            capture_output=True, check=True)
    [record] = headroom.export()
    assert result.stdout == "result\n"
    assert (record["mode"], record["cpus"], record["requested_memory"]) == ("scheduler", 2, 256 * MIB)
    assert 500 < record["requested_walltime"] <= 601 and record["label"] == "sim"
    advised = write_job_ad(folder, *re.search("Next time: (.*)", result.stderr)[1].split())
    assert 40 < int(re.search(r"(?m)^RequestMemory *= *(\d+)", advised)[1]) <= 80
    assert re.search(r"(?m)^AllowedExecuteDuration *= *60$", advised)
