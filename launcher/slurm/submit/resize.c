/* The request with which a job goes to Slurm: history's decision, within what the job and the site allow. */
#include "slurm/submit/submit.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "slurm/obstacles.h"
#include "slurm/slurm.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* Set to "off", this leaves requests alone as OPT_OUT_COMMENT does. */
#define OPT_OUT_VARIABLE "HEADROOM_RESIZE"

/* What a job has to set its new request in, between Slurm's SIGTERM and its SIGKILL. */
#define LEAST_KILL_WAIT_SEC 10

#define DEFAULT_LINE_BYTES MIB

/* Slurm's own plugins that change nothing in a job. */
#define SAFE_SUBMIT_PLUGINS "*logging *require_timelimit *throttle"
#define SAFE_FILTERS "*syslog"

static bool has_other_plugin(const char *settings, const char *key, const char *safe) {
    struct request_text plugins = slurm_setting(settings, key);
    for (char *rest = plugins.text, *plugin; (plugin = strsep(&rest, ","));)
        if (*plugin && !notation_is_listed(safe, plugin))
            return true;
    return false;
}

static bool file_has(const char *path, const char *word) {
    AUTO_FREE char *text = notation_read_file(path, &(struct stat){0});
    return text && strstr(text, word);
}

static void find_site_obstacles(struct slurm_site *site, const char *settings) {
    struct request_text kill_wait = slurm_setting(settings, "KillWait");
    if (slurm_setting_has(settings, "ProctrackType", "pgid"))
        site->against_watching = "the site tracks jobs by their process group";
    if (file_has(slurm_setting(settings, "TaskProlog").text, "BASH_ENV"))
        site->against_watching = "the site's TaskProlog sets BASH_ENV";
    if (site->has_submit_plugin)
        obstacles_add(&site->obstacles, AGAINST_BOTH,
                      "the site's job_submit plugin might route the job by its request, or forbid a retry");
    if (site->has_other_filter)
        obstacles_add(&site->obstacles, AGAINST_BOTH,
                      "the site's cli_filter might change the job by its request");
    if (slurm_setting_has(settings, "TaskPluginParam", "OOMKillStep") || getenv("SLURM_OOM_KILL_STEP"))
        obstacles_add(&site->obstacles, AGAINST_MEMORY,
                      "under OOMKillStep nothing would be left to requeue the job");
    if (*kill_wait.text && notation_amount(kill_wait.text) < LEAST_KILL_WAIT_SEC)
        obstacles_add(&site->obstacles, AGAINST_BOTH,
                      "the site's KillWait leaves no time to requeue the job");
    if (slurm_setting_has(settings, "JobAcctGatherParams", "OverMemoryKill"))
        obstacles_add(&site->obstacles, AGAINST_MEMORY,
                      "a kill by the site's OverMemoryKill cannot be told from a cancellation");
    if (slurm_setting_amount(settings, "VSizeFactor") > 0)
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the site's VSizeFactor limits address space by it");
}

int slurm_site_read_settings(struct slurm_site *site, struct error *error) {
    AUTO_FREE char *settings = NULL;
    int result = slurm_settings_load(&settings, error);
    if (result < 0)
        return result;
    const char *line_size = strcasestr(settings, "max_submit_line_size=");
    *site = (struct slurm_site){
        .has_other_filter = has_other_plugin(settings, "CliFilterPlugins", SAFE_FILTERS),
        .enforces_limits = *slurm_setting(settings, "AccountingStorageEnforce").text,
        .has_submit_plugin = has_other_plugin(settings, "JobSubmitPlugins", SAFE_SUBMIT_PLUGINS),
        .most_line_bytes = line_size ? notation_amount(strchr(line_size, '=') + 1) : DEFAULT_LINE_BYTES,
        .most_bytes = MIB * slurm_setting_amount(settings, "MaxMemPerNode"),
        .most_cpu_bytes = MIB * slurm_setting_amount(settings, "MaxMemPerCPU")};
    find_site_obstacles(site, settings);
    return 0;
}

/* Some node has at least the partition's mean, so a request within that can start. */
static void take_partition(struct slurm_site *site, const struct slurm_partition *partition) {
    site->most_sec = partition->most_sec;
    notation_lower(&site->most_bytes, partition->mean_bytes);
    notation_lower(&site->most_bytes, partition->most_bytes);
    notation_lower(&site->most_cpu_bytes, partition->most_cpu_bytes);
    if (partition->is_exclusive)
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the partition gives each job whole nodes");
}

