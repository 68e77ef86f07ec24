/* HTCondor: condor_submit's options and submit files, and then the row in the table. HTCondor describes a
 * running job and its slot in two files. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include "text/units.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#define BLANKS " \t\r"
#define MAX_EXPANSIONS 64
#define MAX_STATEMENTS 4096
#define VALUE_SIZE 4096

/* A file's statements up to its first "queue", each as "LINE KEY=VALUE". The command line's have line 0. */
struct statements {
    struct argv all;
    bool has_queue;
    size_t depth; /* within "if" */
};

static void statements_release(struct statements *statements) {
    argv_release(&statements->all);
}

static const char *find(const struct statements *statements, const char *key, size_t length) {
    for (size_t i = statements->all.count; i > 0; i--) {
        const char *own = strchr(statements->all.words[i - 1], ' ') + 1;
        if (strncasecmp(own, key, length) == 0 && own[length] == '=')
            return own + length + 1;
    }
    return NULL;
}

/* $(NAME), $(NAME:DEFAULT) and $ENV(NAME). What only the queue statement gives, such as $(Process), becomes a
 * shell variable. */
static void expand(const struct statements *statements, const char *text, char value[VALUE_SIZE]) {
    snprintf(value, VALUE_SIZE, "%s", text);
    char *at = value, name[VALUE_SIZE], rest[VALUE_SIZE];
    for (int left = MAX_EXPANSIONS; left > 0 && (at = strchr(at, '$')); left--) {
        bool is_variable = strncasecmp(at, "$ENV(", 5) == 0;
        const char *start = at + (is_variable ? 5 : 2),
                   *end = is_variable || at[1] == '(' ? strchr(at, ')') : NULL;
        if (!end) {
            at++;
            continue;
        }
        TEXT_SET(name, "%.*s", (int)(end - start), start);
        char *otherwise = name;
        strsep(&otherwise, ":");
        const char *found = is_variable ? getenv(name) : find(statements, name, strlen(name));
        found = found ? found : otherwise;
        TEXT_SET(rest, found ? "%s%s" : "${%s}%s", found ? found : name, end + 1);
        snprintf(at, VALUE_SIZE - (size_t)(at - value), "%s", rest);
        at += !found;
    }
}

/* Of expressions, only a product of numbers is worked out. */
static bool scan_product(const char *text, double *product) {
    *product = 1;
    for (char *end; isdigit((unsigned char)*(text += strspn(text, " (\""))); text = end + 1) {
        *product *= strtod(text, &end);
        if (*(end += strspn(end, " )\"")) != '*')
            return !*end && *product < 1e12;
    }
    return false;
}

static const char *read_number(struct directives *directives, void *number, const char *text) {
    double product;
    if (!scan_product(text, &product))
        return directive_unread(directives, number, text);
    *(double *)number = floor(product);
    directives->has_time |= number == &directives->time_sec || number == &directives->soft_time_sec;
    return NULL;
}

static const char *read_memory(struct directives *directives, void *field, const char *text) {
    double bytes;
    if (scan_product(text, &bytes))
        bytes *= MIB;
    else if (!value_size(text, MIB, &bytes))
        return directive_unread(directives, field, text);
    directive_set_memory(directives, field, MIB * ceil(bytes / MIB));
    return NULL;
}

static const char *read_name(struct directives *directives, void *name, const char *text) {
    (void)directives;
    text += *text == '"';
    snprintf(name, DIRECTIVE_NAME_SIZE, "%.*s", (int)strcspn(text, "\""), text);
    return NULL;
}

static const struct directive keys[] = {
    {"request_cpus requestcpus", read_number, DIRECTIVE(asked.task_cpus)},
    {"request_gpus requestgpus", read_number, DIRECTIVE(asked.node_gpus)},
    {"request_memory requestmemory", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_NODE])},
    {"machine_count", read_number, DIRECTIVE(asked.nodes)},
    {"allowed_execute_duration allowedexecuteduration maxruntime requestruntime", read_number,
     DIRECTIVE(time_sec)},
    {"allowed_job_duration allowedjobduration", read_number, DIRECTIVE(soft_time_sec)},
    {"batch_name jobbatchname", read_name, DIRECTIVE(name)},
    {"accounting_group acctgroup", read_name, DIRECTIVE(account)},
    {"request_disk requestdisk"},
    {0},
};

/* Sites add attributes of their own, and a policy expression may be a limit. */
static bool bears_on_resources(const char *key, const char *value, bool is_attribute) {
    static const char *const stems[] = {"mem",      "cpu",   "gpu",    "core", "time",
                                        "duration", "flavo", "length", "long"};
    const char *text = is_attribute ? key : strncasecmp(key, "periodic_", 9) == 0 ? value : "";
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strcasestr(text, stems[i]))
            return true;
    return strncasecmp(key, "request", 7) == 0 || strncasecmp(key, "retry_request", 13) == 0;
}

