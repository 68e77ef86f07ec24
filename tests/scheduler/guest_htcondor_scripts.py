"""Submit files, against the job ads that the real condor_submit makes of them."""
import json
import re
import subprocess

import pytest

from harness import MIB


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
    words = "/usr/bin/condor_submit", "-dry-run", "job.ad", *words.split(), "job.sub"
    subprocess.run(words, cwd=headroom.folder, check=True, env={"CONDOR_CONFIG": "ONLY_ENV"})
    ad = dict(re.findall(r'(?m)^(\w+) *= *"?(\w+)"?$', (headroom.folder / "job.ad").read_text()))
    script = json.loads(headroom("predict", "--json", *words).stdout)[0]["script"]
    nodes = int(ad["MinHosts"])
    assert {key: value for key, value in script.items() if value} == {key: value for key, value in {
        "scheduler": "htcondor", "name": ad.get("JobBatchName", "sh"), "account": ad.get("AcctGroup"), "nodes": nodes,
        "tasks": nodes, "cpus_per_task": int(ad["RequestCpus"]), "cpus": nodes * int(ad["RequestCpus"]),
        "gpus": int(ad.get("RequestGPUs", 0)), "requested_memory": int(ad.get("RequestMemory", 0)) * MIB,
        "requested_walltime": int(ad.get("AllowedExecuteDuration", 0))}.items() if value}
