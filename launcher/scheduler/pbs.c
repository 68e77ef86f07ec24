/* OpenPBS, PBS Professional and Torque: the options of qsub, and then the row in the table. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include "text/units.h"
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#define PLACEMENT "host vnode arch opsys feature software nice partition"

static const char *read_memory(struct directives *directives, void *field, const char *text) {
    bool in_words = isdigit((unsigned char)*text) && tolower((unsigned char)text[strlen(text) - 1]) == 'w';
    double bytes = (double)notation_size(text, false);
    if (!in_words && !value_size(text, 1, &bytes))
        return "an amount of memory, such as 4gb";
    directive_set_memory(directives, field, bytes);
    directives->form.options[HR_MEMORY] = NULL;
    return NULL;
}

/* Some sites limit address space in place of memory. */
static const char *read_address_space(struct directives *directives, void *field, const char *text) {
    if (directives->has_memory && !directives->form.options[HR_MEMORY])
        return NULL;
    const char *wanted = read_memory(directives, field, text);
    directives->form.options[HR_MEMORY] = field == &directives->job_bytes ? "-l vmem=%s" : "-l pvmem=%s";
    return wanted;
}

static const struct directive chunk_keys[] = {
    {"ncpus ppn", directive_count, DIRECTIVE(asked.cpus)},
    {"mpiprocs", directive_count, DIRECTIVE(asked.tasks)},
    {"ngpus gpus", directive_count, DIRECTIVE(asked.gpus)},
    {"mem", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_NODE])},
    {"ompthreads " PLACEMENT},
    {0},
};

/* "[COUNT:]KEY=VALUE:...". Torque may give a host's name for the count, and properties that nodes must have.
 */
static const char *read_chunk(struct directives *directives, struct directives *chunk, char *text) {
    const char *wanted = NULL;
    *chunk = (struct directives){directives->scheduler, directives->notes, .asked = {.nodes = 1, .cpus = 1}};
    if (isdigit((unsigned char)*text) || *text == '$')
        wanted = directive_apply(chunk, &(struct directive){"", directive_count, DIRECTIVE(asked.nodes)},
                                 strsep(&text, ":"));
    for (char *pair; !wanted && (pair = strsep(&text, ":"));)
        wanted = strchr(pair, '=') ? directive_apply_pair(chunk, chunk_keys, pair) : NULL;
    memcpy(directives->bad_value, chunk->bad_value, sizeof chunk->bad_value);
    return wanted;
}

/* A chunk is taken for a node. Memory is that of the largest kind, and CPUs are those of the first. */
static const char *read_chunks(struct directives *directives, void *field, const char *text) {
    struct directive_counts *asked = &directives->asked;
    bool is_select = field == directives->form.chunks;
    AUTO_FREE char *copy = strdup(text);
    const char *wanted = copy ? NULL : "readable for lack of memory";
    double most_bytes = 0, first_bytes = 0;
    TEXT_SET(directives->form.chunks, "%s=%s", is_select ? "select" : "nodes", text);
    *asked = (struct directive_counts){0};
    for (char *rest = copy, *kind; !wanted && (kind = strsep(&rest, "+"));) {
        struct directives chunk;
        wanted = read_chunk(directives, &chunk, kind);
        most_bytes = fmax(most_bytes, chunk.memory_bytes[MEMORY_PER_NODE]);
        if (kind == copy) {
            asked->node_cpus = chunk.asked.cpus;
            asked->node_tasks = is_select ? fmax(chunk.asked.tasks, 1) : 0;
            first_bytes = most_bytes;
        }
        asked->nodes += chunk.asked.nodes;
        asked->cpus += chunk.asked.nodes * chunk.asked.cpus;
        asked->gpus += chunk.asked.nodes * chunk.asked.gpus;
        asked->tasks += chunk.asked.nodes * fmax(chunk.asked.tasks, 1);
    }
    if (!is_select)
        asked->tasks = notation_slots(asked->nodes, asked->cpus, 0).tasks;
    if (most_bytes > 0)
        directive_set_memory(directives, &directives->memory_bytes[MEMORY_PER_NODE], most_bytes);
    if (most_bytes > first_bytes)
        directives_note(directives,
                        "a later kind of chunk has the most memory, but advice changes the first");
    return wanted;
}