/* A request below a QOS's MinTRES is accepted, and then waits for ever. A job that names no QOS may get any.
 */
static void take_qos(struct slurm_site *site, struct slurm_limit limit, const char *own,
                     const char *of_partition) {
    const char *name = limit.qos.text;
    bool applies = *name && (strcasecmp(name, own) == 0 || strcasecmp(name, of_partition) == 0);
    if (applies) {
        notation_lower(&site->most_sec, limit.most_sec);
        notation_lower(&site->most_bytes, limit.most_bytes);
    }
    if (!applies && *own)
        return;
    site->least_bytes = fmax(site->least_bytes, limit.least_bytes);
    if (limit.has_least_billing)
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the QOS %s has a least billing", name);
}

static int ask_qos(struct slurm_site *site, const char *own, const char *of_partition, struct error *error) {
    AUTO_FREE char *answer = NULL;
    int result = slurm_ask(SLURM_LIMITS, "", "qos", INFINITY, &answer, error);
    if (result == 0 && !strstr(answer, "MinTRESPJ="))
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the site does not show the limits of its QOS");
    for (const char *line = answer; result == 0 && line; line = slurm_next_line(line))
        take_qos(site, slurm_limit_parse(line), own, of_partition);
    return result;
}

/* Once the settings have been read. It costs one RPC, and another where the site enforces the limits of a
 * QOS. */
static int slurm_site_ask_limits(struct slurm_site *site, const struct directives *job, struct error *error) {
    AUTO_FREE char *answer = NULL;
    struct slurm_partition partition;
    int result = site->knows_limits ? 0 : slurm_ask(SLURM_PARTITIONS, "", "", INFINITY, &answer, error);
    if (result < 0 || site->knows_limits)
        return result;
    if (!slurm_partition_find(answer, job->queue, &partition))
        return error_set(error, -ENOENT, "Slurm does not list the job's partition");
    take_partition(site, &partition);
    result = site->enforces_limits ? ask_qos(site, job->qos, partition.qos, error) : 0;
    site->knows_limits = result == 0;
    return result;
}

bool resize_is_declined(const struct submission *submission) {
    const char *comment = submission_option(submission, "comment");
    return (comment && strcasestr(comment, OPT_OUT_COMMENT)) ||
           strcasecmp(environment_text(OPT_OUT_VARIABLE), "off") == 0;
}

static double memory_shares(const struct resize *resize) {
    double cpus = directives_request(&resize->submission->directives).cpus;
    return resize->tries.basis == MEMORY_PER_CPU ? fmax(cpus, 1) : 1;
}

/* Each task of a step gets only its own CPUs' share of such memory, whatever the rest of the job uses. */
static void check_script(struct resize *resize, const struct sizing *sizing) {
    struct obstacles *obstacles = &resize->obstacles;
    struct script_check check = {0};
    if (resize->submission->text)
        script_check_run(&check, resize->submission->text,
                         resize->arguments ? resize->arguments : (char *[]){NULL});
    else
        obstacles_add(obstacles, AGAINST_BOTH, "the script cannot be seen");
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        obstacles_add(obstacles, 1U << i, "%s",
                      *check.obstacles.of[i] ? check.obstacles.of[i] : check.against_retry.of[i]);
    if (check.has_steps && memory_shares(resize) > 1)
        obstacles_add(obstacles, AGAINST_MEMORY, "each step gets only a share of --mem-per-cpu");
    if (sizing->reads_limit)
        obstacles_add(obstacles, AGAINST_MEMORY, "an earlier run of this script went by its memory limit");
    if (*check.unread.text && !sizing->was_watched)
        obstacles_add(obstacles, AGAINST_MEMORY,
                      "headroom cannot read %s, and has not yet seen this script run", check.unread.text);
    if (*check.unread.text)
        obstacles_add(obstacles, AGAINST_TIME, "headroom cannot read %s, which might ask for the time left",
                      check.unread.text);
}

/* All that can be told without the controller, but for the owner's consent. */
static void check_job(struct resize *resize, const struct sizing *sizing) {
    const struct submission *submission = resize->submission;
    const struct job_shape *shape = &submission->directives.shape;
    const char *nodes = submission_option(submission, "nodes");
    struct obstacles *obstacles = &resize->obstacles;
    bool is_on_one_node = nodes ? strcmp(nodes, "1") == 0 || strcmp(nodes, "1-1") == 0 : shape->tasks <= 1;
    obstacles_add(obstacles, AGAINST_BOTH, "%s", resize->unwatched.text);
    obstacles_in_options(obstacles, submission);
    if (resize->tries.basis == MEMORY_PER_CPU && shape->nodes == 0 && shape->tasks > 1)
        obstacles_add(obstacles, AGAINST_MEMORY, "the job's number of nodes is not known");
    if (shape->nodes > 1 || !is_on_one_node)
        obstacles_add(obstacles, AGAINST_MEMORY, "only a job with --nodes=1 is sure to be watched whole");
    check_script(resize, sizing);
}

