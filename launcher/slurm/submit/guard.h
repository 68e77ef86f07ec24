/* The first process of a job that `headroom submit` watches. It is the script's parent: it passes on signals,
 * ends as the script does, and requeues an attempt that falls short. It measures nothing and holds little
 * memory, so it still works when the monitor has gone. */
#pragma once

/* `argv` has the words after GUARD_STAGE. Without any, this only shows that headroom runs here. */
_Noreturn void guard_run(char **argv);
