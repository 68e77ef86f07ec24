"""Job scripts, read as each system's submit command reads them. The guest compares with sbatch and qsub themselves."""
import json
import re
import shlex

import pytest

from harness import GIB, MIB
from runs import plain

HOUR = 3600
SHAPE = "nodes", "tasks", "cpus_per_task", "cpus", "gpus", "requested_memory", "requested_walltime"


def write(headroom, text, name="job.sh"):
    (headroom.folder / name).write_text(f"#!/bin/sh\n{text}\n./fit\n" if name == "job.sh" else text)
    return name


def read(headroom, *args, **keywords):
    return json.loads(headroom("predict", "--json", "--", *args, **keywords).stdout)[0]["script"]


def shape(script):
    return tuple(script[key] for key in SHAPE)


@pytest.mark.parametrize("text, expected", [
    ("#SBATCH --nodes=4 --ntasks-per-node=8\n#SBATCH --mem=16G --time=2:00:00", (4, 32, 1, 32, None, 16 * GIB, 7200)),
    ("#SBATCH --gres=gpu:2 --cpus-per-gpu=6 --mem-per-gpu=20G -t 1-0", (1, 1, 12, 12, 2, 40 * GIB, 24 * HOUR)),
    ("#SBATCH -N2 -G a100:8 --mem-per-gpu=1G", (2, 2, 1, 2, 8, 4 * GIB, None)),
    ("#SBATCH --nodes=2,1,4 --time=UNLIMITED", (1, 1, 1, 1, None, None, None)),
    ("#SBATCH -N 2-8:2 -n 6 --tres-per-task=cpu=3,gres/gpu:a100=1 --mem-per-cpu=1G", (2, 6, 3, 18, 6, 9 * GIB, None)),
    ("#SBATCH -N 1 -O -n 8 -c 2", (1, 8, 2, 2, None, None, None)),
    ("#SBATCH --segment 2 --oom-kill-step --res=night -n 64", (None, 64, 1, 64, None, None, None)),
    ("#PBS -l walltime=2:00:00:00,nodes=1:ppn=4,mem=8gb", (1, 1, 4, 4, None, 8 * GIB, 48 * HOUR)),
    ("#PBS -l nodes=2:ppn=4:gpus=1:fast+n7:ppn=4,mem=9gb", (3, 12, 1, 12, 2, 3 * GIB, None)),
    ("#PBS -l select=3:ncpus=8:mpiprocs=2:ngpus=1:mem=6GB \\\n -l walltime=10:00", (3, 6, 4, 24, 3, 6 * GIB, 600)),
    ("#PBS -l select=4:ncpus=2:mem=1gb -lplace=pack", (1, 4, 2, 8, None, 4 * GIB, None)),
    ("#PBS -V -j oe -l procs=6,pvmem=64mw", (None, 6, 1, 6, None, 3 * GIB, None)),
    ('#BSUB -n 4\n#BSUB -W 2:00\n#BSUB -R "rusage[mem=2GB/task]"', (None, None, None, 4, None, 8 * GIB, 2 * HOUR)),
    ("#BSUB -n16 -R 'span[ptile=8] select[mem>1]' -gpu num=2:mode=shared\ntrue\n# BSUB -W 90 -M 3G",
     (2, 16, 1, 16, 4, 3 * GIB, 5400)),
    ("#BSUB -n 2,4 -R span[hosts=1]affinity[core(4)] -R rusage[mem=1GB/task,ngpus_physical=1]",
     (1, 2, 4, 8, 1, 2 * GIB, None)),
    ("#$ -pe smp 4 -binding env linear:4 -soft\n#$ -l h_rt=2:00:00,h_vmem=2G", (1, 1, 4, 4, None, 8 * GIB, 2 * HOUR)),
    ("#$ -cwd -l h_vmem=1g,mem_free=9G -l gpu=2\ntrue\n#$ -l h_rt=1::,s_rt=600", (1, 1, 1, 1, 2, 10**9, 600)),
])
def test_the_request_is_read(headroom, text, expected):
    script = read(headroom, write(headroom, text))
    assert shape(script) == expected and script["notes"] == []


@pytest.mark.parametrize("text, asks", [
    ("#SBATCH -N 1 --exclusive --mem=0 -t 60", "a whole node, all of the node's memory and 1 h"),
    ("#SBATCH -N4 -n32 --gpus-per-node=2 --mem=16G -t 0",
     "8 CPUs, 16.0 GiB and no time limit, with 2 GPUs, on each of 4 nodes (32 tasks of 1 CPU)"),
    ("#SBATCH --exclusive --mem-per-cpu=2G", "a whole node, 2.0 GiB for each CPU and the default time"),
])
def test_the_request_is_said(headroom, text, asks):
    assert headroom("predict", write(headroom, text)).stdout.startswith(f"job.sh asks for {asks}\n")