static void set_place(struct submission *submission, size_t line) {
    if (line > 0)
        TEXT_SET(submission->notes.place, "%.140s:%zu", submission->path ? submission->path : "stdin", line);
    else
        TEXT_SET(submission->notes.place, "condor_submit");
}

static void apply(struct submission *submission, const struct statements *statements, const char *statement) {
    char *key, value[VALUE_SIZE];
    set_place(submission, strtoul(statement, &key, 10));
    const char *written = strchr(++key, '=') + 1;
    TEXT_SET(submission->notes.option, "%.*s =", (int)(written - 1 - key), key);
    size_t prefix = *key == '+' ? 1 : strncasecmp(key, "my.", 3) == 0 ? 3 : 0;
    const struct directive *row = directive_find_key(keys, key + prefix);
    char name[64];
    TEXT_SET(name, "%.*s", (int)(written - 1 - key - prefix), key + prefix);
    if ((!row && !bears_on_resources(name, written, prefix)) ||
        find(statements, key, (size_t)(written - 1 - key)) != written)
        return;
    expand(statements, written, value);
    if (*value)
        directive_apply(&submission->directives, row ? row : &(struct directive){"", directive_unread},
                        value);
}

static bool starts_with_word(const char *line, const char *word) {
    line += strspn(line, BLANKS);
    const char *rest = line + (strncasecmp(line, word, strlen(word)) == 0 ? strlen(word) : 0);
    return rest > line && strchr(BLANKS "\n:", *rest) && rest[strspn(rest, BLANKS)] != '=';
}

static void add(struct submission *submission, struct statements *statements, const char *text, size_t line) {
    text += strspn(text, BLANKS);
    int length = (int)strcspn(text, BLANKS "=");
    const char *value = text + length + strspn(text + length, BLANKS), *end = text + strlen(text);
    bool is_pair = *value++ == '=', is_if = starts_with_word(text, "if");
    set_place(submission, line);
    *submission->notes.option = '\0';
    if (statements->has_queue) {
        if (is_pair && strncasecmp(text, "request", 7) == 0)
            directives_note(&submission->directives,
                            "only the jobs of the first queue statement are forecast");
    } else if (is_pair && !statements->depth) {
        value += strspn(value, BLANKS);
        while (end > value && strchr(BLANKS, end[-1]))
            end--;
        /* Only a macro's use of its own name is expanded at once. */
        char own[80];
        TEXT_SET(own, "$(%.*s)", length, text);
        const char *use = strcasestr(value, own),
                   *earlier = use ? find(statements, text, (size_t)length) : NULL;
        const char *rest = use ? use + strlen(own) : end;
        argv_add(&statements->all, "%zu %.*s=%.*s%.*s%.*s", line, length, text,
                 (int)((use ? use : end) - value), value, VALUE_SIZE, earlier ? earlier : "",
                 (int)(end - rest), rest);
    } else if (starts_with_word(text, "queue")) {
        statements->has_queue = true;
    } else if (*text && !statements->depth) {
        directive_unread(&submission->directives, NULL, text);
    }
    statements->depth += is_if - (statements->depth && starts_with_word(text, "endif"));
}

/* A backslash joins a line to the next that is no comment. */
static void add_file(struct submission *submission, struct statements *statements) {
    char *start = submission->text, *to = start, *rest = start;
    size_t number = 0, first = 1;
    for (char *line; (line = strsep(&rest, "\n")) && statements->all.count < MAX_STATEMENTS;) {
        size_t length = strlen(line += strspn(line, BLANKS));
        number++;
        first = to == start ? number : first;
        if (*line == '#')
            continue;
        while (length > 0 && strchr(BLANKS, line[length - 1]))
            length--;
        bool goes_on = length > 0 && line[length - 1] == '\\';
        to = (char *)memmove(to, line, length) + length - goes_on;
        if (goes_on)
            continue;
        *to = '\0';
        add(submission, statements, to = start, first);
    }
}

static void add_given(struct submission *submission, struct statements *statements, const struct argv *given,
                      const char *option) {
    statements->has_queue = false;
    for (size_t i = 0; i < given->count; i++)
        if (strncmp(given->words[i], option, strlen(option)) == 0)
            add(submission, statements, strchr(given->words[i], '=') + 1, 0);
}

