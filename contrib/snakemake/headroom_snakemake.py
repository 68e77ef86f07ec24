"""What headroom.smk does. Snakemake has no hook for either job, so this wraps a few of its attributes.

The rules themselves are untouched: a change to their code or parameters would make Snakemake run them again.
"""
import contextlib
import functools
import importlib
import inspect
import json
import math
import operator
import os
import re
import shutil
import subprocess
import sys
import time
from typing import Any, Dict, List, NamedTuple, Optional, Tuple


class Resource(NamedTuple):
    key: str  # in the answer of `headroom requests`
    option: str
    suffix: str
    unit: int  # in bytes or seconds
    overhead: int  # on a cluster, the job also holds up to two Snakemake processes, which must start first


RESOURCES = {"mem_mb": Resource("memory", "memory", "B", 10**6, 300),
             "runtime": Resource("walltime", "time", "s", 60, 2)}
SIZED = "mem_mb", "owner_mem_mb", "sized_runtime", "owner_runtime"  # what tells a job's own process its request
MOST_INPUTS = 200
INPUT_STEP = 1.02  # tasks whose inputs are this close in size share an answer
ANSWER_LIFE_SEC = 60
PATIENCE_SEC = 30
SLURM_PLUGIN, ARRAY_METHOD = "snakemake_executor_plugin_slurm", "Executor.run_array_jobs"

Request = Dict[str, int]
answers: Dict[Tuple[Any, ...], Any] = {}
tries_of_jobs: Dict[Any, List[Request]] = {}


@functools.lru_cache(maxsize=None)
def warn(text: str) -> None:
    print(f"headroom: {text}", file=sys.stderr)


def task_options(rule: str, threads: int) -> List[str]:
    return [f"--name={rule}", f"--param=threads={threads}"]


def input_options(paths: Any) -> List[str]:
    return [f"--input={path}" for path in paths] if len(paths) <= MOST_INPUTS else []


def amount_options(prefix: str, request: Request) -> List[str]:
    return [f"--{prefix}{resource.option}={request[name] * resource.unit}{resource.suffix}"
            for name, resource in RESOURCES.items() if request.get(name)]


def running_rule() -> Optional[Dict[str, Any]]:
    """The arguments of the rule whose body this thread is in."""
    frame = inspect.currentframe()
    while frame and "__is_snakemake_rule_func" not in frame.f_code.co_varnames:
        frame = frame.f_back
    return dict(frame.f_locals) if frame else None


class Subprocess:
    """Stands in for the module through which Snakemake starts every command."""

    def __getattr__(self, name: str) -> Any:
        return getattr(subprocess, name)

    def Popen(self, command: str, **options: Any) -> Any:
        task = running_rule()
        is_query = options.get("stdout") == subprocess.PIPE  # such as for the version of a script's Python
        if not task or is_query or re.search(r"\bheadroom +run\b", command):
            return subprocess.Popen(command, **options)
        if not shutil.which("headroom"):
            warn("it is not in PATH, so tasks run without it")
            return subprocess.Popen(command, **options)
        owner = {name: task["resources"].get(f"owner_{name}") for name in RESOURCES}
        words = ["headroom", "run", "--quiet", "--keep-leftovers", *task_options(task["rule"], task["threads"]),
                 *input_options(task["input"]), *amount_options("owner-", owner), "--",
                 options.pop("executable", None) or "/bin/sh", "-c", command]
        options["shell"] = False
        return subprocess.Popen(words, **options)


def is_in_unseen_array(job: Any) -> bool:
    """An array gets the request of its first task, which is right only if size_array has made it the largest."""
    rules = re.split(r"[,;\s]+", str(setting(job.dag.workflow, "executor_settings.array_jobs") or ""))
    return ("all" in rules or job.rule.name in rules) and not setting(sys.modules.get(SLURM_PLUGIN), ARRAY_METHOD)


def may_be_sized(job: Any, resources: Any) -> bool:
    """Only a task that is measured whole, and retried alone. A change of its parameters would redo finished work."""
    rule = job.rule
    reads_resources = any(callable(value) and "resources" in inspect.signature(value).parameters
                          for value in rule.params)
    return (bool(rule.shellcmd or rule.script or rule.wrapper or rule.notebook) and not job.group
            and not is_in_unseen_array(job) and not reads_resources and "mpi" not in resources.keys()
            and str(resources.get("headroom")).lower() not in ("0", "off", "false")
            and all(isinstance(resources.get(name, 0), int) for name in RESOURCES)
            and all(os.path.exists(path) for path in job.input))


