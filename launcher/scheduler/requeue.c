#include "scheduler/requeue.h"

#include "os/clock.h"
#include "scheduler/sbatch.h"
#include <string.h>

/* For a controller that is busy for a moment. */
#define COMMAND_TRIES 3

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

/* An answer may be lost although the job was requeued, and the next try then finds it pending. */
int requeue_job(const char *job, struct error *error) {
    int result = slurm_run((const char *[]){"scontrol", "requeue", job, NULL}, NULL, error);
    return result < 0 && strcasestr(error->text, "is pending") ? 0 : result;
}

int requeue_update(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                   struct error *error) {
    struct phrase id = job_setting(job), settings[TRIED_RESOURCES];
    const char *words[TRIED_RESOURCES + 4] = {"scontrol", "update", id.text}, **next = words + 3;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        settings[i] = tries_setting(tries, i, amounts[i]);
        if (amounts[i] > 0)
            *next++ = settings[i].text;
    }
    return run_with_retries(words, error);
}

int requeue_hold(const char *job, struct error *error) {
    return run_with_retries((const char *[]){"scontrol", "uhold", job, NULL}, error);
}
