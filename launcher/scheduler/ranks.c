#include "scheduler/ranks.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/scheduler.h"
#include "text/hash.h"
#include <math.h>
#include <string.h>

/* MPI's variables come first: under Slurm its daemons are tasks themselves, and pass on their own. */
static const struct {
    const char *rank, *size, *local_size, *local_rank;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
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

static struct rank rank_of_srun(double rank, double count) {
    struct node_place place = node_place_in_step();
    double local = node_count_in("SLURM_STEP_TASKS_PER_NODE", place.index);
    return (struct rank){true,
                         (place.count ? notation_variable("SLURM_LOCALID") : rank) == 0,
                         local > 0 ? local : count,
                         count,
                         fmax((double)place.count, 1),
                         place};
}

/* MPI does not number its nodes, so they go by their places in the job. That serves only if they all see one
 * name for the launch, and it is on every node. */
static struct rank rank_of_mpi(double rank, double count, double local, double local_rank) {
    struct node_place place = node_place_in_job();
    const char *launch = environment_text("PMIX_NAMESPACE");
    bool is_on_all = notation_variable("OMPI_MCA_orte_num_nodes") == (double)place.count ||
                     local * (double)place.count == count;
    if (!*launch || local == count || place.count == 0 || !is_on_all)
        return (struct rank){true, rank == 0, local, count, ceil(count / local)};
    place.run ^= hash_text(launch) >> 16;
    return (struct rank){true, local_rank == 0, local, count, (double)place.count, place};
}

struct rank rank_detect(void) {
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        double rank = notation_variable(launchers[i].rank), count = notation_variable(launchers[i].size),
               local = notation_amount(scheduler_variable(launchers[i].local_size));
        if (!getenv(launchers[i].rank) || (rank == 0 && count == 0))
            continue;
        if ((rank == 0 && count == 1) || parent_has(launchers[i].rank) || scheduler_started_script(getpid()))
            break;
        return local > 0 ? rank_of_mpi(rank, count, local, notation_variable(launchers[i].local_rank))
                         : rank_of_srun(rank, count);
    }
    return (struct rank){0};
}
