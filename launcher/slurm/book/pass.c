/* One pass of `headroom book` over the queue. */
#include "slurm/book/book.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "policy/policy.h"
#include "scheduler/inquiry.h"
#include "slurm/tries.h"
#include "text/hash.h"
#include "text/names.h"
#include "text/options.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* Calls on the controller, beyond the listings: in one pass, and in one second. */
#define MOST_CALLS 400
#define CALLS_PER_SEC 20.0

/* How long the nodes and partitions are taken to stay as they are, with jobs to book and without. */
#define CLUSTER_SEC 30.0
#define IDLE_CLUSTER_SEC 120.0

#define CHECK_GAP_SEC 120.0
#define ANSWER_SEC 60.0

/* The scheduler has looked at a new job by then, and slurmdbd has heard of it. */
#define NEW_JOB_SEC 10.0

#define REFUSAL_SEC 60.0

/* What need not be asked or said again about a job. */
struct job_memory {
    unsigned long number;
    struct script_facts *script; /* NULL until it has been checked */
    uint64_t told;               /* a hash of the latest line about it */
    double retry_at;             /* after Slurm has refused a change */
    bool is_pending;
};

struct pass {
    struct booker *booker;
    struct pending_queue queue;
    const char *folder;
    size_t calls;
    double start_sec;
};

static int by_number(const void *left, const void *right) {
    return ORDER(((const struct job_memory *)left)->number, ((const struct job_memory *)right)->number);
}

static struct job_memory *memory_of(const struct booker *booker, unsigned long number) {
    return booker->jobs ? bsearch(&(struct job_memory){number}, booker->jobs, booker->job_count,
                                  sizeof *booker->jobs, by_number)
                        : NULL;
}

static void forget_jobs(struct booker *booker) {
    for (size_t i = 0; i < booker->job_count; i++)
        if (!booker->jobs[i].is_pending)
            free(booker->jobs[i].script);
    free(booker->jobs);
}

static int remember_queue(struct booker *booker, const struct pending_queue *queue, struct error *error) {
    struct job_memory *jobs = calloc(queue->count + 1, sizeof *jobs);
    if (!jobs)
        return error_errno(error, -ENOMEM, "cannot go through the queue");
    for (size_t i = 0; i < queue->count; i++) {
        struct job_memory *old = memory_of(booker, queue->jobs[i].number);
        jobs[i] = old && !old->is_pending ? *old : (struct job_memory){queue->jobs[i].number};
        if (old)
            old->is_pending = true;
    }
    qsort(jobs, queue->count, sizeof *jobs, by_number);
    forget_jobs(booker);
    booker->jobs = jobs;
    booker->job_count = queue->count;
    return 0;
}

/* A job that may start in several partitions is booked only as far as each of them allows. */
static void find_mode(struct pending_job *job, const struct policy_file *config) {
    char name[128], partition[64];
    struct policy policy;
    job->mode =
        job->is_declined || strcmp(job->partitions, TOP_UP_PARTITION) == 0 ? RESIZE_OFF : RESIZE_APPLY;
    for (const char *at = job->partitions; *at; at = strchrnul(at, ','), at += *at == ',') {
        TEXT_SET(partition, "%.*s", (int)strcspn(at, ","), at);
        policy_resolve(config,
                       &(struct policy_subject){
                           false, job->user, partition, task_name(job->name, NULL, name, sizeof name),
                           *job->account ? job->account : NULL, *job->qos ? job->qos : NULL},
                       &policy);
        job->mode = (enum resize_mode)fmax(job->mode, policy.of[POLICY_RESIZE].number);
        job->most_factor = policy.of[POLICY_RESIZE_FACTOR].number;
    }
}

/* Returns false once the pass has used up its calls. */
static bool take_call(struct pass *pass) {
    if (pass->calls >= MOST_CALLS)
        return false;
    clock_sleep(fmax(pass->start_sec + (double)pass->calls++ / CALLS_PER_SEC - clock_monotonic_sec(), 0));
    return true;
}

static struct request_text options_of(const struct booking_comment *booking, const double amounts[2]) {
    struct tries tries = {booking->is_by_cpu ? MEMORY_PER_CPU : MEMORY_PER_NODE};
    struct request_text line = {""};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (amounts[i] > 0)
            TEXT_ADD(line.text, " %s", tries_option(&tries, i, amounts[i]).text);
    return line;
}

/* Advice is for a request with nothing to extend it, so its time keeps the lead. */
static struct booking_text comment_for(const struct pending_job *job, const struct booking_comment *booking) {
    struct booking_text comment = {""};
    if (job->mode == RESIZE_APPLY)
        return booking_comment_format(booking);
    if (job->mode == RESIZE_ADVISE && *options_of(booking, booking->booked).text)
        TEXT_SET(comment.text, BOOKING_MARK "by similar runs,%.100s would do",
                 options_of(booking, booking->booked).text);
    return comment;
}

