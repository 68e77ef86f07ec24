/* The options of qsub in Grid Engine and its descendants. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include <limits.h>
#include <string.h>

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

const struct submit_command sge_submit_command = {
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