/* The file's text gives way to the command that it describes. */
static int read_file(struct submission *submission, const struct submission *line, struct error *error) {
    CLEANUP(statements_release) struct statements statements = {0};
    char program[VALUE_SIZE], arguments[VALUE_SIZE], *command;
    add_given(submission, &statements, &line->given, "define=");
    add_file(submission, &statements);
    add_given(submission, &statements, &line->given, "append=");
    if (statements.all.count >= MAX_STATEMENTS)
        return error_set(error, -E2BIG, "the submit file has over %d statements", MAX_STATEMENTS);
    for (size_t i = 0; i < statements.all.count; i++)
        apply(submission, &statements, statements.all.words[i]);
    expand(&statements, "$(executable:)", program);
    expand(&statements, "$(arguments:)", arguments);
    size_t length = strlen(arguments),
           quotes = length > 1 && *arguments == '"' && arguments[length - 1] == '"';
    if (statements.all.out_of_memory ||
        asprintf(&command, "%s%s %.*s\n", strchr(program, '/') || !*program ? "" : "./", program,
                 (int)(length - 2 * quotes), arguments + quotes) < 0)
        return error_errno(error, -ENOMEM, "cannot read the submit file");
    free(submission->text);
    submission->text = command;
    if (!*submission->directives.name)
        TEXT_SET(submission->directives.name, "%s", basename(program));
    return 0;
}

static bool is_own(const char *text) {
    bool has_queue = false, has_program = false;
    for (const char *line = text; *line && strncmp(text, "#!", 2) != 0;
         line = strchrnul(line, '\n'), line += *line == '\n') {
        const char *word = line + strspn(line, BLANKS);
        has_queue |= starts_with_word(word, "queue");
        has_program |= strncasecmp(word, "executable", 10) == 0 || strncasecmp(word, "universe", 8) == 0 ||
                       strncasecmp(word, "request_", 8) == 0;
    }
    return has_queue && has_program;
}

static const struct directive options[] = {
    {"batch-name:", directive_name, DIRECTIVE(name)},
    {"append: +addr: debug +disable +dry-run: +dump: factory interactive maxjobs: name: pool: queue: remote: "
     "spool "
     "+single-cluster terse unused verbose"},
    {0},
};

static const struct submit_command htcondor_submit_command = {
    "condor_submit",  NULL,
    options,          OPTIONS_SHORTENED_WORDS,
    "stdin",          .takes_definitions = true,
    .is_own = is_own, .read_more = read_file,
};

static void end_after(struct allocation *allocation, double start_epoch_sec, const char *limit) {
    if (start_epoch_sec > 0 && notation_amount(limit) > 0)
        notation_lower(&allocation->deadline_epoch_sec, start_epoch_sec + notation_amount(limit));
}

static void read_string(char *text, size_t size, const char *value, const char *end) {
    if (*value++ == '"')
        snprintf(text, size, "%.*s", (int)fmin((double)strcspn(value, "\"\n"), (double)strcspn(value, end)),
                 value);
}

static void read_job(struct allocation *allocation) {
    struct stat status;
    AUTO_FREE char *machine = notation_read_file(environment_text("_CONDOR_MACHINE_AD"), &status);
    AUTO_FREE char *job = notation_read_file(environment_text("_CONDOR_JOB_AD"), &status);
    allocation->cpus = notation_amount(notation_find(machine, "Cpus"));
    allocation->memory_bytes = notation_bytes(notation_amount(notation_find(machine, "Memory")) * MIB);
    allocation->job_id[0] = '\0';
    if (!job)
        return;
    TEXT_SET(allocation->job_id, "%.0f.%.0f", notation_amount(notation_find(job, "ClusterId")),
             notation_amount(notation_find(job, "ProcId")));
    read_string(allocation->name, sizeof allocation->name, notation_find(job, "JobBatchName"), "");
    read_string(allocation->account, sizeof allocation->account, notation_find(job, "AcctGroup"), "");
    /* Job numbers are each submit machine's own. */
    read_string(allocation->cluster, sizeof allocation->cluster, notation_find(job, "GlobalJobId"), "#");
    /* The first is counted before the job starts, and so includes this try. */
    allocation->try = fmax(notation_amount(notation_find(job, "NumShadowStarts")) - 1, 0);
    double nodes = fmax(notation_amount(notation_find(job, "MinHosts")), 1);
    allocation->shape = (struct job_shape){nodes, nodes, allocation->cpus, nodes * allocation->cpus,
                                           nodes * notation_amount(notation_find(machine, "GPUs"))};
    end_after(allocation, notation_amount(notation_find(job, "JobCurrentStartDate")),
              notation_find(job, "AllowedJobDuration"));
    end_after(allocation, (double)status.st_mtime, notation_find(job, "AllowedExecuteDuration"));
}

const struct scheduler scheduler_htcondor = {
    "HTCondor",
    SYNTAX_HTCONDOR,
    {{"request_memory=%s", "allowed_execute_duration=%s", "request_cpus=%s"}, " ", "MB", "GB", CLOCK_SECONDS},
    .daemon = "condor_starter",
    .cgroups = "htcondor/*slot[0-9]*",
    .read_job = read_job,
    .id_variable = "_CONDOR_JOB_AD",
    .script_parent = "condor_starter*",
    .submit = &htcondor_submit_command,
    .runs_in_other_jobs = true,
};
