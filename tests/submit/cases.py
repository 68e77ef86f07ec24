"""Job scripts whose outcome must be the same by sbatch and by `submit`, and the way to compare the two.

Each script's history is 12 runs of 10 MiB and 8 s. $MIB and $SECS are either within that or ten times past it.
"""
import os
import re
import shutil
from dataclasses import dataclass, field

from guest.slurm_support import User, ask
from submit.support import SUBMIT, await_jobs, learn, start_plain

WORK = "hog $MIB 0.2"
SIZES = {"within": {"MIB": "10", "SECS": "8"}, "past": {"MIB": "100", "SECS": "80"}}
GREET = {"BASH_FUNC_greet%%": "() { echo hello; }"}
SHOWS_ITSELF = """echo "$LINENO ${0##*/} $# $1 $- $SHLVL $(umask) $(</proc/$$/comm)"; md5sum <"$0"; greet; trap -p
env | grep -v '^SLURM\\|^SBATCH_REQUEUE\\|^GPU\\|^CUDA\\|^ROCR\\|^ZE_\\|HISTORY=\\|PWD=' | sort; ls /proc/self/fd
grep 'Sig[BI]' /proc/self/status; cat /proc/self/oom_score_adj
[ "$(cut -d' ' -f5 /proc/$$/stat)" = $$ ] && echo leads"""


@dataclass
class Case:
    text: str
    lowers: str = "mem time"  # what `submit` lowers, given --requeue
    first: str = "#!/bin/bash"
    options: str = "--mem=800M"
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    arguments: tuple = ()
    way: str = "file"  # or stdin, or wrap
    state: str = "COMPLETED"


