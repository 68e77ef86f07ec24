/* What `sacct --json` and slurmrestd write: one document, with a list of jobs that each have their steps.
 * Each job and step becomes the row that `sacct --parsable2` would have printed. */
#include "history/import/formats.h"

#include "scheduler/notation.h"
#include "text/json.h"
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Before 23.02, Slurm writes a number that is not set as one of the two highest of 32 bits. */
#define UNSET_NUMBER 4294967294.0

#define MAX_JOB_BYTES (64 << 20)

struct json_field {
    const char *column, *path;
};

static const struct json_field job_fields[] = {{"JobIDRaw", "job_id"},
                                               {"JobName", "name"},
                                               {"State", "state/current"},
                                               {"User", "user"},
                                               {"Partition", "partition"},
                                               {"Account", "account"},
                                               {"QOS", "qos"},
                                               {"Cluster", "cluster"},
                                               {"Restarts", "restart_cnt"},
                                               {"Submit", "time/submission"},
                                               {"Start", "time/start"},
                                               {"End", "time/end"},
                                               {"Elapsed", "time/elapsed"},
                                               {"TimelimitRaw", "time/limit"},
                                               {"TotalCPU", "time/total/seconds"},
                                               {"ReqCPUS", "required/CPUs"},
                                               {"NNodes", "allocation_nodes"},
                                               {"NodeList", "nodes"},
                                               {"AllocTRES", "tres/allocated"},
                                               {"ReqTRES", "tres/requested"},
                                               {"WorkDir", "working_directory"},
                                               {"Comment", "comment/job"},
                                               {"AdminComment", "comment/administrator"},
                                               {"SubmitLine", "submit_line"},
                                               {0}};

/* What a step used is listed as "requested". */
static const struct json_field step_fields[] = {{"State", "state"},
                                                {"Elapsed", "time/elapsed"},
                                                {"TotalCPU", "time/total/seconds"},
                                                {"NNodes", "nodes/count"},
                                                {"NTasks", "tasks/count"},
                                                {"AllocTRES", "tres/allocated"},
                                                {"TRESUsageInMax", "tres/requested/max"},
                                                {"TRESUsageInAve", "tres/requested/average"},
                                                {"TRESUsageInTot", "tres/requested/total"},
                                                {0}};

struct cell {
    char text[512];
};

static const json_t *find(const json_t *value, const char *path) {
    for (size_t length; *path; path += length + (path[length] == '/')) {
        char key[32] = "";
        length = strcspn(path, "/");
        value = json_object_get(value, memcpy(key, path, MIN(length, sizeof key - 1)));
    }
    return value;
}

/* NAN if it is not set. From 23.02 on, such a number is an object that says whether it is. */
static double number_of(const json_t *value) {
    if (json_is_object(value))
        value = json_is_true(find(value, "set")) && !json_is_true(find(value, "infinite"))
                    ? find(value, "number")
                    : NULL;
    double number = json_is_number(value) ? json_number_value(value) : NAN;
    if (json_is_string(value))
        value_number(json_string_value(value), &number);
    return number == UNSET_NUMBER || number == UNSET_NUMBER + 1 ? NAN : number;
}

static const char *text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

/* A list has either trackable resources, or a state and then its flags. A flag such as REQUEUED says more. */
static void add_item(struct cell *cell, const json_t *item) {
    const char *name = text_of(find(item, "name"));
    if (number_of(find(item, "count")) >= 0)
        TEXT_ADD(cell->text, "%s%s%s%s=%.0f", *cell->text ? "," : "", text_of(find(item, "type")),
                 *name ? "/" : "", name, number_of(find(item, "count")));
    else if (json_is_string(item) &&
             (!*cell->text || notation_slurm_state(text_of(item), &(enum hr_status){0})))
        TEXT_SET(cell->text, "%s", text_of(item));
}