def setting(holder: Any, *paths: str) -> Any:
    """The first of some dotted attributes that this version of Snakemake has, or "" if it has none."""
    for path in paths:
        with contextlib.suppress(AttributeError):
            return operator.attrgetter(path)(holder)
    return ""


def limits_of(workflow: Any) -> Dict[str, Any]:
    """What --resources gave. From Snakemake 9.16.3 on, each value is wrapped in an object."""
    return {name: getattr(value, "value", value) for name, value in workflow.global_resources.items()}


def retried_resources(job: Any) -> List[str]:
    """Those for want of which Snakemake would see the job die, and run it again."""
    workflow = job.dag.workflow
    if setting(workflow, "immediate_submit", "remote_execution_settings.immediate_submit"):
        return []
    if job.is_local or setting(workflow, "scheduler._executor.statuscmd", "executor_settings.status_cmd") is not None:
        return list(RESOURCES)
    # Without a status command, a job must live to report its own failure. Slurm lets it, when memory runs out.
    names = ["mem_mb"] if "sbatch" in str(setting(workflow, "scheduler._executor.submitcmd",
                                                  "executor_settings.submit_cmd")) else []
    warn(f"with no cluster status command, rules keep their own {'runtime' if names else 'resources'}")
    return names


def ask(job: Any, resources: Any) -> Any:
    options = task_options(job.rule.name, resources["_cores"]) + amount_options("", dict(resources.items()))
    size = sum(os.path.getsize(path) for path in job.input)
    folders = [str(path) for path in job.input if os.path.isdir(path)]
    key = *options, *folders, round(math.log(1 + size, INPUT_STEP)), time.monotonic() // ANSWER_LIFE_SEC
    if key not in answers:
        answers[key] = {}
        answers[key] = json.loads(subprocess.check_output(
            ["headroom", "requests", *options, *input_options(job.input)], stdin=subprocess.DEVNULL,
            timeout=PATIENCE_SEC))
    return answers[key]


def choose_tries(job: Any, resources: Any) -> List[Request]:
    """The requests that come before the owner's. A resource that one leaves out is as the owner wrote it."""
    if not may_be_sized(job, resources):
        return []
    workflow, answer = job.dag.workflow, ask(job, resources)
    is_local = job.is_local or setting(workflow, "run_local", "local_exec")
    tries: List[Request] = []
    for name in retried_resources(job):
        resource, owner = RESOURCES[name], resources.get(name)
        if owner == 0 or (name == "mem_mb" and "mem_mb_per_cpu" in resources.keys()):
            continue
        for at, amount in enumerate(answer.get(resource.key, [])):
            wanted = math.ceil(amount / resource.unit) + (0 if is_local else resource.overhead)
            if owner and amount < owner * resource.unit <= wanted * resource.unit:
                break
            tries += [{}] if at == len(tries) else []
            tries[at][name] = min(wanted, limits_of(workflow).get(name) or wanted)
    raised = {name: amount for name, amount in (tries or [{}])[0].items() if amount > resources.get(name, math.inf)}
    return [{**raised, **request} for request in tries]


def with_request(resources: Any, request: Request, owner: Any) -> Any:
    """The extra resources reach a cluster job, to which Snakemake passes every number but `runtime`."""
    changed = {**dict(resources.items()), **request}
    for name in request:
        changed[f"owner_{name}"] = owner.get(name) or 0
    if "mem_mb" in request:
        changed["mem_mib"] = math.ceil(request["mem_mb"] * 10**6 / 2**20)
        changed.update({"mem": f"{request['mem_mb']}MB"} if "mem" in changed else {})
    if "runtime" in request:
        changed["sized_runtime"] = request["runtime"]
    return type(resources)(fromdict=changed)


def resources_as_submitted(job: Any, resources: Any) -> Any:
    """In the Snakemake process that runs one job for the main one."""
    given = limits_of(job.dag.workflow)
    request = {name: given[key] for name, key in (("mem_mb", "mem_mb"), ("runtime", "sized_runtime"))
               if f"owner_{name}" in given and key in given}
    return with_request(resources, request, {name: given[f"owner_{name}"] for name in request})