/* The job may have started since it was listed, and Slurm would then still lower its time limit. But it
 * refuses the whole change if that also touches the excluded nodes, so those are written again with or
 * without a comma. */
static int update(const struct pending_job *job, const struct booking_comment *booking, const char *comment,
                  struct error *error) {
    CLEANUP(argv_release) struct argv argv = {0};
    AUTO_FREE char *answer = NULL;
    struct tries tries = {booking->is_by_cpu ? MEMORY_PER_CPU : MEMORY_PER_NODE};
    const char *ours = strstr(job->admin_comment, BOOKING_MARK);
    int kept = ours ? (int)(ours - job->admin_comment) : (int)strlen(job->admin_comment);
    int excluded = (int)strlen(job->excluded_nodes);
    bool has_comma = excluded > 0 && job->excluded_nodes[excluded - 1] == ',';
    kept -= kept > 0 && job->admin_comment[kept - 1] == ' ';
    argv_add_all(&argv, (const char *[]){"scontrol", "update", NULL});
    argv_add(&argv, "JobId=%s", job->id);
    argv_add(&argv, "ExcNodeList=%.*s%s", excluded - has_comma, job->excluded_nodes,
             excluded > 0 && !has_comma ? "," : "");
    argv_add(&argv, "AdminComment=%.*s%s%s", kept, job->admin_comment, kept > 0 && *comment ? " " : "",
             comment);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        double amount =
            job->mode == RESIZE_APPLY && booking->booked[i] > 0 ? booking->booked[i] : job->owner[i];
        if (amount != job->now[i])
            argv_add(&argv, "%s", tries_setting(&tries, i, amount).text);
    }
    return argv.out_of_memory ? error_errno(error, -ENOMEM, "cannot run scontrol")
                              : inquiry_run_within(&scheduler_slurm, argv.words, ANSWER_SEC, &answer, error);
}

static void tell(const struct pending_job *job, struct job_memory *memory, const char *text) {
    if (*text && memory->told != hash_text(text))
        printf("job %.40s of %s (%.60s): %s\n", job->id, job->user, job->name, text);
    memory->told = *text ? hash_text(text) : 0;
}

static struct error describe(const struct pending_job *job, const struct booking_decision *decision,
                             bool is_changed) {
    const struct booking_comment *booking = &decision->booking;
    const struct obstacles *obstacles = &decision->obstacles;
    struct error line = {""};
    if (*options_of(booking, booking->booked).text)
        TEXT_SET(line.text, "%s%.100s in place of%.100s", job->mode == RESIZE_APPLY ? "booked" : "would book",
                 options_of(booking, booking->booked).text, options_of(booking, booking->owner).text);
    else if (is_changed && *options_of(&job->booking, job->booking.owner).text)
        TEXT_SET(line.text, "gave back%.100s", options_of(&job->booking, job->booking.owner).text);
    bool is_same = strcmp(obstacles->of[HR_MEMORY], obstacles->of[HR_TIME]) == 0;
    for (enum hr_resource i = 0; i < (is_same ? 1 : TRIED_RESOURCES); i++)
        if (*obstacles->of[i])
            TEXT_ADD(line.text, "%s%s not booked: %s", *line.text ? "; " : "",
                     is_same          ? "it is"
                     : i == HR_MEMORY ? "memory is"
                                      : "time is",
                     obstacles->of[i]);
    return line;
}

static bool is_booked(const struct booking_comment *booking) {
    return booking->booked[HR_MEMORY] + booking->booked[HR_TIME] > 0;
}

static bool is_new(const struct pending_job *job) {
    return clock_epoch_sec() < job->submit_epoch_sec + NEW_JOB_SEC;
}

/* A script is fetched only for a job that would otherwise be booked. Returns false if that has to wait. */
static bool decide(struct pass *pass, struct pending_job *job, struct job_memory *memory,
                   struct booking_decision *decision) {
    struct slurm_cluster *cluster = &pass->booker->cluster;
    struct script_facts facts;
    if (!memory->script || job->mode != RESIZE_APPLY)
        booking_decide(decision, job, cluster, NULL);
    if (job->mode != RESIZE_APPLY || (!memory->script && !is_booked(&decision->booking)))
        return true;
    if (memory->script)
        facts = *memory->script;
    else if (!take_call(pass) || script_facts_find(&facts, job, cluster->has_accounting,
                                                   decision->has_threads, &(struct error){""}) < 0)
        return false;
    bool is_final = facts.knows_command_line || !cluster->has_accounting || !is_new(job);
    if (!memory->script && is_final && (memory->script = malloc(sizeof facts)))
        *memory->script = facts;
    job->booking.is_by_cpu |= job->may_be_by_cpu && facts.is_by_cpu;
    booking_decide(decision, job, cluster, &facts);
    return true;
}

