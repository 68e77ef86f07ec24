/* The two monitors behind a scheduler's hooks. privileged/hook_protocol.h shows how they are connected. */
#pragma once

#include "job/monitor.h"
#include "job/sampler.h"
#include "privileged/hook_protocol.h"
#include "privileged/ledger.h"
#include "scheduler/inquiry.h"
#include <headroom/attributes.h>

/* job_plan.c */

/* What the monitors learn from the node's ledger: the owner's figures, and the job's top-ups and waits. */
struct booked_job {
    const struct ledger_job *ledger; /* NULL for a job that is in none; root's processes write it meanwhile */
    uint64_t granted_bytes;          /* the rest is what the monitor has taken note of */
    double held_sec;
    bool has_listing, is_extended;
};

/* NULL until the controller has told the node of the job. */
const struct ledger_job *booked_job_listing(const struct booked_job *booked);

/* Gives the job its booking as its request, and its owner's figures as attributes. */
void booked_job_describe(const struct booked_job *booked, struct hr_job *job);

/* Has the monitor go by the owner's limits, and notes what has happened since the last call. */
void booked_job_follow(struct booked_job *booked, struct monitor *monitor);

struct job_plan {
    struct hook_context context;
    const struct scheduler *scheduler;
    struct policy_file policy_file;
    struct policy policy;
    struct booked_job booked;
    char node[64], name[128];
    struct node_place place; /* of this node in the job; set before job_plan_attach */
    bool is_other_node;      /* than the job's first; set along with `place` */
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
};

/* Takes over from headroom-hook: reads the context from stdin, and the site's policy. */
int job_plan_read(struct job_plan *job, struct error *error);

/* Resolves the policy and starts measuring. Without a name, the allocation matches no [name] section. Returns
 * NULL if memory runs out. */
struct monitor *job_plan_attach(struct job_plan *job, const struct allocation *allocation, const char *folder,
                                bool uses_history);

/* rescue.c */

/* Set `policy`, and leave the rest 0. */
struct rescue {
    const struct policy *policy;
    struct {
        double first_limit; /* before any rescue, or since the scheduler lowered it */
        double due_sec;     /* the run time before which nothing is asked */
        bool was_refused;
    } of[HR_RESOURCE_COUNT];
};

/* The most that the policy adds to a limit; 0 for a resource that has no rescue. */
double rescue_grace(const struct policy *policy, enum hr_resource resource);

/* Returns whether there is a request to send. */
bool rescue_consider(struct rescue *rescue, const struct sampler *sampler, struct hook_message *request);

void rescue_take_reply(struct rescue *rescue, struct sampler *sampler, const struct hook_message *reply);

/* Notes a rescue that was granted, and has the sampler go by the new limit. `prefix` begins the line. */
void rescue_apply(struct sampler *sampler, const struct hook_message *reply, const char *prefix);

/* site_monitor.c */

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

/* user_monitor.c */

int user_monitor_run(struct job_plan *job, struct error *error);

/* For a hook that runs before a task: sends this process's folder and environment to the user monitor. */
int user_monitor_send_environment(int fd);
