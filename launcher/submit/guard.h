/* The first process of a job that `headroom submit` sent. It is the script's parent: it passes on signals,
 * ends as the script does, and requeues a try that falls short. It measures nothing and holds little memory,
 * and the kernel is told to kill the script and the monitor before it. */
#pragma once

/* `argv` is the tries, the folder of Slurm's commands, the script and its arguments. Without them this only
 * shows that headroom runs here. */
_Noreturn void guard_run(char **argv);