/* Advice is given once, and does not follow the forecast. */
static bool needs_update(const struct pending_job *job, const char *comment) {
    const char *old = strstr(job->admin_comment, BOOKING_MARK);
    if (job->mode == RESIZE_ADVISE && old && *comment && !is_booked(&job->booking))
        return false;
    return strcmp(old ? old : "", comment) != 0 ||
           (*comment && job->mode == RESIZE_APPLY && !is_booked(&job->booking));
}

static void book(struct pass *pass, struct pending_job *job) {
    struct job_memory *memory = memory_of(pass->booker, job->number);
    struct booking_decision decision;
    struct error error;
    bool could_start = job->is_unexamined && is_new(job) && pending_job_wants_booking(job) &&
                       !is_booked(&job->booking) && booking_could_start(job, &pass->booker->cluster);
    if (could_start || clock_monotonic_sec() < memory->retry_at || !decide(pass, job, memory, &decision))
        return;
    struct booking_text comment = comment_for(job, &decision.booking);
    bool is_changed = needs_update(job, comment.text);
    if (is_changed && !take_call(pass))
        return;
    if (!is_changed || update(job, &decision.booking, comment.text, &error) == 0) {
        if (is_changed || job->mode == RESIZE_APPLY || !memory->told)
            tell(job, memory, describe(job, &decision, is_changed).text);
    } else if (!strstr(error.text, "no longer pending") && !strstr(error.text, "already finished")) {
        memory->retry_at = clock_monotonic_sec() + REFUSAL_SEC;
        tell(job, memory, text_make_printable(error.text));
    }
}

static int read_queue(struct pass *pass, const struct policy_file *config, struct error *error) {
    struct pending_queue *queue = &pass->queue;
    double start_sec = clock_monotonic_sec();
    bool is_any_on = false;
    int result = pending_queue_read(queue, error);
    pass->booker->listing_sec = clock_monotonic_sec() - start_sec;
    if (result < 0 || (result = remember_queue(pass->booker, queue, error)) < 0)
        return result;
    for (size_t i = 0; i < queue->count; i++) {
        find_mode(&queue->jobs[i], config);
        is_any_on |= queue->jobs[i].mode != RESIZE_OFF;
    }
    if (is_any_on && !pass->folder)
        return error_set(error, -EINVAL, "the policy's resize needs a site_history to forecast from");
    return is_any_on ? forecasts_of_queue(queue, pass->folder, error) : 0;
}

static bool applies_anywhere(const struct policy_file *config) {
    for (size_t i = 0; i < config->count; i++)
        if (config->rules[i].key == POLICY_RESIZE && config->rules[i].number == RESIZE_APPLY)
            return true;
    return false;
}

/* The cluster is also read now and then with nothing to book, to find a node whose processes were all killed.
 */
static int read_cluster(struct pass *pass, struct error *error) {
    struct booker *booker = pass->booker;
    double gap_sec = IDLE_CLUSTER_SEC;
    for (size_t i = 0; i < pass->queue.count; i++)
        gap_sec = pending_job_wants_booking(&pass->queue.jobs[i]) ? CLUSTER_SEC : gap_sec;
    bool is_fresh = booker->cluster.read_at > 0 && clock_monotonic_sec() < booker->cluster.read_at + gap_sec;
    int result = is_fresh ? 0 : slurm_cluster_read(&booker->cluster, error);
    if (result < 0 || (is_fresh && gap_sec == IDLE_CLUSTER_SEC))
        return result;
    slurm_cluster_read_marks(&booker->cluster, pass->folder);
    if (clock_monotonic_sec() < booker->check_at || node_checks_send(&booker->cluster, &pass->queue) == 0)
        return 0;
    booker->check_at = clock_monotonic_sec() + CHECK_GAP_SEC;
    if (booker->is_only_pass)
        node_checks_await(&booker->cluster, pass->folder);
    return 0;
}

int booker_pass(struct booker *booker, const struct policy_file *config, struct error *error) {
    struct policy policy;
    policy_resolve(config, &(struct policy_subject){0}, &policy);
    struct pass pass = {booker, .folder = policy_site_history(&policy)};
    int result = read_queue(&pass, config, error);
    if (result == 0 && applies_anywhere(config))
        result = read_cluster(&pass, error);
    pass.start_sec = clock_monotonic_sec();
    for (size_t i = 0; result == 0 && i < pass.queue.count && pass.calls < MOST_CALLS; i++)
        book(&pass, &pass.queue.jobs[i]);
    pending_queue_release(&pass.queue);
    fflush(stdout);
    return result;
}

void booker_release(struct booker *booker) {
    forget_jobs(booker);
    slurm_cluster_release(&booker->cluster);
}