CASES = {
    "plain": Case(f"{WORK}; echo done >result"),
    "slow": Case("sleep $SECS; echo done >result"),
    "slow-and-large": Case(f"{WORK}; sleep $SECS; echo done"),
    "next-line": Case(f"({WORK} || touch went-on) & wait; {WORK} || touch went-on; echo done"),
    "itself": Case(f"{SHOWS_ITSELF}\n{WORK}", env=GREET, arguments=("a b", "--dry-run")),
    "env-bash": Case(f"{SHOWS_ITSELF}\n{WORK}", first="#!/usr/bin/env bash", env=GREET),
    "traced": Case(f"{WORK}; echo $-", first="#!/bin/bash -eux"),
    "own-bash-env": Case(f"{WORK}; echo $FROM $BASH_ENV; bash -c 'echo $FROM'", env={"BASH_ENV": "./start.sh"},
                         files={"start.sh": "FROM=start$FROM; export FROM; echo sourced"}),
    "shell-options": Case(f"{WORK}; echo $SHELLOPTS; false; echo went on", env={"SHELLOPTS": "errexit:pipefail"},
                          state="FAILED"),
    "posix": Case(f"{WORK}; echo $SHELLOPTS", "", env={"POSIXLY_CORRECT": "1"}),
    "inherited-restarts": Case(WORK, env={"SLURM_RESTART_COUNT": "25", "SLURM_MEM_PER_CPU": "5000"}),
    "failing": Case(f"{WORK}; exit 3", state="FAILED"),
    "killed": Case(f"{WORK}; kill -USR1 $$", state="FAILED"),
    "pipeline": Case(f"{{ {WORK}; seq 1000; }} | sort -rn | head -n 3 >top"),
    "background": Case(f"{WORK} & sleep 1 & wait; echo done"),
    "exec": Case(f"echo begun; exec {WORK}"),
    "tmpfs": Case('f=/dev/shm/$SLURM_JOB_ID; dd if=/dev/zero of=$f bs=1M count=$MIB status=none; rm "$f"'),
    "array": Case(f"[ $SLURM_ARRAY_TASK_ID = 1 ] || {WORK}; echo done >result$SLURM_ARRAY_TASK_ID",
                  options="--mem=800M --array=1-2 -o out.%a"),
    "stdin": Case(f"{WORK}; echo done", way="stdin"),
    "input": Case(f"{WORK}; cat", options="--mem=800M -i data -e errors", files={"data": "some data"}),
    "by-cpu": Case("hog $((MIB * MIB / 40)) 0.2; echo done", options="-c 2 --mem-per-cpu=400M"),
    "step": Case(f"srun {WORK}; echo $?"),
    "steps-by-cpu": Case(f"for i in 1 2; do srun -n1 --exact sh -c '{WORK} && echo ran' >out$i & done; wait", "time",
                         options="-N1 -n2 --mem-per-cpu=400M"),
    "step-memory": Case(". ./steps.sh; echo $?", "", files={"steps.sh": f"srun --mem=500M {WORK}"}),
    "hidden-step": Case("python3 -m steps; echo done", files={
        "steps.py": "import os\nos.system('srun --mem=500M hog $MIB 0.2 && touch ran')"}),
    "sourced": Case("source ./library.sh; work; echo done", files={"library.sh": f"work() {{ {WORK}; }}"}),
    "sourced-lookup": Case(f". ./where.sh; {WORK}", "", files={"where.sh": "squeue -h -j $SLURM_JOB_ID -o %o"}),
    "own-path": Case(f"scontrol show job $SLURM_JOB_ID | grep -o 'Command=.*'; {WORK}", ""),
    "deadline": Case("left=$(($(date +%s -d $(squeue -h -j $SLURM_JOB_ID -o %e)) - $(date +%s)))\n"
                     f"((left > 600)) && {WORK} && echo done", ""),
    "memory-variable": Case(f"echo $SLURM_MEM_PER_NODE; {WORK}", "time"),
    "java": Case("out=$(java -Xshare:auto -XX:TieredStopAtLevel=1 -version 2>&1); echo $?; " + WORK, "time"),
    "hidden-java": Case(f"python3 -m heap; {WORK}", files={"heap.py": (
        "import os\nos.system('java -XX:+PrintFlagsFinal -version 2>&1 | grep -w MaxHeapSize')")}),
    "reads-limit": Case(f"python3 -m limit; {WORK}", files={"limit.py": (
        "own = '/sys/fs/cgroup' + open('/proc/self/cgroup').read().strip()[3:]\n"
        "print(min(open(own + up + '/memory.max').read() for up in ('', '/..')))")}),
    "eval": Case(f"line='{WORK}'; eval \"$line\"", ""),
    "kill-group": Case(f"trap 'kill 0' EXIT; sleep 300 & {WORK}; echo done", state="FAILED"),
    "kill-own-group": Case(f"trap 'trap \"\" TERM; kill -- -$$; echo $?' EXIT; sleep 300 & {WORK}"),
    "cleanup-trap": Case(f"mkdir -p scratch; trap 'rm -rf scratch' EXIT; {WORK}; echo done"),
    "consumes": Case(f"cat a b >s; rm a b; {WORK}", "", files={"a": "a", "b": "b"}),
    "mkdir": Case(f"set -e; mkdir made; {WORK}; touch made/result", ""),
    "appends": Case(f"seq 3 >>results; {WORK}", ""),
    "moves": Case(f"mv a b; {WORK}", "", files={"a": "a"}),
    "compresses": Case(f"gzip -n a; {WORK}", "", files={"a": "a"}),
    "successor": Case(f"sbatch -Q --hold -J next --wrap true; {WORK}; squeue -h -n next -o %Z | grep -cx $PWD", ""),
    "publishes": Case(f"rm -f part; {WORK} >part && mv part whole"),
    "sh": Case(f"{WORK}; echo $0", "", first="#!/bin/sh"),
    "login": Case(f"{WORK}; echo $-", "", first="#!/bin/bash -l"),
    "zsh": Case(f"{WORK}; print $ZSH_NAME", "", first="#!/bin/zsh"),
    "tcsh": Case(f"{WORK}; echo $status", "", first="#!/bin/tcsh"),
    "perl": Case(f"system('{WORK}'); print $?;", "", first="#!/usr/bin/perl"),
    "python": Case(f"import os\nprint(os.system('{WORK}'))", "", first="#!/usr/bin/python3"),
    "wrap": Case(f"{WORK}; echo 'it''s' $0", "", way="wrap"),
    "no-export": Case("/usr/local/bin/" + WORK + "; echo $OTHER", "", options="--mem=800M --export=MIB",
                      env={"OTHER": "x"}),
    "two-partitions": Case(WORK, "", options="--mem=800M -p few,brief"),
}


