#include "scheduler/requeue.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/notation.h"
#include "scheduler/sbatch.h"
#include <math.h>
#include <string.h>

/* What a job has to set its new request in, between Slurm's SIGTERM and its SIGKILL. */
#define LEAST_KILL_WAIT_SEC 10

/* That SIGTERM may also hit the command that is under way. */
#define COMMAND_TRIES 3

static bool setting_has(const char *settings, const char *key, const char *word) {
    return strcasestr(notation_line(settings, key).text, word);
}

static bool is_set(const char *settings, const char *key) {
    return *notation_line(settings, key).text && !setting_has(settings, key, "(null)");
}

static const char *reason_against_memory(const char *settings) {
    if (setting_has(settings, "JobAcctGatherParams", "OverMemoryKill"))
        return "a kill by OverMemoryKill cannot be told from a cancellation";
    if (notation_amount(notation_find(settings, "VSizeFactor")) > 0)
        return "VSizeFactor limits address space by it";
    return NULL;
}

static bool is_listed(const char *list, const char *name) {
    for (size_t length; *list; list += length + (list[length] == ','))
        if ((length = strcspn(list, ",")) == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    return false;
}

static void read_partition(struct requeue_site *site, const char *partitions, const char *line) {
    char name[sizeof site->partition];
    const char *most = strstr(line, " MaxMemPerCPU=");
    if (sscanf(line, "PartitionName=%63s", name) != 1 ||
        !(*partitions ? is_listed(partitions, name) : strstr(line, " Default=YES") != NULL))
        return;
    if (!*site->partition)
        TEXT_SET(site->partition, "%s", name);
    notation_lower(&site->most_cpu_bytes, most ? MIB * notation_amount(strchr(most, '=') + 1) : 0);
}

int requeue_ask_site(struct requeue_site *site, const char *partitions, struct error *error) {
    AUTO_FREE char *settings = NULL, *listing = NULL;
    int result = slurm_run((const char *[]){"scontrol", "show", "config", NULL}, &settings, error);
    if (result < 0 || (result = slurm_run((const char *[]){"scontrol", "-ao", "show", "partition", NULL},
                                          &listing, error)) < 0)
        return result;
    *site = (struct requeue_site){
        .against_both = notation_amount(notation_find(settings, "KillWait")) < LEAST_KILL_WAIT_SEC
                            ? "KillWait leaves a job no time to requeue itself"
                            : NULL,
        .against_memory = reason_against_memory(settings),
        .kills_whole_steps = setting_has(settings, "TaskPluginParam", "OOMKillStep"),
        .requeues_by_default = notation_amount(notation_find(settings, "JobRequeue")) > 0,
        .has_hooks = (is_set(settings, "Prolog") || is_set(settings, "Prolog[0]")) &&
                     (is_set(settings, "Epilog") || is_set(settings, "Epilog[0]")),
        .most_cpu_bytes = MIB * notation_amount(notation_find(settings, "MaxMemPerCPU"))};
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
        read_partition(site, partitions, line);
    return 0;
}

struct phrase requeue_default_account(const char *user) {
    AUTO_FREE char *listing = NULL;
    struct phrase users, account = {""};
    struct error ignored;
    TEXT_SET(users.text, "users=%s", user);
    if (slurm_run((const char *[]){"scontrol", "-o", "show", "assoc_mgr", "flags=assoc", users.text, NULL},
                  &listing, &ignored) < 0)
        return account;
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, " DefAssoc=Yes") && strstr(line, " Account="))
            sscanf(strstr(line, " Account="), " Account=%63s", account.text);
    return account;
}

double requeue_next_reservation_sec(void) {
    AUTO_FREE char *listing = NULL;
    struct error ignored;
    double first_sec = INFINITY, now_sec = clock_epoch_sec();
    if (slurm_run(
            (const char *[]){"env", "SLURM_TIME_FORMAT=%s", "scontrol", "-o", "show", "reservation", NULL},
            &listing, &ignored) < 0)
        return 0;
    for (const char *at = listing; (at = strstr(at, " StartTime=")); at++) {
        double start_sec = notation_amount(strchr(at, '=') + 1);
        first_sec = start_sec > now_sec ? fmin(first_sec, start_sec) : first_sec;
    }
    return first_sec;
}

static int run_with_retries(const char *const *words, struct error *error) {
    int result = slurm_run(words, NULL, error);
    for (int try = 1; result < 0 && try < COMMAND_TRIES; try++) {
        clock_sleep(0.2 * try);
        result = slurm_run(words, NULL, error);
    }
    return result;
}

static struct phrase job_setting(const char *job) {
    struct phrase phrase;
    TEXT_SET(phrase.text, "JobId=%s", job);
    return phrase;
}

/* The SIGTERM can come before the answer does, so the job's state decides. */
int requeue_hold(const char *job, struct error *error) {
    AUTO_FREE char *reason = NULL;
    struct error ignored;
    int result = slurm_run((const char *[]){"scontrol", "requeuehold", job, NULL}, NULL, error);
    if (result < 0 &&
        slurm_run((const char *[]){"squeue", "-h", "-j", job, "-o", "%r", NULL}, &reason, &ignored) == 0 &&
        strcasestr(reason, "held"))
        return 0;
    return result;
}

int requeue_release(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                    struct error *error) {
    struct phrase id = job_setting(job), settings[TRIED_RESOURCES];
    const char *words[TRIED_RESOURCES + 4] = {"scontrol", "update", id.text}, **next = words + 3;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        settings[i] = tries_setting(tries, i, amounts[i]);
        if (amounts[i] > 0)
            *next++ = settings[i].text;
    }
    int result = run_with_retries(words, error);
    return result < 0 ? result : run_with_retries((const char *[]){"scontrol", "release", job, NULL}, error);
}

int requeue_lower_time(const char *job, double limit_sec, struct error *error) {
    struct phrase id = job_setting(job), limit = tries_setting(&(struct tries){0}, HR_TIME, limit_sec);
    return slurm_run((const char *[]){"scontrol", "update", id.text, limit.text, NULL}, NULL, error);
}
