/* sbatch's options, up to Slurm 26.05. */
#include "os/environment.h"
#include "scheduler/submission.h"
#include "slurm/slurm.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define MOST_FIGURE 1e15

/* Minutes, M:S or H:M:S; after "DAYS-", hours, H:M or H:M:S. It is rounded up to minutes. */
static const char *read_time(struct directives *directives, void *seconds, const char *text) {
    static const char *const paddings[2][3] = {{":0", "", ""}, {":0:0", ":0", ""}};
    bool is_endless =
        strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0 || strcmp(text, "-1") == 0;
    const char *clock = text + strspn(text, DIGITS);
    bool has_days = clock > text && *clock == '-';
    clock = has_days ? clock + 1 : text;
    size_t colons = 0;
    for (const char *at = clock; *at; at++)
        colons += *at == ':';
    char full[64] = "none";
    if (is_endless)
        TEXT_SET(full, "0");
    else if (colons < 3 && isdigit((unsigned char)*clock) && !strchr(clock, '.') && strlen(text) < 40)
        TEXT_SET(full, "%.*s%s%s%s", has_days ? (int)(clock - text - 1) : 0, text, has_days ? ":" : "", clock,
                 paddings[has_days][colons]);
    const char *wanted = directive_time(directives, seconds, full);
    *(double *)seconds = 60 * ceil(*(double *)seconds / 60);
    return wanted;
}

/* Whole MiB, or a whole number with a unit, which is rounded up to MiB. */
static const char *read_memory(struct directives *directives, void *bytes, const char *text) {
    static const char units[] = "KMGT";
    const char *end = text + strspn(text, DIGITS);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : units + 1;
    double mib = unit ? ceil(strtod(text, NULL) * pow(1024, (double)(unit - units - 1))) : 0;
    if (end == text || !unit || mib > MOST_FIGURE || (*end && end[1] && strcasecmp(end + 1, "b") != 0))
        return "a whole amount of memory, such as 4G or 1500M";
    directive_set_memory(directives, bytes, mib * MIB);
    return NULL;
}

/* A count may end in k or m, for 1024 or its square. */
static const char *scan_count(const char *text, double *count) {
    const char *end = text + strspn(text, DIGITS);
    double factor = tolower((unsigned char)*end) == 'k' ? KIB : tolower((unsigned char)*end) == 'm' ? MIB : 1;
    *count = end > text ? factor * (double)strtoull(text, NULL, 10) : 0;
    return end > text && *count < MOST_FIGURE ? end + (factor > 1) : NULL;
}

static const char *read_count(struct directives *directives, void *count, const char *text) {
    const char *wanted = directive_count(directives, count, text);
    return wanted || *(double *)count > 0 ? wanted : "a count above 0";
}

/* The job may start on the least of "2-4", "1,2,4" or "2-8:2". */
static const char *read_nodes(struct directives *directives, void *nodes, const char *text) {
    double least = INFINITY, count;
    (void)directives;
    for (const char *at = text, *sign = ","; (at = scan_count(at, &count)); sign = at++) {
        least = *sign == ',' ? fmin(least, count) : least;
        *(double *)nodes = least;
        if (!*at && (*sign != '-' || count >= least))
            return NULL;
        if (!*at || !strchr(",-:", *at))
            break;
    }
    return "a count of nodes, such as 4 or 2-4";
}

/* Such as "a,b[1-3,7]". A name with a slash is a file's. */
static const char *read_hosts(struct directives *directives, void *nodes, const char *text) {
    double total = 0, names = 1, numbers = 0;
    if (strchr(text, '/'))
        return directive_unread(directives, nodes, text);
    for (const char *at = text; *at; at++) {
        for (char *end; *at == '[' || (*at == ',' && numbers > 0); at = end) {
            double first = (double)strtoul(at + 1, &end, 10);
            numbers += *end == '-' ? fmax((double)strtoul(end + 1, &end, 10) - first + 1, 1) : 1;
        }
        names *= fmax(numbers, 1);
        numbers = 0;
        if (!*at)
            break;
        if (!strchr(", ", *at) && strchr(", ", at[1]))
            total += names, names = 1;
    }
    *(double *)nodes = fmin(total, MOST_FIGURE);
    return NULL;
}

/* Adds up "2" or "a100:2,v100:1". */
static const char *read_gpus(struct directives *directives, void *gpus, const char *text) {
    (void)directives;
    *(double *)gpus = 0;
    for (const char *at = text, *end; *at; at = end + (*end == ',')) {
        double count;
        end = strchrnul(at, ',');
        const char *last = end;
        while (last > at && last[-1] != ':' && last[-1] != '=')
            last--;
        *(double *)gpus += scan_count(last, &count) == end ? count : 1;
    }
    return strchr(text, '$') ? "a count of GPUs, such as 2 or a100:2" : NULL;
}