static void check_settings(struct resize *resize) {
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        obstacles_add(&resize->obstacles, 1U << i, "%s", resize->site.obstacles.of[i]);
}

/* A retry must be able to get the owner's request. */
static void check_limits(struct resize *resize, const struct hr_job *job) {
    const struct slurm_site *site = &resize->site;
    struct obstacles *obstacles = &resize->obstacles;
    double bytes = (double)job->requested_bytes,
           cpus = directives_request(&resize->submission->directives).cpus;
    check_settings(resize);
    if ((site->most_sec > 0 && job->requested_sec > site->most_sec) ||
        (site->most_bytes > 0 && bytes > site->most_bytes))
        obstacles_add(obstacles, AGAINST_BOTH, "the partition or the QOS may not allow what you asked for");
    if (site->most_cpu_bytes > 0 && bytes > site->most_cpu_bytes * cpus)
        obstacles_add(obstacles, AGAINST_MEMORY, "the site's MaxMemPerCPU would take CPUs away with it");
}

bool resize_is_lowered(const struct resize *resize, enum hr_resource resource) {
    return resize->tries.of[resource].count > 1;
}

static void take_lower(struct resize *resize, enum hr_resource resource, const struct hr_tries *decided,
                       double owner) {
    double shares = resource == HR_MEMORY ? memory_shares(resize) : 1,
           step = resource == HR_MEMORY ? MIB : 60;
    double least = resource == HR_MEMORY ? resize->site.least_bytes : 0;
    double *amounts = resize->tries.of[resource].amounts;
    size_t count = 0;
    for (size_t i = 0; i < decided->count; i++) {
        amounts[count] = step * ceil(fmax(decided->amounts[i], least) / shares / step);
        count += amounts[count] < owner / shares && (count == 0 || amounts[count] > amounts[count - 1]);
    }
    amounts[count] = owner / shares;
    resize->tries.of[resource].count = count ? count + 1 : 0;
}

/* Returns why history's proposal is not taken, or NULL. */
static const char *take_tries(struct resize *resize, enum hr_resource resource,
                              const struct hr_tries *decided, double owner) {
    if (decided->reason == HR_TRIES_LOWERED) {
        if (*resize->obstacles.of[resource])
            return resize->obstacles.of[resource];
        take_lower(resize, resource, decided, owner);
        return resize_is_lowered(resize, resource) ? NULL : "there is little to gain";
    }
    if (decided->reason != HR_TRIES_RAISED)
        return NULL;
    resize->tries.of[resource].amounts[0] =
        decided->amounts[0] / (resource == HR_MEMORY ? memory_shares(resize) : 1);
    resize->tries.of[resource].count = 1;
    return NULL;
}

static void take_decision(struct resize *resize, enum hr_resource resource, const struct sizing *sizing,
                          double owner) {
    const struct hr_tries *decided = &sizing->tries[resource];
    const char *obstacle = take_tries(resize, resource, decided, owner);
    const char *noun = hr_resource_describe(resource)->noun,
               *evidence = strchr(sizing->reasons[resource], ':');
    double shares = resource == HR_MEMORY ? memory_shares(resize) : 1;
    resize->is_changed[resource] = resize->tries.of[resource].count > 0;
    if (obstacle)
        TEXT_SET(resize->reasons[resource], "%s left at %s: %s", noun, amount_format(resource, owner).text,
                 obstacle);
    else if (resize->is_changed[resource])
        TEXT_SET(resize->reasons[resource], "%s %s from %s to %s%s", noun,
                 decided->reason == HR_TRIES_RAISED ? "raised" : "lowered",
                 amount_format(resource, owner).text,
                 amount_format(resource, resize->tries.of[resource].amounts[0] * shares).text,
                 evidence ? evidence : "");
    else if (owner > 0)
        TEXT_SET(resize->reasons[resource], "%s", sizing->reasons[resource]);
}

static bool could_lower(const struct resize *resize, const struct sizing *sizing) {
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (sizing->tries[i].reason == HR_TRIES_LOWERED && !*resize->obstacles.of[i])
            return true;
    return false;
}

