/* The jobs that wait in Slurm's queue, from one call of squeue. */
#include "slurm/book/book.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "slurm/listing.h"
#include "slurm/slurm.h"
#include "slurm/tries.h"
#include <errno.h>
#include <math.h>
#include <string.h>

#define ANSWER_SEC 120.0

enum {
    NUMBER,
    ID,
    USER,
    UID,
    GID,
    NAME,
    PARTITIONS,
    ACCOUNT,
    QOS,
    FOLDER,
    EXCLUDED,
    ADMIN_COMMENT,
    COMMENT,
    CPUS,
    NODES,
    SUBMIT,
    MEMORY,
    RESOURCES,
    LIMIT,
    REASON,
    BATCH,
    GPU_MEMORY,
    HET_JOB,
    RESERVATION,
    LEAST_TIME,
    DEADLINE,
    FIELD_COUNT
};

/* squeue's names for those, in the same order. */
static const char *const fields[FIELD_COUNT + 1] = {
    "JobID",        "JobArrayID", "UserName",    "UserID",     "GroupID",       "Name",    "Partition",
    "Account",      "QOS",        "WorkDir",     "ExcNodes",   "admin_comment", "Comment", "NumCPUs",
    "NumNodes",     "SubmitTime", "MinMemory",   "tres-alloc", "TimeLimit",     "Reason",  "BatchFlag",
    "mem-per-tres", "HetJobID",   "Reservation", "MinTime",    "Deadline"};

static void find_obstacles(struct pending_job *job, char *const *row) {
    const char *both = *row[BATCH] == '0'                  ? "it is not a batch job"
                       : notation_amount(row[HET_JOB]) > 0 ? "it is part of a heterogeneous job"
                       : *row[RESERVATION]                 ? "it runs in a reservation"
                                                           : NULL;
    job->obstacles[HR_MEMORY] = both ? both : *row[GPU_MEMORY] ? "it asks for memory by the GPU" : NULL;
    job->obstacles[HR_TIME] = both                                   ? both
                              : listing_seconds(row[LEAST_TIME]) > 0 ? "it uses --time-min"
                              : notation_amount(row[DEADLINE]) > 0   ? "it uses --deadline"
                                                                     : NULL;
}

/* The whole job's memory is its figure times its nodes, unless that is by the CPU. */
static void read_request(struct pending_job *job, char *const *row) {
    const char *total = strstr(row[RESOURCES], "mem=");
    job->now[HR_MEMORY] = listing_bytes(row[MEMORY]);
    job->now[HR_TIME] = listing_seconds(row[LIMIT]);
    job->booking = booking_comment_parse(row[ADMIN_COMMENT], job->now[HR_MEMORY], job->now[HR_TIME]);
    for (enum hr_resource i = 0; i < COUNT_OF(job->owner); i++)
        job->owner[i] = fmax(job->now[i], job->booking.owner[i]);
    if (job->booking.booked[HR_MEMORY] > 0)
        return;
    job->booking.is_by_cpu =
        total && listing_bytes(total + strlen("mem=")) > job->now[HR_MEMORY] * job->nodes;
    job->may_be_by_cpu = job->cpus <= job->nodes;
}

/* scontrol takes an array's tasks without the limit on how many run at once, and with no stride. The
 * array's own number stands for all of its tasks, and Slurm then changes those that wait. */
static struct pending_job read_job(char *const *row) {
    char *throttle = strchr(row[ID], '%');
    if (throttle && throttle[1])
        memcpy(throttle, "]", sizeof "]");
    if (strchr(row[ID], ':'))
        *strchrnul(row[ID], '_') = '\0';
    struct pending_job job = {strtoul(row[NUMBER], NULL, 10),
                              row[ID],
                              row[USER],
                              text_make_printable(row[NAME]),
                              row[PARTITIONS],
                              row[ACCOUNT],
                              row[QOS],
                              row[FOLDER],
                              row[EXCLUDED],
                              row[ADMIN_COMMENT],
                              (uid_t)strtoul(row[UID], NULL, 10),
                              (gid_t)strtoul(row[GID], NULL, 10),
                              fmax(notation_amount(row[CPUS]), 1),
                              fmax(notation_amount(row[NODES]), 1),
                              notation_amount(row[SUBMIT]),
                              .is_unexamined = strcmp(row[REASON], "None") == 0,
                              .is_declined = strcasestr(row[COMMENT], OPT_OUT_COMMENT)};
    read_request(&job, row);
    find_obstacles(&job, row);
    return job;
}

int pending_queue_read(struct pending_queue *queue, struct error *error) {
    struct listing listing;
    if (!listing_init(&listing, fields))
        return error_errno(error, -errno, "cannot list the queue");
    int result = slurm_ask(SLURM_PENDING, "", listing.option, ANSWER_SEC, &queue->text, error);
    listing.rest = queue->text;
    for (char *row[FIELD_COUNT]; result == 0 && listing_next(&listing, row);) {
        /* A warning of squeue's comes on a line of its own before the first job. */
        row[NUMBER] = strrchr(row[NUMBER], '\n') ? strrchr(row[NUMBER], '\n') + 1 : row[NUMBER];
        if (!ARRAY_GROW(queue->jobs, queue->count))
            return error_errno(error, -ENOMEM, "cannot list the queue");
        queue->jobs[queue->count++] = read_job(row);
    }
    return result;
}

void pending_queue_release(struct pending_queue *queue) {
    free(queue->jobs);
    free(queue->text);
}

bool pending_job_wants_booking(const struct pending_job *job) {
    return job->mode == RESIZE_APPLY && job->forecast.amounts[HR_MEMORY] + job->forecast.amounts[HR_TIME] > 0;
}

double pending_job_shares(const struct pending_job *job) {
    return job->booking.is_by_cpu ? fmax(job->cpus / job->nodes, 1) : 1;
}