/* Such as "gpu:a100:2,scratch:10G", or for each task "cpu=4,gres/gpu=1". */
static const char *read_resources(struct directives *directives, void *gpus, const char *text) {
    char list[1024], *rest = list;
    const char *wanted = NULL;
    TEXT_SET(list, "%s", text);
    *(double *)gpus = 0;
    for (char *item; !wanted && (item = strsep(&rest, ","));) {
        double count = 0;
        item += strncmp(item, "gres", 4) == 0 && item[4] && strchr(":/", item[4]) ? 5 : 0;
        if (strncmp(item, "gpu", 3) == 0 && strchr(":=", item[3]))
            wanted = read_gpus(directives, &count, item);
        else if (strncmp(item, "cpu", 3) == 0 && item[3] && strchr(":=", item[3]))
            wanted = read_count(directives, &directives->asked.task_cpus, item + 4);
        else if (*item && strcasecmp(item, "none") != 0)
            directive_unread(directives, NULL, item);
        *(double *)gpus += count;
    }
    return wanted;
}

/* "SOCKETS[:CORES[:THREADS]]", where "*" is any. */
static const char *read_layout(struct directives *directives, void *field, const char *text) {
    double *const counts[] = {&directives->asked.sockets, &directives->asked.cores,
                              &directives->asked.threads};
    (void)field;
    for (size_t i = 0; i < 3 && *text; i++, text = strchrnul(text, ':'), text += *text == ':')
        scan_count(text, counts[i]);
    return NULL;
}

/* With "user" or "mcs" the job gets only the CPUs that it asks for. */
static const char *read_exclusive(struct directives *directives, void *is_exclusive, const char *text) {
    (void)directives;
    *(bool *)is_exclusive = !*text || strcasecmp(text, "exclusive") == 0 || strcasecmp(text, "topo") == 0;
    return NULL;
}

static const struct directive options[] = {
    {"job-name,J:", directive_name, DIRECTIVE(name)},
    {"partition,p:", directive_name, DIRECTIVE(queue)},
    {"qos,q:", directive_name, DIRECTIVE(qos)},
    {"account,A:", directive_name, DIRECTIVE(account)},
    {"time,t:", read_time, DIRECTIVE(time_sec)},
    {"mem:", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_NODE])},
    {"mem-per-cpu:", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_CPU])},
    {"+mem-per-gpu:", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_GPU])},
    {"nodes,N:", read_nodes, DIRECTIVE(asked.nodes)},
    {"nodelist,w:", read_hosts, DIRECTIVE(asked.named_nodes)},
    {"sockets-per-node:", directive_count, DIRECTIVE(asked.sockets)},
    {"cores-per-socket:", directive_count, DIRECTIVE(asked.cores)},
    {"threads-per-core:", directive_count, DIRECTIVE(asked.threads)},
    {"extra-node-info,B:", read_layout},
    {"ntasks,n:", read_count, DIRECTIVE(asked.tasks)},
    {"ntasks-per-node: tasks-per-node:", read_count, DIRECTIVE(asked.node_tasks)},
    {"ntasks-per-socket:", directive_count, DIRECTIVE(asked.socket_tasks)},
    {"+ntasks-per-gpu: +ntasks-per-tres:", read_count, DIRECTIVE(asked.gpu_tasks)},
    {"cpus-per-task,c:", read_count, DIRECTIVE(asked.task_cpus)},
    {"+cpus-per-gpu:", read_count, DIRECTIVE(asked.gpu_cpus)},
    {"mincpus:", directive_count, DIRECTIVE(asked.node_cpus)},
    {"gres:", read_resources, DIRECTIVE(asked.node_gpus)},
    {"++tres-per-task:", read_resources, DIRECTIVE(asked.task_gpus)},
    {"+gpus,G:", read_gpus, DIRECTIVE(asked.gpus)},
    {"+gpus-per-node:", read_gpus, DIRECTIVE(asked.node_gpus)},
    {"+gpus-per-socket:", read_gpus, DIRECTIVE(asked.socket_gpus)},
    {"+gpus-per-task:", read_gpus, DIRECTIVE(asked.task_gpus)},
    {"exclusive?", read_exclusive, DIRECTIVE(is_exclusive)},
    {"overcommit,O", directive_flag, DIRECTIVE(overcommits)},
    {"nodefile,F: core-spec,S: thread-spec: deadline: time-min: ++mem-update: ++resources:",
     directive_unread},
    {"acctg-freq: array,a: batch: bb: bbf: begin,b: chdir,D: cluster: cluster-constraint: clusters,M: "
     "comment: "
     "constraint,C: +container: +context: contiguous cpu-freq: delay-boot: dependency,d: distribution,m: "
     "error,e: "
     "exclude,x: export: export-file: get-user-env? gid: +gpu-bind: +gpu-freq: gres-flags: help,h hint: "
     "hold,H "
     "ignore-pbs input,i: kill-on-invalid-dep: licenses,L: mail-type: mail-user: mcs-label: mem-bind: "
     "network: "
     "nice? no-kill,k? no-requeue ntasks-per-core: open-mode: output,o: oversubscribe,s parsable power: "
     "+prefer: "
     "priority: profile: propagate? quiet,Q reboot requeue? reservation: signal: spread-job switches: "
     "test-only "
     "tmp: uid: usage use-min-nodes verbose,v version,V wait,W wait-all-nodes: wckey: wrap: "
     "++consolidate-segments ++container-id: ++container-type: ++extra: ++oom-kill-step? ++resv-ports? "
     "++segment: ++spread-segments ++stepmgr ++tres-bind:"},
    {0},
};