/* Slurm writes 0 for a date that has not come yet. */
static struct cell cell_of(const json_t *value, const char *column) {
    struct cell cell = {""};
    if (number_of(value) == 0 && notation_is_listed("Submit Start End", column))
        return cell;
    if (!json_is_string(value) && number_of(value) >= 0)
        TEXT_SET(cell.text, "%.0f", number_of(value));
    else
        TEXT_SET(cell.text, "%s", text_of(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        add_item(&cell, json_array_get(value, i));
    return cell;
}

static struct cell id_of(const json_t *job) {
    struct cell id = cell_of(find(job, "job_id"), "JobID");
    if (number_of(find(job, "array/job_id")) > 0 && number_of(find(job, "array/task_id")) >= 0)
        TEXT_SET(id.text, "%.0f_%.0f", number_of(find(job, "array/job_id")),
                 number_of(find(job, "array/task_id")));
    else if (number_of(find(job, "het/job_id")) > 0 && number_of(find(job, "het/job_offset")) >= 0)
        TEXT_SET(id.text, "%.0f+%.0f", number_of(find(job, "het/job_id")),
                 number_of(find(job, "het/job_offset")));
    return id;
}

/* Before 23.11 every job that was not ended by a signal has the code 0. So a failed job with that code gets
 * no code. */
static struct cell exit_of(const json_t *job) {
    struct cell cell = {""};
    double code = fmax(number_of(find(job, "exit_code/return_code")), 0);
    double signal = fmax(
        fmax(number_of(find(job, "exit_code/signal/id")), number_of(find(job, "exit_code/signal/signal_id"))),
        0);
    if (find(job, "exit_code") &&
        (code + signal > 0 || strcmp(cell_of(find(job, "state/current"), "State").text, "FAILED") != 0))
        TEXT_SET(cell.text, "%.0f:%.0f", signal > 0 ? 0 : code, signal);
    return cell;
}

static int read_object(struct import *import, const json_t *object, const struct json_field *fields,
                       const char *id) {
    struct row row = {import, sacct_format.columns};
    struct cell cells[COUNT_OF(job_fields)], exit = exit_of(object);
    char missing[128];
    for (size_t i = 0; fields[i].column; i++) {
        cells[i] = cell_of(find(object, fields[i].path), fields[i].column);
        row_set(&row, fields[i].column, find(object, fields[i].path) ? cells[i].text : NULL);
    }
    row_set(&row, "JobID", id);
    row_set(&row, "ExitCode", exit.text);
    if (fields == job_fields && row_missing(&row, &sacct_format, missing, sizeof missing) > 0)
        return import_skip(import, NULL, "the job has no times of sacct's");
    return sacct_format.read_row(&row);
}

/* Only the steps that srun started are numbered. */
static int read_job(struct import *import, const json_t *job) {
    struct cell id = id_of(job), step_id;
    const json_t *steps = find(job, "steps");
    int result = read_object(import, job, job_fields, id.text);
    for (size_t i = 0; result >= 0 && i < json_array_size(steps); i++) {
        const char *name = text_of(find(json_array_get(steps, i), "step/name"));
        TEXT_SET(step_id.text, "%.64s.%s", id.text,
                 notation_is_listed("batch extern interactive", name) ? name : "0");
        result = read_object(import, json_array_get(steps, i), step_fields, step_id.text);
    }
    return result;
}

/* The file's text, which is taken a byte at a time so that the parser reads nothing past one job. */
struct json_source {
    struct import *import;
    const char *at;
    size_t job_bytes;
    int result; /* of reading the latest line */
};

/* Returns '\0' at the end of the file. */
static char peek(struct json_source *source) {
    while (!*source->at && source->result > 0) {
        char *line;
        source->result = lines_next(source->import->lines, &line, source->import->error);
        source->at = source->result > 0 ? line : "";
    }
    return *source->at;
}

static char peek_past(struct json_source *source, const char *skipped) {
    while (peek(source) && strchr(skipped, *source->at))
        source->at++;
    return *source->at;
}

static size_t give_byte(void *buffer, size_t size, void *context) {
    struct json_source *source = context;
    (void)size;
    if (!peek(source) || ++source->job_bytes > MAX_JOB_BYTES)
        return 0;
    *(char *)buffer = *source->at++;
    return 1;
}

static bool enter_jobs(struct json_source *source) {
    while (peek(source)) {
        const char *key = strstr(source->at, "\"jobs\"");
        source->at = key ? key + strlen("\"jobs\"") : "";
        if (key && peek_past(source, " \t") == ':' && peek_past(source, " \t:") == '[')
            return *source->at++;
    }
    return false;
}

static int read_jobs(struct json_source *source) {
    struct import *import = source->import;
    while (peek_past(source, " \t,") != ']') {
        json_error_t cause;
        source->job_bytes = 0;
        AUTO_JSON json_t *job =
            json_load_callback(give_byte, source, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &cause);
        if (!job && source->job_bytes > MAX_JOB_BYTES)
            return lines_refuse(import->lines, import->error,
                                "a job has over %d MiB of JSON: export it with --parsable2",
                                MAX_JOB_BYTES >> 20);
        if (!job)
            return source->result < 0 ? source->result
                                      : lines_refuse(import->lines, import->error,
                                                     "sacct's JSON is cut short or damaged: %s", cause.text);
        int result = read_job(import, job);
        if (result < 0)
            return result;
    }
    return 0;
}

/* A trace's line may have a key "meta" too, but it has a status of its own. */
static bool starts_document(const char *line) {
    line += strspn(line, " \t{");
    bool is_whole = strstr(line, "\"status\"") && !strstr(line, "\"jobs\"");
    return (fnmatch("\"meta\"*:*{*", line, 0) == 0 || fnmatch("\"jobs\"*:*\\[*", line, 0) == 0) && !is_whole;
}

/* Several documents may follow one another. */
int sacct_json_read(struct import *import, char *line) {
    if (!starts_document(line))
        return 1;
    struct json_source source = {import, line, .result = 1};
    int result = 0;
    size_t lists = 0;
    import->format = "sacct's JSON";
    for (; result == 0 && enter_jobs(&source); lists++)
        result = read_jobs(&source);
    if (result == 0 && lists == 0 && source.result == 0)
        return lines_refuse(import->lines, import->error,
                            "this JSON has no list of \"jobs\": export it with 'sacct --json'");
    int finished = sacct_format.finish(import);
    return result < 0 ? result : source.result < 0 ? source.result : finished < 0 ? finished : 0;
}