class Trial:
    """One submission, in a folder of its own, and a job that depends on it."""

    def __init__(self, user, name, command, consents, size):
        case = self.case = CASES[name]
        self.folder = user.home / "-".join([name, command[-1], "requeue" if consents else "once", size])
        history = self.folder.with_suffix(".history")
        shutil.copytree(user.home / "seed", history)
        self.folder.mkdir()
        options = f"-J solve -p few -t 30 -o out {case.options}" + " --requeue" * consents
        script = f"{case.first}\n#SBATCH {options}\n{case.text}\n"
        for path, text in ({"job.sh": script} | case.files).items():
            (self.folder / path).write_text(text)
        for path in history, self.folder, *history.rglob("*"), *self.folder.iterdir():
            os.chown(path, user.uid, user.uid)
        words = {"file": ["job.sh", *case.arguments], "stdin": [], "wrap": [*options.split(), "--wrap", case.text]}
        env = user.env | SIZES[size] | case.env | {"HEADROOM_HISTORY": str(history), "PYTHONDONTWRITEBYTECODE": "1"}
        process = user.start(*command, "--parsable", *words[case.way], cwd=self.folder, env=env)
        self.id, self.said = (text.strip() for text in process.communicate(script))
        assert process.returncode == 0, self.said
        # Each job costs the guest seconds. So where nothing can be requeued, the dependent is only released.
        partition = "few" if consents and size == "past" and case.lowers else "closed"
        self.dependent = user.submit("ls >seen", "-D", self.folder, "-o", "/dev/null", "-p", partition, "-d",
                                     f"afterok:{self.id}", "--kill-on-invalid-dep=yes")

    def lowered(self):
        return " ".join(word for word, noun in [("mem", "memory"), ("time", "time")] if f"{noun} lowered" in self.said)

    def settle(self, listing):
        self.jobs = [line for line in listing if re.search(rf"^JobId={self.id} | ArrayJobId={self.id} ", line)]
        self.restarts = sum(int(re.search(r"Restarts=(\d+)", line)[1]) for line in self.jobs)
        self.dependents = [line for line in listing if line.startswith(f"JobId={self.dependent} ")]

    def text(self, path):
        text = path.read_text(errors="replace").replace(str(self.folder), "FOLDER")
        text = re.sub(r"headroom: .* attempt: .*\n", "", text)
        return re.sub(r"job\d{5}|(?<=slurm_script: line \d: ) *\d+", "N", text)

    def outcome(self):
        def endings(jobs):
            return sorted(re.findall(r"JobState=(\w+).* ExitCode=(\S+)", "\n".join(jobs)))
        files = {str(path.relative_to(self.folder)): self.text(path)
                 for path in self.folder.rglob("*") if path.is_file()}
        return {"job": endings(self.jobs), "dependent": endings(self.dependents), "files": files}


def run_trials(variants):
    """Runs each (name, consents, size) by both commands, and returns the pairs of trials by those."""
    start_plain()
    user = User("compared")
    user.env["HEADROOM_HISTORY"] = str(user.home / "seed")
    learn(user, "solve", peak=10, asked=800)
    pairs = {variant: [Trial(user, variant[0], command, *variant[1:]) for command in (["sbatch"], SUBMIT)]
             for variant in variants}
    trials = [trial for pair in pairs.values() for trial in pair]
    await_jobs([job for trial in trials for job in (trial.id, trial.dependent)], seconds=3000)
    listing = ask("scontrol", "-o", "show", "job").splitlines()
    for trial in trials:
        trial.settle(listing)
    return pairs


def compare(pair, consents, size):
    plain, own = pair
    assert {state for state, _ in plain.outcome()["job"]} == {own.case.state}, plain.outcome()
    assert own.outcome() == plain.outcome(), f"{own.said}\nsubmit: {own.outcome()}\nsbatch: {plain.outcome()}"
    assert own.lowered() == (own.case.lowers if consents else ""), own.said
    assert own.restarts == 0 or own.lowered()
    if own.restarts:
        assert re.search(r"this is the (second|third) attempt: the .* was not enough",
                         "".join(path.read_text() for path in own.folder.iterdir() if path.is_file()))
    if own.lowered() == "mem time" and size == "past":
        assert own.restarts > 0