def test_a_whole_node_is_not_forecast_as_one_cpu(headroom):
    headroom.learn(plain(i, name="job.sh", cpus=64, runtime=1800, cpu_seconds=60 * 1800) for i in range(4))
    [answer] = json.loads(headroom("predict", "--json", write(headroom, "#SBATCH --exclusive -t 60"),
                                   env={"LOGNAME": "ann"}).stdout)
    assert answer["runtime_p50"] == pytest.approx(1800, rel=0.1) and "cpus" not in answer["request"]


@pytest.mark.parametrize("text, line, words", [
    ("#SBATCH --container-image x.sqsh\n#SBATCH -c 2", 2, '"--container-image" is not understood'),
    ("#SBATCH -c 2\n#SBATCH --gres=shard:4", 3, '"--gres shard:4" is not understood'),
    ("#SBATCH --cpus-per=2", 2, "write --cpus-per-task"),
    ("#SBATCH -c 2\n #SBATCH -c 4", 3, "indented"),
    ("#PBS -l ncpus=2,cput=1:00:00", 2, '"-l cput=1:00:00" is not understood'),
    ("#PBS -l select=1:ncpus=2:scratch=9gb", 2, '"-l scratch=9gb" is not understood'),
    ("#PBS -l ncpus=2 two cores", 2, '"two" is not understood'),
    ("#BSUB -n 2\n#BSUB -n 4", 3, "the first counts"),
    ('#BSUB -n 2 -R "1*{span[hosts=1]} + 4*{span[ptile=2]}"', 2, "is not understood"),
    ("#BSUB -n 2 -M 4000", 2, "taken to be in KB"),
    ("#$ -pe smp 2 -l ram=4G", 2, '"-l ram=4G" is not understood'),
    ("#$ -pe smp 2 -soft -l h_rt=60", 2, '"-l h_rt=60" is not understood'),
])
def test_what_is_not_understood_is_named(headroom, text, line, words):
    result = headroom("predict", write(headroom, text))
    assert result.stderr.startswith(f"headroom: job.sh:{line}: ") and words in result.stderr
    assert result.stderr.count("\n") == 1 and "asks for 2 CPUs" in result.stdout


@pytest.mark.parametrize("text, words", [
    ("#SBATCH --mem=1.5G", "whole amount"), ("#SBATCH --mem 4 G", "neither an option"),
    ("#SBATCH --gpu=1", "ambiguous"), ("#SBATCH --exclusive --mem=", "whole amount"),
    ("#SBATCH -J 'a", "quote"), ("#SBATCH -t", "lacks its value"), ("#BSUB -W 1:00:00", "hours and minutes"),
    ("#$ -l h_rt=10:00", "in seconds"), ("#$ -l h_vmem=4GB", "such as 4G"),
    ("#$ -pe smp $N", "count"), ("#$ -l h_vmem=lots", "memory"), ("#$ -@ job.sh", "neither an option"),
])
def test_what_the_scheduler_refuses_is_refused(headroom, text, words):
    assert re.match(rf"headroom: job.sh:\d: .*{words}", headroom("predict", write(headroom, text), status=1).stderr)


def test_variables_overrule_the_script_and_options_overrule_both(headroom):
    write(headroom, "#SBATCH -t 10 -p a -A x")
    env = {"SBATCH_TIMELIMIT": "20", "SBATCH_PARTITION": "b"}
    script = read(headroom, "sbatch", "-Hpc", "job.sh", "-t", "30", env=env)
    assert (script["requested_walltime"], script["queue"], script["account"]) == (1200, "c", "x")


@pytest.mark.parametrize("line, text, name, cpus", [
    ("sbatch -c2 --wrap 'xz a'", None, "wrap", 2),
    ("sbatch -c 2", "#!/bin/sh\n#SBATCH -J in\nxz a", "in", 2),
    ("sbatch -c2 : -c8 job.sh", None, "job.sh", 2),
    ("bsub -n 2", "#BSUB -n 4 -J 'in[1-9]'\nxz a", "in", 2),
    ("bsub -n 2 xz a", None, "xz", 2),
    ("qsub -l ncpus=2 -- xz a", None, "xz", 2),
    ("qsub -b y -pe smp 2 xz a", None, "xz", 2),
    ("qsub -C '#X' job.sh", None, "job.sh", 3),
    ("qsub", "#$ -pe smp 2\nxz a", "STDIN", 2),
])
def test_a_job_may_come_as_a_command_or_on_stdin(headroom, line, text, name, cpus):
    write(headroom, "#X -l ncpus=3", "job.sh")
    script = read(headroom, *shlex.split(line), input=text)
    assert (script["name"], script["cpus"]) == (name, cpus)


def test_lsf_s_units_and_reservations_are_the_site_s(headroom):
    (headroom.folder / "main/configdir").mkdir(parents=True)
    write(headroom, f'LSB_CONFDIR="{headroom.folder}"\nLSF_UNIT_FOR_LIMITS=GB\n', "lsf.conf")
    write(headroom, "#BSUB -n 4 -R rusage[mem=2]")
    for setting, expected in ("N", 2 * GIB), ("Y", 8 * GIB):
        write(headroom, f"Begin Parameters\nRESOURCE_RESERVE_PER_TASK = {setting}\n", "main/configdir/lsb.params")
        script = read(headroom, "job.sh", env={"LSF_ENVDIR": "."})
        assert (script["requested_memory"], script["notes"]) == (expected, [])
    assert "bsub < FILE" in read(headroom, "bsub", "job.sh", env={"LSF_ENVDIR": "."})["notes"][0]


