/* IBM Spectrum LSF: the site's settings, the options of bsub, and then the row in the table. */
#include "scheduler/lsf.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include "text/units.h"
#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static struct request_text site_setting(const char *path, const char *key) {
    struct stat status;
    AUTO_FREE char *text = notation_read_file(path, &status);
    const char *value = notation_find(text, key);
    struct request_text setting;
    value += *value == '"';
    TEXT_SET(setting.text, "%.*s", (int)strcspn(value, "\" \t\n#"), value);
    return setting;
}

/* From lsf.conf; empty if it is not set. */
static struct request_text lsf_setting(const char *key) {
    char path[PATH_MAX];
    TEXT_SET(path, "%s/lsf.conf", environment_or("LSF_ENVDIR", "/etc"));
    return site_setting(path, key);
}

struct lsf_site lsf_site_read(void) {
    char text[PATH_MAX];
    glob_t found;
    struct request_text unit = lsf_setting("LSF_UNIT_FOR_LIMITS"), folder = lsf_setting("LSB_CONFDIR");
    TEXT_SET(text, "1%s", unit.text);
    struct lsf_site site = {*unit.text || *folder.text, *unit.text ? (double)notation_size(text, false) : 0,
                            .reserves_by_task = true};
    TEXT_SET(text, "%s/*/configdir/lsb.params", folder.text);
    if (!*folder.text || glob(text, 0, NULL, &found) != 0)
        return site;
    site.has_parameters = true;
    site.reserves_by_task =
        toupper(*site_setting(found.gl_pathv[0], "RESOURCE_RESERVE_PER_TASK").text) == 'Y' ||
        toupper(*site_setting(found.gl_pathv[0], "RESOURCE_RESERVE_PER_SLOT").text) == 'Y';
    globfree(&found);
    return site;
}

static bool reserves_by_task(struct directives *directives) {
    struct lsf_site site = lsf_site_read();
    if (!site.has_parameters)
        directives_note(directives,
                        "rusage[mem] is taken to be for each task, since the site's lsb.params was "
                        "not found: add /task, /host or /job to be sure");
    return site.reserves_by_task;
}

static const char *scan_size(struct directives *directives, const char *text, const char *usual_unit,
                             double *bytes) {
    char one[16];
    struct lsf_site site = lsf_site_read();
    TEXT_SET(one, "1%s", usual_unit);
    if (!site.has_settings && value_number(text, bytes))
        directives_note(directives, "%.40s is taken to be in %s, since the site's lsf.conf was not found",
                        text, usual_unit);
    directives->has_memory = true;
    double unit_bytes = site.unit_bytes > 0 ? site.unit_bytes : (double)notation_size(one, false);
    return value_size(text, unit_bytes, bytes) ? NULL : "an amount of memory, such as 4GB";
}

static const char *read_limit(struct directives *directives, void *bytes, const char *text) {
    char size[64];
    TEXT_SET(size, "%.*s", (int)strcspn(text, "!"), text);
    return scan_size(directives, size, "KB", bytes);
}

static const char *read_reserved(struct directives *directives, void *field, const char *text) {
    char size[64];
    double bytes = 0;
    const char *per = strchrnul(text, '/');
    TEXT_SET(size, "%.*s", (int)(per - text), text);
    const char *wanted = scan_size(directives, size, "MB", &bytes);
    bool is_by_task = strcmp(per, "/task") == 0 || (!*per && !wanted && reserves_by_task(directives));
    field = is_by_task                 ? &directives->memory_bytes[MEMORY_PER_CPU]
            : strcmp(per, "/job") == 0 ? &directives->job_bytes
                                       : field;
    directive_set_memory(directives, field, bytes);
    return wanted;
}

/* "2", "2/host" or "2/task". */
static const char *read_gpu_count(struct directives *directives, void *field, const char *text) {
    double *count = strstr(text, "/task") ? &directives->asked.task_gpus : field;
    directives->asked.node_gpus = directives->asked.task_gpus = 0;
    *count = ceil(notation_amount(text));
    return isdigit((unsigned char)*text) ? NULL : "a count of GPUs, such as 2";
}

static const struct directive keys[] = {
    {"mem", read_reserved, DIRECTIVE(memory_bytes[MEMORY_PER_NODE])},
    {"num ngpus_physical ngpus_excl_p ngpus_shared", read_gpu_count, DIRECTIVE(asked.node_gpus)},
    {"hosts", directive_count, DIRECTIVE(asked.nodes)},
    {"ptile", directive_count, DIRECTIVE(asked.node_tasks)},
    {"mode mps j_exclusive gmodel gmem gvendor gtile glink nvlink aff block gpack tmp"},
    {0},
};

static const char *read_pairs(struct directives *directives, const char *text, size_t length) {
    char list[512], *rest = list;
    const char *wanted = NULL;
    TEXT_SET(list, "%.*s", (int)length, text);
    for (char *pair; !wanted && (pair = strsep(&rest, ":,"));)
        wanted = strpbrk(pair, "!(") ? directive_unread(directives, NULL, pair)
                                     : directive_apply_pair(directives, keys, pair);
    return wanted;
}

static const char *read_gpus(struct directives *directives, void *gpus, const char *text) {
    *(double *)gpus = 1;
    return strcmp(text, "-") == 0 ? NULL : read_pairs(directives, text, strlen(text));
}