/* sbatch also takes the commonest lines of PBS and LSF, in its own units, and lets them overrule its own. */
static const char *read_pbs_nodes(struct directives *directives, void *field, const char *text) {
    const char *each = strstr(text, "ppn=");
    double *nodes = field;
    *nodes = isdigit((unsigned char)*text) ? (double)strtoul(text, NULL, 10) : *nodes;
    if (each)
        directives->asked.tasks = fmax(*nodes, 1) * (double)strtoul(each + strlen("ppn="), NULL, 10);
    return NULL;
}

static const char *read_pbs_list(struct directives *directives, void *field, const char *text) {
    static const struct directive keys[] = {
        {"walltime cput pcput", read_time, DIRECTIVE(time_sec)},
        {"mem", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_NODE])},
        {"nodes", read_pbs_nodes, DIRECTIVE(asked.nodes)},
        {"select", read_count, DIRECTIVE(asked.nodes)},
        {"ncpus", read_count, DIRECTIVE(asked.node_cpus)},
        {"mpiprocs", read_count, DIRECTIVE(asked.node_tasks)},
        {"naccelerators", directive_count, DIRECTIVE(asked.node_gpus)},
        {0},
    };
    char list[1024], *rest = list;
    const char *wanted = NULL;
    (void)field;
    TEXT_SET(list, "%s", text);
    while (rest && !wanted)
        wanted = directive_apply_pair(directives, keys,
                                      strsep(&rest, strncasecmp(rest, "select=", 7) == 0 ||
                                                            strncasecmp(rest, "ncpus=", 6) == 0 ||
                                                            strncasecmp(rest, "mpiprocs=", 9) == 0
                                                        ? ",:"
                                                        : ","));
    return wanted;
}

static const char *read_lsf_tasks(struct directives *directives, void *tasks, const char *text) {
    return read_count(directives, tasks, strchr(text, ',') ? strchr(text, ',') + 1 : text);
}

static const char *read_lsf_memory(struct directives *directives, void *bytes, const char *text) {
    char size[64];
    TEXT_SET(size, "%s%s", text, text[strspn(text, DIGITS)] ? "" : "K");
    return read_memory(directives, bytes, size);
}

static const struct submit_command foreign_commands[] = {
    {"sbatch", "#BSUB",
     (const struct directive[]){{"J:", directive_name, DIRECTIVE(name)},
                                {"q:", directive_name, DIRECTIVE(queue)},
                                {"n:", read_lsf_tasks, DIRECTIVE(asked.tasks)},
                                {"M:", read_lsf_memory, DIRECTIVE(memory_bytes[MEMORY_PER_CPU])},
                                {"W:", read_time, DIRECTIVE(time_sec)},
                                {"x", directive_flag, DIRECTIVE(is_exclusive)},
                                {"cwd: e: m: o:"},
                                {0}},
     OPTIONS_JOINED_WORDS, .reads_whole_script = true},
    {"sbatch", "#PBS",
     (const struct directive[]){
         {",N:", directive_name, DIRECTIVE(name)},
         {",q:", directive_name, DIRECTIVE(queue)},
         {",A:", directive_name, DIRECTIVE(account)},
         {",l:", read_pbs_list},
         {",a: ,c: ,C: ,e: ,h ,I ,j: ,J: ,k: ,m: ,M: ,o: ,p: ,r: ,S: ,t: ,u: ,v: ,V ,W: ,z"},
         {0}},
     .reads_whole_script = true},
};

static int read_foreign(struct submission *submission, const struct submission *line, struct error *error) {
    if (submission_option(line, "ignore-pbs") || submission_option(submission, "ignore-pbs") ||
        getenv("SBATCH_IGNORE_PBS"))
        return 0;
    for (size_t i = 0; i < 2; i++) {
        char start[8];
        TEXT_SET(start, "\n%s", foreign_commands[i].marker);
        if (!strstr(submission->text, start))
            continue;
        TEXT_SET(submission->notes.place, "%s", submission->path ? submission->path : "stdin");
        directives_note(&submission->directives, "sbatch also reads the %s lines, unless given --ignore-pbs",
                        start + 1);
        return submission_read_lines(submission, &foreign_commands[i], start + 1, error);
    }
    return 0;
}