def test_grid_engine_s_default_requests_come_first(headroom):
    write(headroom, "-l h_rt=60,h_vmem=1G # mine\n", ".sge_request")
    assert shape(read(headroom, write(headroom, "#$ -l h_rt=120")))[-2:] == (GIB, 120)
    assert shape(read(headroom, write(headroom, "#$ -clear -l h_rt=120")))[-2:] == (None, 120)


def test_a_submit_file_of_htcondor_is_read(headroom):
    write(headroom, "Executable = fit.py\nsize = 2\nrequest_cpus = $(cpus:4)\nRequestMemory = \\\n# GiB\n"
          ' $(size) * 1024\nrequest_gpus=$ENV(N)\n+MaxRuntime = 600\n+JobFlavour = "espresso"\nqueue 3\n', "job.sub")
    script = read(headroom, "job.sub", env={"N": "1"})
    assert shape(script) == (1, 1, 4, 4, 1, 2 * GIB, 600) and script["name"] == "fit.py"
    assert len(script["notes"]) == 1 and script["notes"][0].startswith('job.sub:9: "+JobFlavour = "espresso""')
    script = read(headroom, "condor_submit", "cpus=2", "job.sub", "-append", "request_memory=300MB", "-batch-name", "b")
    assert (script["cpus"], script["requested_memory"], script["name"]) == (2, 300 * MIB, "b")


def test_a_submit_file_is_judged_by_its_command(headroom):
    headroom.learn(plain(i, name="xz", peak_memory=4 * GIB) for i in range(4))
    write(headroom, 'executable = /usr/bin/xz\narguments = "-9 $(Process)"\nrequest_memory = 1GB\nqueue\n', "job.sub")
    output = headroom("predict", "job.sub", env={"LOGNAME": "ann"}).stdout
    assert "run out of memory" in output and "Request: request_memory=5GB" in output


@pytest.mark.parametrize("text, expected", [
    ("#SBATCH -G 2 --cpus-per-gpu=2 --mem=1G", "--mem=5G --time=T --cpus-per-gpu=2"),
    ("#PBS -l ncpus=4,vmem=1gb", "-l vmem=5gb -l walltime=T -l ncpus=4"),
    ("#PBS -l select=2:ncpus=2:mem=1gb,place=pack", "-l select=2:ncpus=2:mem=2304mb -l walltime=T"),
    ("#BSUB -n 4 -R rusage[mem=1GB/task]", '-R "rusage[mem=1280MB/task]" -W T -n 4'),
    ("#BSUB -n 4 -M 1GB", "-M 5GB -W T -n 4"),
    ("#$ -pe threads 4 -l mem_free=1G", "-l mem_free=1280M -l h_rt=T -pe threads 4"),
])
def test_advice_keeps_to_the_script_s_way_of_asking(headroom, text, expected):
    headroom.learn(plain(i, name="job.sh", peak_memory=4 * GIB, cpus=4) for i in range(5))
    [answer] = json.loads(headroom("predict", "--json", write(headroom, text), env={"LOGNAME": "ann"}).stdout)
    assert re.sub(r"\d+:[\d:]+", "T", answer["request"]) == expected


@pytest.mark.parametrize("text, expected", [
    ("#PBS -l nodes=2:ppn=2,mem=1gb", "-l nodes=2:ppn=2 -l mem=9gb -l walltime=T"),
    ("#BSUB -n 4 -R span[ptile=2] -M 1GB", "-M 5GB -W T -n 4"),
])
def test_a_figure_for_the_whole_job_covers_every_node(headroom, text, expected):
    headroom.learn(plain(i, name="job.sh", peak_memory=4 * GIB, cpus=4, nodes=2, tasks=4) for i in range(5))
    [answer] = json.loads(headroom("predict", "--json", write(headroom, text), env={"LOGNAME": "ann"}).stdout)
    assert re.sub(r"(?<![=\d])\d+:\d\d|(?<=walltime=).*", "T", answer["request"]) == expected


def test_a_commented_variable_makes_no_job_script(headroom):
    assert "asks for" not in headroom("predict", write(headroom, "#$HOME/bin/old -x")).stdout


def test_only_run_s_own_option_names_a_step(headroom):
    headroom.learn(plain(f"{name}{i}", name=name, runtime=runtime) for i in range(3)
                   for name, runtime in (("a", 100), ("b", 9000)))
    for line in "headroom run --name a tool --name b", "headroom run --name a -- tool <<E\nheadroom run --name b x\nE":
        [answer] = json.loads(headroom("predict", "--json", write(headroom, f"#SBATCH -t 9\n{line}"),
                                       env={"LOGNAME": "ann"}).stdout)
        assert answer["runtime_p50"] == pytest.approx(100, rel=0.1)