static const char *read_placement(struct directives *directives, void *field, const char *text) {
    (void)field;
    directives->is_packed = strcasestr(text, "pack");
    directives->is_exclusive = strcasestr(text, "excl") || strcasestr(text, "singlejob");
    return NULL;
}

static const struct directive resources[] = {
    {"walltime", directive_time, DIRECTIVE(time_sec)},
    {"mem", read_memory, DIRECTIVE(job_bytes)},
    {"pmem", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_CPU])},
    {"vmem", read_address_space, DIRECTIVE(job_bytes)},
    {"pvmem", read_address_space, DIRECTIVE(memory_bytes[MEMORY_PER_CPU])},
    {"select", read_chunks, DIRECTIVE(form.chunks)},
    {"nodes", read_chunks, DIRECTIVE(asked)},
    {"ncpus", directive_count, DIRECTIVE(asked.cpus)},
    {"procs", directive_count, DIRECTIVE(asked.tasks)},
    {"ngpus gpus", directive_count, DIRECTIVE(asked.gpus)},
    {"qos", directive_name, DIRECTIVE(qos)},
    {"place naccesspolicy", read_placement},
    {"nodect " PLACEMENT},
    {0},
};

/* A list such as "walltime=1:00:00,select=2:ncpus=4:mem=8gb", as qsub takes it and an epilogue is told it. */
static const char *pbs_read_resources(struct directives *directives, void *field, const char *text) {
    AUTO_FREE char *copy = strdup(text);
    const char *wanted = copy ? NULL : "readable for lack of memory";
    (void)field;
    for (char *rest = copy, *pair; !wanted && (pair = strsep(&rest, ","));)
        wanted = directive_apply_pair(directives, resources, pair);
    return wanted;
}

/* Moab takes requests of its own in "x=". */
static const char *read_attributes(struct directives *directives, void *field, const char *text) {
    return strncmp(text, "x=", 2) == 0 ? directive_unread(directives, field, text) : NULL;
}

static const struct directive options[] = {
    {",N:", directive_name, DIRECTIVE(name)},
    {",q:", directive_name, DIRECTIVE(queue)},
    {",A:", directive_name, DIRECTIVE(account)},
    {",l:", pbs_read_resources},
    {",n", directive_flag, DIRECTIVE(is_exclusive)},
    {",W:", read_attributes},
    {",L:", directive_unread},
    {",a: ,b: ,c: ,C: ,d: ,D: ,e: ,f ,F: ,h ,I ,j: ,J: ,k: ,K: ,m: ,M: ,o: ,p: ,P: ,r: ,R: ,S: ,t: ,T: ,u: "
     ",v: "
     ",V ,w: ,x ,X ,z version"},
    {0},
};

/* Packed chunks share one node, and advice is still for one chunk. */
static int finish(struct submission *submission, struct error *error) {
    struct directives *directives = &submission->directives;
    struct directive_counts *asked = &directives->asked;
    (void)error;
    if (directives->is_packed && asked->nodes > 1) {
        directives->memory_bytes[MEMORY_PER_NODE] *= asked->nodes;
        directives->form.tasks = asked->nodes;
        directives->form.memory_scale = 1 / asked->nodes;
        *asked =
            (struct directive_counts){1, .tasks = asked->tasks, .cpus = asked->cpus, .gpus = asked->gpus};
        directives_settle(directives);
    }
    if (!asked->nodes && asked->tasks > 0)
        directives->form.options[HR_CPU] = "-l procs=%s";
    return 0;
}

static const struct submit_command pbs_submit_command = {
    "qsub",
    "#PBS",
    options,
    .stdin_name = "STDIN",
    .marker_option = "C",
    .marker_variable = "PBS_DPREFIX",
    .joins_lines = true,
    .allows_stray_words = true,
    .finish = finish,
};

#define SELECT "select="

enum operand { JOB_ID, USER, GROUP, JOB_NAME, REQUESTED = 5, QUEUE = 7, ACCOUNT, EXIT_STATUS };

