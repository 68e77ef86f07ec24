/* Grid Engine and its descendants: the options of qsub, and then the row in the table. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>

/* Sites choose among these, and each is for one slot. Of several, the earliest here counts. */
static const char *const memory_options[] = {
    "-l h_rss=%s", "-l m_mem_free=%s", "-l h_vmem=%s", "-l h_data=%s",       "-l s_rss=%s", "-l s_vmem=%s",
    "-l mem=%s",   "-l mem_free=%s",   "-l mf=%s",     "-l virtual_free=%s", "-l vf=%s",
};

static const char *read_time(struct directives *directives, void *seconds, const char *text) {
    const char *colon = strchr(text, ':'), *second = colon ? strchr(colon + 1, ':') : NULL;
    return colon && (!second || strchr(second + 1, ':')) ? "a time limit in seconds, or such as 1:30:00"
                                                         : directive_time(directives, seconds, text);
}

static const struct directive resources[] = {
    {"h_rt", read_time, DIRECTIVE(time_sec)},
    {"s_rt", read_time, DIRECTIVE(soft_time_sec)},
    {"gpu gpus ngpus gpu_card", directive_count, DIRECTIVE(asked.node_gpus)},
    {"exclusive excl", directive_flag, DIRECTIVE(is_exclusive)},
    {"qname q", directive_name, DIRECTIVE(queue)},
    {"arch a hostname h h_stack s_stack h_core s_core h_fsize s_fsize"},
    {0},
};

static const char *read_resource(struct directives *directives, const char *pair) {
    const char **chosen = &directives->form.options[HR_MEMORY], *value = strchr(pair, '=');
    bool is_outranked = false;
    for (size_t i = 0; value && i < COUNT_OF(memory_options);
         is_outranked |= *chosen == memory_options[i++]) {
        if (strncmp(memory_options[i] + strlen("-l "), pair, (size_t)(value + 1 - pair)) != 0)
            continue;
        TEXT_SET(directives->bad_value, "%s", ++value);
        char *unit;
        if (!(strtod(value, &unit) >= 0) || unit == value ||
            (*unit && (unit[1] || !strchr("kKmMgGtT", *unit))))
            return "an amount of memory, such as 4G";
        if (is_outranked)
            return NULL;
        *chosen = memory_options[i];
        directive_set_memory(directives, &directives->memory_bytes[MEMORY_PER_CPU],
                             (double)notation_size(value, true));
        return NULL;
    }
    /* A site may make its GPUs a matter of yes or no. */
    bool is_gpu = strcasecmp(pair, "gpu") == 0 || strcasecmp(pair, "gpu=true") == 0;
    return directive_apply_pair(directives, resources, is_gpu ? "gpu=1" : pair);
}

/* A soft request is a wish, and sets no limit. */
static const char *read_resources(struct directives *directives, void *field, const char *text) {
    AUTO_FREE char *copy = strdup(text);
    const char *wanted = copy ? NULL : "readable for lack of memory";
    if (directives->is_soft)
        return directive_unread(directives, field, text);
    for (char *rest = copy, *pair; !wanted && (pair = strsep(&rest, ", "));)
        wanted = read_resource(directives, pair);
    return wanted;
}

/* "NAME SLOTS". The job may start with the least of a range: "2-8", "4-" or "-8". */
static const char *read_slots(struct directives *directives, void *slots, const char *text) {
    const char *range = strrchr(text, ' ') + 1;
    TEXT_SET(directives->form.parallel_environment, "%.*s", (int)(range - 1 - text), text);
    text_make_printable(directives->form.parallel_environment);
    *(double *)slots = *range == '-' ? 1 : notation_amount(range);
    return *(double *)slots > 0 && !range[strspn(range, "0123456789-,")]
               ? NULL
               : "a parallel environment and a count, such as smp 4";
}

static const char *read_queue(struct directives *directives, void *queue, const char *text) {
    if (!directives->is_soft)
        snprintf(queue, DIRECTIVE_NAME_SIZE, "%.*s", (int)strcspn(text, "@"), text);
    return NULL;
}

static const char *read_hard(struct directives *directives, void *is_soft, const char *text) {
    (void)text;
    return directive_flag(directives, is_soft, "no");
}

static const char *read_clear(struct directives *directives, void *field, const char *text) {
    (void)field, (void)text;
    *directives = (struct directives){directives->scheduler, directives->notes};
    return NULL;
}

static const struct directive options[] = {
    {"N:", directive_name, DIRECTIVE(name)},
    {"q:", read_queue, DIRECTIVE(queue)},
    {"A:", directive_name, DIRECTIVE(account)},
    {"l:", read_resources},
    {"pe::", read_slots, DIRECTIVE(asked.cpus)},
    {"soft", directive_flag, DIRECTIVE(is_soft)},
    {"hard", read_hard, DIRECTIVE(is_soft)},
    {"clear", read_clear},
    {"b:", directive_flag, DIRECTIVE(is_command)},
    {"masterl: jc: par: jsv:", directive_unread},
    {"@: a: ac: ar: binding:* c: ckpt: cwd C: dc: dl: e: h help hold_jid: hold_jid_ad: i: j: js: m: M: "
     "masterq: "
     "notify now: o: P: p: pty: R: r: sc: shell: sync: S: t: tc: terse v: verify V w: wd:"},
    {0},
};

static int read_defaults(struct submission *submission, struct error *error) {
    char site[PATH_MAX], home[PATH_MAX];
    TEXT_SET(site, "%s/%s/common/sge_request", environment_or("SGE_ROOT", "/var/lib/gridengine"),
             environment_or("SGE_CELL", "default"));
    TEXT_SET(home, "%s/.sge_request", environment_text("HOME"));
    int result = submission_read_file(submission, site, error);
    result = result < 0 ? result : submission_read_file(submission, home, error);
    return result < 0 ? result : submission_read_file(submission, ".sge_request", error);
}

/* Only the site knows how a parallel environment spreads its slots, but these names all mean one node. */
static int finish(struct submission *submission, struct error *error) {
    static const char *const stems[] = {"smp", "thread", "omp", "openmp", "shared", "shm", "serial", "local"};
    struct directives *directives = &submission->directives;
    (void)error;
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncasecmp(directives->form.parallel_environment, stems[i], strlen(stems[i])) == 0 &&
            !strcasestr(directives->form.parallel_environment, "ompi"))
            directives->asked.nodes = directives->asked.tasks = 1;
    directives_settle(directives);
    if (!directives->shape.nodes)
        directives_note(directives, "the %.0f slots of -pe %s are taken to be on one node",
                        directives->shape.cpus, directives->form.parallel_environment);
    return 0;
}

static const struct submit_command sge_submit_command = {
    "qsub",
    "#$",
    options,
    OPTIONS_WORDS,
    "STDIN",
    .marker_option = "C",
    .include_option = "@",
    .reads_whole_script = true,
    .read_defaults = read_defaults,
    .finish = finish,
};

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
    .commands = (const char *const[]){"qstat -j $A", NULL},
    .ask = ask,
    .topics = TOPIC_TIME_LEFT,
    .read_hook = read_hook,
    .read_ending = read_ending,
    .hooks_run_as_owner = true,
};
