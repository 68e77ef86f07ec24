"""A user's settings for Slurm's commands do not reach headroom's own calls. The commands are stand-ins."""
import re

SETTINGS = ("SQUEUE_STATES SQUEUE_FORMAT SQUEUE_NOT_YET_INVENTED SCONTROL_FEDERATION SINFO_PARTITION SACCT_FORMAT "
            "SLURM_TIME_FORMAT SLURM_CLUSTERS").split()


def test_the_job_keeps_its_settings_and_the_questions_go_without(headroom):
    squeue = headroom.folder / "squeue"
    squeue.write_text("#!/bin/sh\nenv >seen.draft; mv seen.draft seen; echo 1:00:00\n")
    squeue.chmod(0o755)
    env = dict.fromkeys(SETTINGS, "x") | {"PATH": f"{headroom.folder}:/usr/bin:/bin", "SLURM_JOB_ID": "9",
                                          "SQUEUE_ODD; NAME": "x", "MY_SQUEUE_STATES": "x"}
    result = headroom.run("-c", "until [ -e seen ]; do sleep 0.1; done; env", env=env)
    seen, kept = (set(re.findall(r"(?m)^(\w+)=x$", text)) for text in ((headroom.folder / "seen").read_text(),
                                                                       result.stdout))
    assert seen == {"MY_SQUEUE_STATES"} and kept >= set(SETTINGS)
