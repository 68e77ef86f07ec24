"""The wrapper in contrib/htcondor, called as the starter documents, with a job ad from the real condor_submit.

conda-forge builds HTCondor without its daemons, so no real starter takes part.
"""
import json
import os
import re
import subprocess

import pytest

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


@pytest.mark.parametrize("text, words", [
    ("request_cpus = 4\nrequest_memory = 8GB\nrequest_gpus=2", ""),
    ("REQUEST_MEMORY=1.5 G\nRequestCpus = 3\nbatch_name = sim", ""),
    ("request_memory = 100\nrequest_memory = 300\nallowed_execute_duration = 600", ""),
    ("request_memory = 1500K\naccounting_group = physics", ""),
    ("n = 2\nrequest_cpus = $(N)\nrequest_memory = $(n)00\nn = 5", ""),
    ("request_cpus = $(n:6)\nrequest_memory = \\\n  2 M", ""),
    ("n = 1\nn = $(n)2\nrequest_cpus = $(n)\nrequest_memory = 9", ""),
    ("+RequestMemory = 700\nMY.RequestCpus = 2", ""),
    ("request_cpus = $(n)\nrequest_memory = 1G", "n=7 request_memory=2G"),
    ("request_memory = 1G\nbatch_name = file", "-append request_memory=2G -batch-name line"),
    ("request_memory = 1G", "-app request_cpus=2 -batch line"),
    ("universe = parallel\nmachine_count = 3\nrequest_memory = 64\nrequest_cpus = 2", ""),
])
def test_submit_files_read_as_condor_submit_reads_them(headroom, text, words):
    (headroom.folder / "job.sub").write_text(f"executable = /bin/sh\n{text}\nqueue\n")
    words = f"{RELEASE}/bin/condor_submit", "-dry-run", "job.ad", *words.split(), "job.sub"
    subprocess.run(words, cwd=headroom.folder, check=True, env={"CONDOR_CONFIG": "ONLY_ENV"})
    ad = dict(re.findall(r'(?m)^(\w+) *= *"?(\w+)"?$', (headroom.folder / "job.ad").read_text()))
    script = json.loads(headroom("predict", "--json", *words).stdout)[0]["script"]
    nodes = int(ad["MinHosts"])
    assert {key: value for key, value in script.items() if value} == {key: value for key, value in {
        "scheduler": "htcondor", "name": ad.get("JobBatchName", "sh"), "account": ad.get("AcctGroup"), "nodes": nodes,
        "tasks": nodes, "cpus_per_task": int(ad["RequestCpus"]), "cpus": nodes * int(ad["RequestCpus"]),
        "gpus": int(ad.get("RequestGPUs", 0)), "requested_memory": int(ad.get("RequestMemory", 0)) * MIB,
        "requested_walltime": int(ad.get("AllowedExecuteDuration", 0))}.items() if value}