/* --requeue is offered only where it would get the job a lower request. */
static void advise(struct resize *resize, const struct sizing *sizing, const struct hr_request *owner) {
    struct request_text options = {""};
    size_t runs = 0;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        double amount = hr_request_get(&sizing->advice, i),
               shares = i == HR_MEMORY ? memory_shares(resize) : 1;
        if (sizing->tries[i].reason != HR_TRIES_LOWERED || amount == 0 || amount >= hr_request_get(owner, i))
            continue;
        TEXT_ADD(options.text, " %s", tries_option(&resize->tries, i, amount / shares).text);
        runs = sizing->tries[i].runs;
    }
    if (runs > 0)
        TEXT_SET(
            resize->advice, "by %zu similar runs,%s would do. Ask for that%s", runs, options.text,
            could_lower(resize, sizing)
                ? ", or add --requeue if the script may run twice, and headroom will lower the request itself"
            : *resize->unwatched.text && !obstacles_has_consent(resize->submission)
                ? ". With --requeue, headroom lowers the request of a #!/bin/bash script itself"
                : " to start sooner");
}

static int find_obstacles(struct resize *resize, const struct sizing *sizing, const struct hr_job *job,
                          struct error *error) {
    bool has_consent = obstacles_has_consent(resize->submission);
    check_job(resize, sizing);
    check_settings(resize);
    if (has_consent && could_lower(resize, sizing)) {
        int result = slurm_site_ask_limits(&resize->site, &resize->submission->directives, error);
        check_limits(resize, job);
        if (result < 0)
            return result;
    }
    if (!has_consent || !could_lower(resize, sizing))
        advise(resize, sizing, &(struct hr_request){job->requested_bytes, job->requested_sec});
    if (!has_consent)
        obstacles_add(&resize->obstacles, AGAINST_BOTH, "the job has no --requeue, so it may not run again");
    return 0;
}

/* Above MaxMemPerCPU, more memory would bring more CPUs with it. */
static struct hr_request most_request(const struct resize *resize) {
    const struct slurm_site *site = &resize->site;
    double bytes = site->most_bytes,
           cpu_bytes = site->most_cpu_bytes * directives_request(&resize->submission->directives).cpus;
    if (cpu_bytes > 0 && (bytes == 0 || cpu_bytes < bytes))
        bytes = cpu_bytes;
    return (struct hr_request){(uint64_t)bytes, site->most_sec};
}

static int size(struct resize *resize, struct sizing *sizing, const struct hr_job *job,
                struct history *history, struct error *error) {
    int result = sizing_of_job(sizing, history, job, &(struct sizing_terms){.can_retry = true}, error);
    if (result < 0)
        return result;
    if (sizing->tries[HR_MEMORY].reason != HR_TRIES_RAISED &&
        sizing->tries[HR_TIME].reason != HR_TRIES_RAISED)
        return 0;
    if ((result = slurm_site_ask_limits(&resize->site, &resize->submission->directives, error)) < 0)
        return result;
    return sizing_of_job(sizing, history, job, &(struct sizing_terms){most_request(resize), true}, error);
}

/* `scontrol` cannot change a request for memory by the GPU, so that is no request to size. */
int resize_decide(struct resize *resize, const struct hr_job *job, struct history *history,
                  const struct policy *policy, struct error *error) {
    struct sizing sizing;
    struct hr_job asked = *job;
    resize->tries.basis = directives_form(&resize->submission->directives).basis;
    if (resize->tries.basis == MEMORY_PER_GPU)
        asked.requested_bytes = 0;
    if (policy->of[POLICY_RESIZE].number == RESIZE_APPLY)
        obstacles_add(&resize->obstacles, AGAINST_BOTH,
                      "the site books it by its forecast, with no risk of a second run");
    int result = size(resize, &sizing, &asked, history, error);
    if (result == 0 && could_lower(resize, &sizing))
        result = find_obstacles(resize, &sizing, &asked, error);
    if (result < 0)
        return result;
    take_decision(resize, HR_MEMORY, &sizing, (double)asked.requested_bytes);
    take_decision(resize, HR_TIME, &sizing, asked.requested_sec);
    return 0;
}

struct request_text resize_options(const struct resize *resize) {
    struct request_text line = {""};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (resize->is_changed[i])
            TEXT_ADD(line.text, "%s%s", *line.text ? " " : "",
                     tries_option(&resize->tries, i, resize->tries.of[i].amounts[0]).text);
    return line;
}
