#include "scheduler/ranks.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/scheduler.h"
#include "text/hash.h"
#include <math.h>
#include <string.h>

#define MAX_NODES 200000
#define MAX_RANGES_IN_NAME 8

struct list_walk {
    const char *wanted;
    char name[256];
    size_t index, count, steps;
};

/* Visits each name that the pattern stands for. The first `length` bytes of the name are written. */
static void expand(struct list_walk *walk, const char *pattern, size_t length, int depth) {
    int plain = (int)strcspn(pattern, "[,");
    const char *close = pattern[plain] == '[' ? strchr(pattern, ']') : NULL;
    if (length + (size_t)plain + 32 > sizeof walk->name)
        return;
    length += (size_t)sprintf(walk->name + length, "%.*s", plain, pattern);
    if (!close || depth == MAX_RANGES_IN_NAME) {
        walk->index = strcmp(walk->name, walk->wanted) == 0 ? walk->count : walk->index;
        walk->count++;
        return;
    }
    for (char *at = (char *)pattern + plain; *at == '[' || *at == ',';) {
        int width = (int)strspn(at + 1, "0123456789");
        unsigned long low = strtoul(at + 1, &at, 10), high = *at == '-' ? strtoul(at + 1, &at, 10) : low;
        for (unsigned long n = low; n <= high && width < 20 && walk->steps++ < MAX_NODES; n++)
            expand(walk, close + 1, length + (size_t)sprintf(walk->name + length, "%0*lu", width, n),
                   depth + 1);
    }
}

struct node_place node_place_in_list(const char *list, const char *name) {
    struct list_walk walk = {name, .index = SIZE_MAX};
    for (const char *at = list; *at; at += *at == ',') {
        expand(&walk, at, 0, 0);
        while (*(at += strcspn(at, "[,")) == '[')
            at = strchrnul(at, ']');
    }
    return walk.index < walk.count && walk.count > 1 && walk.steps < MAX_NODES
               ? (struct node_place){walk.index, walk.count}
               : (struct node_place){0};
}

const char *node_name(void) {
    return environment_text("SLURMD_NODENAME");
}

static const char *job_list(void) {
    return environment_or("SLURM_JOB_NODELIST", environment_text("SLURM_NODELIST"));
}

/* Job numbers come round again, so this takes in all else that the nodes are told alike. */
static uint64_t hash_run(const char *launch, const char *detail) {
    const char *texts[] = {
        environment_text("SLURM_CLUSTER_NAME"),
        environment_text("SLURM_JOB_ID"),
        environment_or("SLURM_RESTART_COUNT", environment_or("SLURM_JOB_RESTART_COUNT", "0")),
        job_list(),
        launch,
        detail};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = (hash ^ hash_text(texts[i])) * HASH_PRIME;
    return hash >> 16;
}

/* SLURM_NODEID will not do, since it counts among the nodes of a step. */
struct node_place node_place_in_job(void) {
    struct node_place place = node_place_in_list(job_list(), node_name());
    place.run = hash_run("", "");
    return place;
}

/* The same among the nodes of a step. */
static struct node_place node_place_in_step(void) {
    double index = notation_variable("SLURM_NODEID"),
           count = notation_amount(environment_or("SLURM_STEP_NUM_NODES", environment_text("SLURM_NNODES")));
    if (count < 2 || count > MAX_NODES || index >= count)
        return (struct node_place){0};
    return (struct node_place){
        (size_t)index, (size_t)count,
        hash_run(environment_or("SLURM_STEP_ID", "step"), environment_text("SLURM_SRUN_COMM_PORT"))};
}

double node_count_in(const char *name, size_t index) {
    const char *at = environment_text(name);
    for (double passed = 0; strchr(at, ','); at = strchr(at, ',') + 1) {
        const char *times = at + strspn(at, "0123456789");
        if ((passed += strncmp(times, "(x", 2) == 0 ? notation_amount(times + 2) : 1) > (double)index)
            break;
    }
    return notation_amount(at);
}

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