/* PBS's own reasons for an end are negative, and a signal is added to 256. */
enum { KILLED_FOR_VMEM = -26, KILLED_FOR_MEM = -27, KILLED_FOR_WALLTIME = -29, SIGNALLED = 256 };

/* The file of nodes has a line for each task, or under Torque for each CPU. A node's lines stand together. */
static void read_job(struct allocation *allocation) {
    struct stat status;
    AUTO_FREE char *hosts = notation_read_file(environment_text("PBS_NODEFILE"), &status);
    AUTO_FREE char *gpus = notation_read_file(environment_text("PBS_GPUFILE"), &status);
    double nodes = 0, tasks = notation_count_words(hosts, "\n");
    for (char *rest = hosts, *host, *last = ""; (host = strsep(&rest, "\n")) && *host; last = host)
        nodes += strcmp(host, last) != 0;
    const char *server = strchr(allocation->job_id, '.');
    if (server)
        TEXT_SET(allocation->cluster, "%.*s", (int)strcspn(server + 1, "."), server + 1);
    double cpus = fmax(tasks, nodes * allocation->cpus);
    allocation->shape = (struct job_shape){nodes, tasks, tasks > 0 ? floor(cpus / tasks) : 0, cpus,
                                           nodes * notation_variable("NGPUS")};
    if (allocation->cpus > 0)
        return;
    allocation->cpus = notation_variable("PBS_NUM_PPN");
    allocation->shape = notation_slots(nodes, tasks, notation_count_words(gpus, "\n"));
}

/* The time used is refreshed only every few minutes, so the start counts where it shows more. */
static double used_sec(const char *answer, double now_epoch_sec) {
    struct tm start = {.tm_isdst = -1};
    double told_sec = notation_clock_sec(notation_find(answer, "resources_used.walltime"));
    if (!strptime(notation_find(answer, "stime"), "%a %b %d %H:%M:%S %Y", &start))
        return told_sec;
    double since_sec = now_epoch_sec - (double)mktime(&start);
    /* A far larger gap is time spent suspended, which PBS does not count. */
    return since_sec > told_sec && since_sec < told_sec + 600 ? since_sec : told_sec;
}

static void ask(struct inquiry *inquiry, unsigned topics, struct job_status *status) {
    const char *answer = inquiry_ask(inquiry, 0, ""), *chunks = notation_find(answer, "Resource_List.select");
    double limit_sec = notation_clock_sec(notation_find(answer, "Resource_List.walltime"));
    (void)topics;
    status->has_time = *notation_find(answer, "job_state");
    status->left_sec = limit_sec > 0 ? limit_sec - used_sec(answer, inquiry->start_epoch_sec) : INFINITY;
    if (notation_amount(notation_find(answer, "Resource_List.nodect")) <= 1)
        status->memory_bytes = (double)notation_size(notation_find(answer, "Resource_List.mem"), false);
    if (status->memory_bytes == 0 && *notation_find(answer, "Resource_List.pmem"))
        status->basis = MEMORY_PER_CPU;
    /* qstat folds a long value with a newline and a tab. */
    for (const char *lead = SELECT; *chunks; lead = "") {
        int length = (int)strcspn(chunks, "\n");
        TEXT_ADD(status->chunks, "%s%.*s", lead, length, chunks);
        chunks = strncmp(chunks + length, "\n\t", 2) == 0 ? chunks + length + 2 : "";
    }
}

/* Sets KEY=VALUE in the first kind of chunk, which runs the script, and empties the value. */
static void set_in_chunk(struct request_text *chunks, const char *key, char *value) {
    if (!*value)
        return;
    const struct request_text old = *chunks;
    const char *end = strchrnul(old.text, '+'), *part = strchr(old.text, '=');
    /* A part follows a colon, or "select=" itself where the count of chunks is left out. */
    while (part < end && strncasecmp(part + 1, key, strlen(key)) != 0)
        part += 1 + strcspn(part + 1, ":+");
    const char *rest = part < end ? part + 1 + strcspn(part + 1, ":+") : end;
    TEXT_SET(chunks->text, "%.*s%c%s%s%s", (int)(part - old.text), old.text, part < end ? *part : ':', key,
             value, rest);
    *value = '\0';
}

