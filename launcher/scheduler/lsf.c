/* IBM Spectrum LSF. */
#include "os/environment.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include <math.h>
#include <string.h>

static void read_job(struct allocation *allocation) {
    if (notation_variable("LSB_JOBINDEX") > 0)
        TEXT_ADD(allocation->job_id, "[%s]", environment_text("LSB_JOBINDEX"));
    /* An array's name ends with its index, and a job with no name goes by its whole command line. */
    allocation->name[strcspn(allocation->name, "[ \t\n;=")] = '\0';
    /* "HOST SLOTS" for each node. */
    double nodes = floor(notation_count_words(getenv("LSB_MCPU_HOSTS"), " ") / 2);
    allocation->shape = notation_slots(
        nodes, allocation->cpus, nodes * notation_count_words(getenv("CUDA_VISIBLE_DEVICES_ORIG"), ","));
    if (allocation->memory_bytes == 0)
        allocation->memory_bytes = notation_bytes(strtod(environment_text("LSB_CG_MEMLIMIT"), NULL));
}

/* "1:05 L" is hours and minutes to the run limit. E marks a mere estimate, and "-" no limit. */
static void ask(struct inquiry *inquiry, unsigned topics, struct job_status *status) {
    const char *answer = inquiry_ask(inquiry, 0, "");
    (void)topics;
    if (!answer)
        return;
    const char *mark = answer + strspn(answer, "0123456789: ");
    bool is_endless = *answer == '-' || (mark > answer && *mark == 'E');
    status->has_time = is_endless || (mark > answer && *mark == 'L');
    status->left_sec = is_endless ? INFINITY : 60 * notation_clock_sec(answer);
}

const struct scheduler scheduler_lsf = {
    "LSF",
    SYNTAX_LSF,
    {{"-M %s", "-W %s", "-n %s"}, " ", "MB", "GB", CLOCK_HOURS_MINUTES, {NULL, "-R \"rusage[mem=%s/task]\""}},
    .daemon = "sbatchd",
    .cgroups = "lsf/*/job.$J",
    .read_job = read_job,
    .id_variable = "LSB_JOBID",
    .name_variable = "LSB_JOBNAME",
    .index_variables = {"LSB_JOBINDEX"},
    .queue_variable = "LSB_QUEUE",
    .cpus_variable = "LSB_DJOB_NUMPROC",
    .account_variable = "LSB_PROJECT_NAME",
    .cluster_variable = "LSF_CLUSTER_NAME",
    .submit = &lsf_submit_command,
    .commands = {"bjobs -noheader -o time_left $J"},
    .ask = ask,
    .topics = TOPIC_TIME_LEFT,
};
