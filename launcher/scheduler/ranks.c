#include "scheduler/ranks.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "scheduler/scheduler.h"
#include <string.h>

/* MPI's variables come first: under Slurm its daemons are tasks themselves, and pass on their own. */
static const struct {
    const char *rank, *size, *local_size;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
};

/* A rank's own children have its variables too. Each of those may be doing something else. */
static bool parent_has(const char *name) {
    char path[64];
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%d/environ", getppid());
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    AUTO_FREE char *entry = NULL;
    while (stream && getdelim(&entry, &size, '\0', stream) > 0)
        if (strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=')
            return true;
    return false;
}

struct rank rank_detect(void) {
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        double rank = notation_variable(launchers[i].rank),
               local = notation_variable(launchers[i].local_size);
        if (!getenv(launchers[i].rank) || (rank == 0 && notation_variable(launchers[i].size) == 0))
            continue;
        if ((rank == 0 && notation_variable(launchers[i].size) == 1) || parent_has(launchers[i].rank) ||
            scheduler_started_script(getpid()))
            break;
        local = local > 0 ? local : notation_variable("SLURM_STEP_TASKS_PER_NODE");
        return (struct rank){true, rank == 0, local > 0 ? local : notation_variable(launchers[i].size)};
    }
    return (struct rank){0};
}