def owner_attempt(job: Any) -> int:
    """The owner's functions see attempt 1 until headroom's tries are over, so their own retries are all still made."""
    return int(max(job.attempt - len(tries_of_jobs.get(job, [])), 1))


def owner_resources(job: Any, as_written: Any) -> Any:
    attempt = job.attempt
    job._attempt, job._resources = owner_attempt(job), None
    try:
        return as_written(job)
    finally:
        job._attempt = attempt


def present_request(job: Any) -> Request:
    tries = tries_of_jobs.get(job, [])
    return tries[int(job.attempt) - 1] if job.attempt <= len(tries) else {}


def resources_of_attempt(job: Any, as_written: Any) -> Any:
    workflow, resources = job.dag.workflow, owner_resources(job, as_written)
    try:
        if not getattr(workflow, "is_main_process", not getattr(workflow, "mode", 0)):
            return resources_as_submitted(job, resources)
        if job.attempt == 1:
            tries_of_jobs.pop(job, None)
            tries_of_jobs[job] = choose_tries(job, resources)
        return with_request(resources, present_request(job), resources) if present_request(job) else resources
    except Exception as error:
        warn(f"rule {job.rule.name} keeps its own resources: {type(error).__name__}: {error}")
        return resources


def size_array(jobs: List[Any], as_written: Any) -> None:
    """Gives every task the largest request for each resource. One that any task leaves unset stays the owner's."""
    if not any(tries_of_jobs.get(job) for job in jobs):
        return
    amounts = {name: [job.resources.get(name) for job in jobs] for name in RESOURCES}
    request = {name: max(own) for name, own in amounts.items() if all(isinstance(one, int) and one for one in own)}
    for job in jobs:
        owner = owner_resources(job, as_written)
        job._resources = with_request(owner, request, owner)


def command_for_child(command: str, job: Any) -> str:
    """Snakemake 9 does not tell the process that runs a job what was asked for it, as earlier versions did."""
    if tries_of_jobs.get(job):
        command = command.replace(f" --attempt {job.attempt} ", f" --attempt {owner_attempt(job)} ")
    sized = {name: job.resources.get(name) for name in SIZED if job.resources.get(name) is not None}
    start, mode, end = command.rpartition(" --mode ")
    if not mode or not any(name.startswith("owner_") for name in sized):
        return command
    if "owner_mem_mb" not in sized:
        sized.pop("mem_mb", None)
    given = {name: value for name, value in limits_of(job.dag.workflow).items() if isinstance(value, int)}
    words = [f"{name}={value}" for name, value in {**given, **sized}.items() if not name.startswith("_")]
    return f"{start} --resources {' '.join(words)}{mode}{end}"


def wrap_executors(as_written: Any) -> None:
    """Snakemake 7 has neither of these modules."""
    real = setting(sys.modules.get("snakemake_interface_executor_plugins.executors.real"), "RealExecutor")
    format_command = setting(real, "format_job_exec")
    submit_array = setting(sys.modules.get(SLURM_PLUGIN), ARRAY_METHOD)

    def run_array_jobs(executor: Any, jobs: List[Any]) -> Any:
        size_array(jobs, as_written)
        return submit_array(executor, jobs)

    if format_command:
        real.format_job_exec = lambda executor, job: command_for_child(format_command(executor, job), job)
    if submit_array:
        sys.modules[SLURM_PLUGIN].Executor.run_array_jobs = run_array_jobs


def install() -> None:
    shell: Any = importlib.import_module("snakemake.shell")
    Job = importlib.import_module("snakemake.jobs").Job
    if shell.sp is not subprocess:
        return
    as_written, own_restarts = Job.resources.fget, Job.restart_times.fget

    def resources(job: Any) -> Any:
        if job._resources is None:
            job._resources = resources_of_attempt(job, as_written)
        return as_written(job)

    shell.sp = Subprocess()
    Job.resources = property(resources)
    Job.restart_times = property(lambda job: own_restarts(job) + len(tries_of_jobs.get(job, [])))
    wrap_executors(as_written)