/* Of the ways to ask for memory, one that is written overrules those that variables give. */
static int choose_memory(struct submission *submission, struct error *error) {
    static const char *const ways[MEMORY_BASIS_COUNT][2] = {{"mem", "SBATCH_MEM_PER_NODE"},
                                                            {"mem-per-cpu", "SBATCH_MEM_PER_CPU"},
                                                            {"mem-per-gpu", "SBATCH_MEM_PER_GPU"}};
    size_t written = 0, inherited = 0;
    enum memory_basis chosen = 0;
    for (enum memory_basis basis = 0; basis < MEMORY_BASIS_COUNT; basis++) {
        const char *value = submission_option(submission, ways[basis][0]);
        if (value && strcmp(value, environment_text(ways[basis][1])) == 0)
            inherited++;
        else if (value)
            written++, chosen = basis;
    }
    if (written && inherited)
        read_memory(&submission->directives, &submission->directives.memory_bytes[chosen],
                    submission_option(submission, ways[chosen][0]));
    if ((written ? written : inherited) > 1)
        return error_set(error, -EINVAL,
                         "%s: sbatch takes only one of --mem, --mem-per-cpu and --mem-per-gpu",
                         submission->notes.place);
    return 0;
}

static int finish(struct submission *submission, struct error *error) {
    struct directives *directives = &submission->directives;
    struct directive_counts *asked = &directives->asked;
    if (asked->task_cpus && asked->gpu_cpus)
        return error_set(error, -EINVAL, "%s: sbatch takes --cpus-per-task or --cpus-per-gpu, not both",
                         submission->notes.place);
    /* Without a count of tasks, each part of a node that is asked for gets one. */
    double parts = fmax(asked->sockets, 1) * fmax(asked->cores, 1) * fmax(asked->threads, 1);
    if (!asked->tasks && !asked->node_tasks && !asked->socket_tasks && parts > 1 &&
        (asked->nodes || submission_option(submission, "extra-node-info"))) {
        asked->tasks = fmax(asked->nodes, 1) * parts;
        directives_settle(directives);
    }
    if (directives->is_exclusive)
        directives->shape.cpus = directives->node.cpus = 0;
    if (directives->is_exclusive && !asked->task_cpus)
        directives->shape.task_cpus = 0;
    bool is_by_gpu = asked->gpu_cpus > 0 && directives->node.gpus > 0;
    directives->form.tasks = is_by_gpu ? directives->node.gpus : directives->node.tasks;
    directives->form.options[HR_CPU] = is_by_gpu ? "--cpus-per-gpu=%s" : NULL;
    return choose_memory(submission, error);
}

const struct submit_command slurm_submit_command = {
    "sbatch",
    "#SBATCH",
    options,
    .stdin_name = "sbatch",
    .variables =
        "SBATCH_ACCOUNT=account SBATCH_ARRAY_INX=array SBATCH_CLUSTERS=clusters SLURM_CLUSTERS=clusters "
        "SBATCH_CONSTRAINT=constraint SBATCH_CORE_SPEC=core-spec SBATCH_CPUS_PER_GPU=cpus-per-gpu "
        "SBATCH_ERROR=error SBATCH_EXCLUSIVE=exclusive SBATCH_EXPORT=export SBATCH_GPUS=gpus "
        "SBATCH_GPUS_PER_NODE=gpus-per-node SBATCH_GPUS_PER_SOCKET=gpus-per-socket "
        "SBATCH_GPUS_PER_TASK=gpus-per-task SBATCH_GRES=gres SBATCH_INPUT=input SBATCH_JOB_NAME=job-name "
        "SBATCH_MEM_PER_CPU=mem-per-cpu SBATCH_MEM_PER_GPU=mem-per-gpu SBATCH_MEM_PER_NODE=mem "
        "SBATCH_NO_REQUEUE=no-requeue SBATCH_OPEN_MODE=open-mode SBATCH_OUTPUT=output "
        "SBATCH_OVERCOMMIT=overcommit SBATCH_PARTITION=partition SBATCH_QOS=qos SBATCH_REQUEUE=requeue "
        "SBATCH_RESERVATION=reservation SBATCH_SIGNAL=signal SBATCH_THREADS_PER_CORE=threads-per-core "
        "SBATCH_THREAD_SPEC=thread-spec SBATCH_TIMELIMIT=time SBATCH_TRES_PER_TASK=tres-per-task "
        "SBATCH_WAIT=wait",
    .has_components = true,
    .read_more = read_foreign,
    .finish = finish,
};