/* PBS refuses mem and ncpus beside select, and Torque's ppn takes the place of ncpus. */
static void write_chunks(const struct request_form *form, struct phrase *figures, struct request_text *text) {
    const char *asked = form->chunks;
    bool is_select = strncasecmp(asked, SELECT, strlen(SELECT)) == 0;
    if (!strchr(asked, '=') || !(*figures[HR_CPU].text || (is_select && *figures[HR_MEMORY].text)))
        return;
    /* Part of a line must not pass for the whole. */
    if (strlen(asked) == REQUEST_CHUNKS_SIZE - 1)
        TEXT_SET(text->text, "-l %.*s...", (int)strcspn(asked, "=") + 1, asked);
    else
        TEXT_SET(text->text, "-l %s", asked);
    set_in_chunk(text, is_select ? "ncpus=" : "ppn=", figures[HR_CPU].text);
    if (is_select)
        set_in_chunk(text, "mem=", figures[HR_MEMORY].text);
    text_make_printable(text->text);
}

/* The owner chooses the name, so it comes last, where it cannot pass for another line. */
static bool read_hook(struct hook_context *context, char *const *operands) {
    size_t count = 0;
    while (operands[count])
        count++;
    if (count <= GROUP)
        return false;
    TEXT_SET(context->job_id, "%s", operands[JOB_ID]);
    TEXT_SET(context->user, "%s", operands[USER]);
    TEXT_SET(context->group, "%s", operands[GROUP]);
    if (count > EXIT_STATUS)
        TEXT_SET(context->ending, "status=%s\nqueue=%s\nrequested=%.300s\nname=%s", operands[EXIT_STATUS],
                 operands[QUEUE], operands[REQUESTED], operands[JOB_NAME]);
    return true;
}

static void read_ending(const char *ending, struct job_status *status) {
    struct directives asked = {&scheduler_pbs};
    long code = strtol(notation_find(ending, "status"), NULL, 10);
    pbs_read_resources(&asked, NULL, notation_line(ending, "requested").text);
    directives_settle(&asked);
    struct hr_request request = directives_request(&asked);
    *status = (struct job_status){.memory_bytes = (double)request.memory_bytes,
                                  .limit_sec = request.time_sec,
                                  .cpus = asked.asked.cpus > 0 ? request.cpus : 0,
                                  .has_status = code < 0,
                                  .has_wait_status = code >= 0 && *ending,
                                  .status = code == KILLED_FOR_WALLTIME ? HR_TIMEOUT : HR_CANCELLED,
                                  .wait_status = code > SIGNALLED ? (int)(code & 0x7f)
                                                                  : W_EXITCODE((int)(code & 0xff), 0)};
    if (code == KILLED_FOR_MEM || code == KILLED_FOR_VMEM)
        status->status = HR_OOM;
    TEXT_SET(status->name, "%s", notation_line(ending, "name").text);
    TEXT_SET(status->queue, "%s", notation_line(ending, "queue").text);
}

const struct scheduler scheduler_pbs = {
    "PBS",
    SYNTAX_PBS,
    {{"-l mem=%s", "-l walltime=%s", "-l ncpus=%s"},
     " ",
     "mb",
     "gb",
     CLOCK_HOURS,
     {NULL, "-l pmem=%s"},
     .node_chunks = SELECT,
     .adjust = write_chunks},
    .daemon = "pbs_mom",
    .cgroups = "pbs_jobs*/jobid/$J torque/$J",
    .read_job = read_job,
    .id_variable = "PBS_JOBID",
    .name_variable = "PBS_JOBNAME",
    .index_variables = {"PBS_ARRAY_INDEX", "PBS_ARRAYID"},
    .queue_variable = "PBS_QUEUE",
    .account_variable = "PBS_ACCOUNT",
    .cpus_variable = "NCPUS",
    .node_variable = "PBS_NODENUM",
    .folder_variable = "PBS_O_WORKDIR",
    .commands = (const char *const[]){"qstat -f $J", NULL},
    .ask = ask,
    .topics = TOPIC_TIME_LEFT | TOPIC_REQUEST,
    .submit = &pbs_submit_command,
    .read_hook = read_hook,
    .read_ending = read_ending,
};