/* Sections such as "rusage[mem=2GB] span[hosts=1]". The others only choose among hosts. */
static const char *read_requirement(struct directives *directives, void *field, const char *text) {
    const char *wanted = NULL;
    if (strchr(text, '{'))
        return directive_unread(directives, field, text);
    for (const char *at = text, *body; !wanted && (body = strchr(at, '[')); at = strchrnul(body, ']')) {
        const char *end = body++;
        size_t length = strcspn(body, "]");
        while (end > text && end[-1] == ' ')
            end--;
        bool is_read = (end - text >= 6 && strncmp(end - 6, "rusage", 6) == 0) ||
                       (end - text >= 4 && strncmp(end - 4, "span", 4) == 0);
        bool is_affinity = end - text >= 8 && strncmp(end - 8, "affinity", 8) == 0;
        if (is_affinity && (strncmp(body, "core(", 5) == 0 || strncmp(body, "thread(", 7) == 0))
            directives->asked.task_cpus = notation_amount(strchr(body, '(') + 1);
        else if (is_affinity || (is_read && memchr(body, '|', length)))
            directive_unread(directives, field, text);
        else if (is_read)
            wanted = read_pairs(directives, body, length);
    }
    return wanted;
}

/* "[HOURS:]MINUTES[/HOST]" */
static const char *read_time(struct directives *directives, void *seconds, const char *text) {
    char clock[64];
    int length = (int)strcspn(text, "/");
    if (text[length])
        directive_unread(directives, NULL, text + length);
    TEXT_SET(clock, "%.*s:0", length, text);
    return notation_count_words(clock, ":") > 3 || !isdigit((unsigned char)*text) ||
                   directive_time(directives, seconds, clock)
               ? "a time limit in hours and minutes, such as 1:30"
               : NULL;
}

/* "LEAST[,MOST]" */
static const char *read_slots(struct directives *directives, void *slots, const char *text) {
    char least[32];
    TEXT_SET(least, "%.*s", (int)strcspn(text, ","), text);
    return directive_count(directives, slots, least);
}

/* An array's name ends with its indexes. */
static const char *read_name(struct directives *directives, void *name, const char *text) {
    (void)directives;
    snprintf(name, DIRECTIVE_NAME_SIZE, "%.*s", (int)strcspn(text, "["), text);
    return NULL;
}

static const struct directive options[] = {
    {"J:", read_name, DIRECTIVE(name)},
    {"q:", directive_name, DIRECTIVE(queue)},
    {"P:", directive_name, DIRECTIVE(account)},
    {"W:", read_time, DIRECTIVE(time_sec)},
    {"M:", read_limit, DIRECTIVE(limit_bytes)},
    {"n:", read_slots, DIRECTIVE(asked.tasks)},
    {"nnodes:", directive_count, DIRECTIVE(asked.nodes)},
    {"R:", read_requirement},
    {"gpu:", read_gpus, DIRECTIVE(asked.node_gpus)},
    {"x", directive_flag, DIRECTIVE(is_exclusive)},
    {"a: alloc_flags: app: c: csm: D: ext: extsched: hostfile: jsdl: jsdl_strict: json: pack: t: v: yaml:",
     directive_unread},
    {"ar B b: C: clusters: cwd: data: E: e: env: eo: Ep: eptl: F: f: freq: G: g: H h hl I i: Ip IS Is is: "
     "ISp ISs "
     "IX Jd: jobaff: K k: L: Lp: m: mig: N Ne network: notify: o: oo: outdir: p: ptl: Q: r rn rnc: S: s: "
     "sla: "
     "sp: stage: T: ti tty U: u: ul V w: wa: We: wt: XF Zs"},
    {0},
};

static int read_defaults(struct submission *submission, struct error *error) {
    (void)error;
    TEXT_SET(submission->directives.queue, "%s", environment_text("LSB_DEFAULTQUEUE"));
    TEXT_SET(submission->directives.account, "%s", environment_text("LSB_DEFAULTPROJECT"));
    return 0;
}

/* -n counts the whole job's tasks, and -M is for one node. */
static int finish(struct submission *submission, struct error *error) {
    struct directives *directives = &submission->directives;
    double each = fmax(directives->asked.task_cpus, 1), *by_cpu = &directives->memory_bytes[MEMORY_PER_CPU];
    (void)error;
    directives->form.tasks = each;
    directives->form.cpu_scale = directives->shape.nodes;
    *by_cpu /= each;
    if (each == 1)
        directives->shape =
            notation_slots(directives->shape.nodes, directives->shape.cpus, directives->shape.gpus);
    directives->form.memory_scale = *by_cpu > 0 && !directives->limit_bytes ? each : 1;
    if (directives->has_memory && !directives->limit_bytes && *by_cpu == 0)
        directives->form.options[HR_MEMORY] = "-R \"rusage[mem=%s/host]\"";
    return 0;
}

/* The caller gives the text of a script that was not named to bsub. */
static int check_script(struct submission *submission, const struct submission *line, struct error *error) {
    (void)error;
    TEXT_SET(submission->notes.place, "bsub");
    if (submission->was_loaded && strstr(submission->text, "#BSUB") && !submission_option(line, "Zs") &&
        toupper(*lsf_setting("LSB_BSUB_PARSE_SCRIPT").text) != 'Y')
        directives_note(&submission->directives,
                        "a script's #BSUB lines count only on stdin: write bsub < FILE");
    return 0;
}

static const struct submit_command lsf_submit_command = {
    "bsub",
    "#BSUB",
    options,
    OPTIONS_JOINED_WORDS,
    "stdin",
    .first_counts = "JMnW",
    .reads_whole_script = true,
    .is_marker_loose = true,
    .allows_stray_words = true,
    .takes_command = true,
    .read_defaults = read_defaults,
    .read_more = check_script,
    .finish = finish,
};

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
    .commands = (const char *const[]){"bjobs -noheader -o time_left $J", NULL},
    .ask = ask,
    .topics = TOPIC_TIME_LEFT,
};
