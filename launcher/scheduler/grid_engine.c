/* Grid Engine and its descendants. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>

static void read_id(char *id, size_t size) {
    bool is_task = notation_variable("SGE_TASK_ID") > 0;
    snprintf(id, size, is_task ? "%s.%s" : "%s", environment_text("JOB_ID"), environment_text("SGE_TASK_ID"));
}

static char *read_spool_file(const char *name, struct stat *status) {
    char path[PATH_MAX];
    TEXT_SET(path, "%s/%s", environment_text("SGE_JOB_SPOOL_DIR"), name);
    return notation_read_file(path, status);
}

/* The execution daemon writes the memory limit for each slot, and the slots here, just before the start. */
static void read_job(struct allocation *allocation) {
    struct stat status;
    AUTO_FREE char *config = read_spool_file("config", &status);
    read_id(allocation->job_id, sizeof allocation->job_id);
    allocation->try = fmin(allocation->try, 1); /* it tells only that there was an earlier one, and why */
    if (allocation->cpus > 1)
        TEXT_SET(allocation->form.parallel_environment, "%s", environment_text("PE"));
    text_make_printable(allocation->form.parallel_environment);
    double nodes = notation_variable("NHOSTS");
    allocation->shape =
        notation_slots(nodes, allocation->cpus, nodes * notation_count_words(getenv("SGE_HGR_gpu"), " "));
    if (!config)
        return;
    double slots = fmax(notation_amount(notation_find(config, "host_slots")), 1);
    allocation->memory_bytes =
        notation_bytes(slots * (double)notation_size(notation_find(config, "h_vmem"), true));
    allocation->start_epoch_sec = (double)status.st_mtime;
}

/* The requests are one line, such as "hard resource_list:   h_rt=3600,h_vmem=4G". */
static void ask(struct inquiry *inquiry, unsigned topics, struct job_status *status) {
    static const char *const keys[] = {" h_rt=", ",h_rt=", " s_rt=", ",s_rt="};
    char number[sizeof inquiry->job.job_id];
    TEXT_SET(number, "%.*s", (int)strcspn(inquiry->job.job_id, "."), inquiry->job.job_id);
    const char *answer = inquiry->job.start_epoch_sec > 0 ? inquiry_ask(inquiry, 0, number) : NULL;
    const char *line = answer ? strstr(answer, "\nhard resource_list:") : NULL;
    double limit_sec = INFINITY;
    (void)topics;
    for (size_t i = 0; line && i < COUNT_OF(keys); i++) {
        const char *key = memmem(line, strcspn(line + 1, "\n") + 1, keys[i], strlen(keys[i]));
        notation_lower(&limit_sec, key ? notation_clock_sec(key + strlen(keys[i])) : 0);
    }
    status->has_time = answer && strstr(answer, "job_number:");
    status->left_sec = limit_sec - (inquiry->start_epoch_sec - inquiry->job.start_epoch_sec);
}

/* A job of one slot runs in no parallel environment, and a site need not have any. */
static void write_slots(const struct request_form *form, struct phrase *figures, struct request_text *text) {
    double slots = notation_amount(figures[HR_CPU].text);
    (void)text;
    figures[HR_CPU].text[0] = '\0';
    if (slots > 1)
        TEXT_SET(figures[HR_CPU].text, "%s %.0f",
                 *form->parallel_environment ? form->parallel_environment : "smp", slots);
}

static bool read_hook(struct hook_context *context, char *const *operands) {
    struct stat status;
    AUTO_FREE char *usage = read_spool_file("usage", &status);
    read_id(context->job_id, sizeof context->job_id);
    TEXT_SET(context->queue, "%s", environment_text("QUEUE"));
    TEXT_SET(context->ending, "status=%s\nsignal=%s", notation_line(usage, "exit_status").text,
             notation_line(usage, "signal").text);
    return !*operands;
}

static void read_ending(const char *ending, struct job_status *status) {
    struct request_text code = notation_line(ending, "status");
    int signal = (int)strtol(notation_find(ending, "signal"), NULL, 10) & 0x7f;
    status->has_wait_status = *code.text;
    status->wait_status = signal ? signal : W_EXITCODE((int)strtol(code.text, NULL, 10) & 0xff, 0);
}

const struct scheduler scheduler_sge = {
    "Grid Engine",
    SYNTAX_GRID_ENGINE,
    {{"-l h_vmem=%s", "-l h_rt=%s", "-pe %s"},
     " ",
     "M",
     "G",
     CLOCK_HOURS,
     .usual_basis = MEMORY_PER_CPU,
     .adjust = write_slots},
    .daemon = "sge_shepherd",
    .cgroups = "UGE/$J",
    .read_job = read_job,
    .id_variable = "SGE_JOB_SPOOL_DIR",
    .name_variable = "JOB_NAME",
    .index_variables = {"SGE_TASK_ID"},
    .queue_variable = "QUEUE",
    .cpus_variable = "NSLOTS",
    .cluster_variable = "SGE_CLUSTER_NAME",
    .try_variable = "RESTARTED",
    .submit = &sge_submit_command,
    .script_parent = "sge_shepherd*",
    .limits_address_space = true,
    .commands = {"qstat -j $A"},
    .ask = ask,
    .topics = TOPIC_TIME_LEFT,
    .read_hook = read_hook,
    .read_ending = read_ending,
    .hooks_run_as_owner = true,
};
