/* Watches a job for the site, under an account of its own that the job's owner cannot reach. It keeps the
 * site's record, from the kernel and the scheduler alone, and checks the owner's requests before root does.
 */
#pragma once

#include "scheduler/inquiry.h"
#include "slurm/hooks/job_plan.h"

/* Checkpoints are for `top --site`. Most jobs that end sooner than this are over before anybody looks. */
#define SITE_FIRST_CHECKPOINT_SEC 5.0

struct site_monitor {
    struct job_plan *job;
    struct monitor *monitor;
    struct inquiry inquiry;
    struct hook_message ending; /* its kind is 0 until the epilog */
    bool was_asked[HR_RESOURCE_COUNT], was_warned[HR_RESOURCE_COUNT];
    bool was_refused, has_shared; /* by the site's history; root has been asked to open it */
    double checkpoint_due_sec;    /* of the job's run time; 0 before the first */
    char name[128];               /* the job's, once it is known */
    struct request_text hooks[3]; /* Slurm's settings for them, when the job started */
    int writer_fd;                /* open for as long as a checkpoint is being written */
    double first_bytes;           /* the job's memory limit at its start */
    struct hr_attribute attributes[HR_ATTRIBUTE_COUNT];
};

/* Returns whether root did as asked. The epilog's word may arrive first, and goes to `ending`.
 */
bool site_call_root(struct site_monitor *site, struct hook_message *message);
void site_ask(struct site_monitor *site, unsigned topics, struct job_status *status);

/* site_record.c */
void site_record_begin(struct site_monitor *site);
void site_record_checkpoint(struct site_monitor *site, enum hr_status status);
double site_record_on_sample(struct monitor_client *client);
void site_record_complete(struct site_monitor *site, struct job_status *status);

/* A top-up is not recorded, and only marks its node. */
int site_record_publish(struct site_monitor *site, struct error *error);

int site_monitor_run(struct job_plan *job, struct error *error);
