"""Our side of the Snakemake recipe, against stand-ins for the few parts of Snakemake 9 that it uses.

heavy_snakemake.py runs it under Snakemake itself.
"""
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest

from harness import BUILD, MIB, ROOT
from runs import START, plain


class Resources(dict):
    def __init__(self, fromdict):
        super().__init__(fromdict)


@pytest.fixture
def snakemake(headroom, monkeypatch):
    class Job:
        restart_times = property(lambda job: 0)
        is_local, group = False, None

        def __init__(self, workflow, mebibytes):
            path = headroom.folder / f"in{mebibytes}"
            with open(path, "wb") as file:
                file.truncate(mebibytes * MIB)
            self.dag, self.input, self._attempt, self._resources = SimpleNamespace(workflow=workflow), [path], 1, None
            self.rule = SimpleNamespace(name="align", params=[], shellcmd="align")

        attempt = property(lambda job: job._attempt)

        @property
        def resources(self):
            self._resources = self._resources or Resources({"_cores": 1, "mem_mb": 9000, "runtime": 120})
            return self._resources

    class Executor:
        def format_job_exec(self, job):
            return f"snakemake --attempt {job.attempt} --mode remote"

        def run_array_jobs(self, jobs):
            return [job.resources["mem_mb"] for job in jobs]

    def start(limits=None, array_jobs=None, has_plugin=True, is_main=True):
        modules = {"snakemake.shell": SimpleNamespace(sp=subprocess), "snakemake.jobs": SimpleNamespace(Job=Job),
                   "snakemake_interface_executor_plugins.executors.real": SimpleNamespace(RealExecutor=Executor),
                   "snakemake_executor_plugin_slurm": SimpleNamespace(Executor=Executor) if has_plugin else None}
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        runpy.run_path(ROOT / "contrib/snakemake/headroom_snakemake.py")["install"]()
        workflow = SimpleNamespace(
            global_resources={name: SimpleNamespace(value=value) for name, value in (limits or {}).items()},
            is_main_process=is_main, local_exec=False, executor_settings=SimpleNamespace(array_jobs=array_jobs))
        return [Job(workflow, mebibytes) for mebibytes in (2, 8)], Executor()

    for name, value in (headroom.env | {"LOGNAME": "ann", "PATH": f"{BUILD}:{headroom.env['PATH']}"}).items():
        monkeypatch.setenv(name, value)
    headroom.learn(plain(i, name="align", start=START + 1000 * i, input_bytes=n * MIB, peak_memory=n * 200 * MIB)
                   for i, n in enumerate([2, 4, 8] * 4))
    return start


def test_a_limit_that_is_an_object_still_caps_the_request(snakemake, capsys):
    (small, large), _ = snakemake(limits={"mem_mb": 1500})
    assert 420 < small.resources["mem_mb"] < 1200 and large.resources["mem_mb"] == 1500 and not capsys.readouterr().err


def test_a_cluster_job_takes_its_request_from_such_objects(snakemake):
    (job, _), _ = snakemake(limits={"mem_mb": 700, "owner_mem_mb": 9000}, is_main=False)
    assert (job.resources["mem_mb"], job.resources["owner_mem_mb"]) == (700, 9000)


def test_a_job_s_own_process_is_told_its_request_and_then_the_owner_s_first_attempt(snakemake):
    (job, _), executor = snakemake(limits={"_cores": 2, "licences": 3})
    asked = job.resources["mem_mb"]
    assert f" --resources licences=3 mem_mb={asked} owner_mem_mb=9000 " in executor.format_job_exec(job)
    job._attempt, job._resources = job.restart_times + 1, None
    assert job.attempt > 1 and executor.format_job_exec(job) == "snakemake --attempt 1 --mode remote"


def test_an_array_asks_for_what_its_largest_task_needs(snakemake):
    (small, large), executor = snakemake(array_jobs="sort,align")
    needed = large.resources["mem_mb"]
    assert small.resources["mem_mb"] < needed < 4000 and executor.run_array_jobs([small, large]) == [needed] * 2
    large._attempt, large._resources = large.restart_times + 1, None
    assert executor.run_array_jobs([small, large]) == [9000] * 2


def test_an_array_of_another_executor_keeps_its_own_request(snakemake):
    jobs, _ = snakemake(array_jobs="all", has_plugin=False)
    assert [job.resources["mem_mb"] for job in jobs] == [9000] * 2
