/* The table of attributes: what is known of a job before it starts, as keys and values.
 *
 * To add one, add a row at the end and call hr_job_set where its value is known. The rows up to
 * "command" are stored in fields of struct hr_job. Later rows, and keys that no row lists, are
 * stored in the job's `extra` array, which whoever builds the job provides:
 *
 *     struct hr_attribute extra[8];
 *     struct hr_job job = {.name = "align", .extra = extra, .extra_capacity = 8};
 *     hr_job_set(&job, &(struct hr_attribute){"account", "physics"});
 */
#ifndef HEADROOM_ATTRIBUTES_H
#define HEADROOM_ATTRIBUTES_H

#include <headroom/run.h>

HR_BEGIN_DECLS

/* The constant, then the fields of struct hr_attribute_row.
 *
 * "cpus", "tasks" and "gpus" are the whole job's, and memory is that of one node. "job_id" is the batch
 * system's, and "try" counts a requeued job's starts from 0. The owner's requests are there if headroom
 * changed them. "script_hash" is of a script's whole text. "unvaried" has fingerprints in place of
 * the numbers from scripts and settings files that the run does not keep. "reads_limit" is 1 for a submitted
 * job that was seen to go by its memory limit. "script_shape" has digests of a shell script's programs and of
 * their arguments. "outputs" has fingerprints of the files that a run's command named and the run wrote.
 * "steps" counts those that a site's hooks saw a job start. */
#define HR_ATTRIBUTES(ROW)                                                                  \
    ROW(HR_ATTR_ID, "id", "id", HR_UNIT_TEXT, 1)                                            \
    ROW(HR_ATTR_USER, "user", "user", HR_UNIT_TEXT, 0.01)                                   \
    ROW(HR_ATTR_NAME, "name", "name", HR_UNIT_TEXT, 1)                                      \
    ROW(HR_ATTR_ARGUMENTS, "arguments", "arguments", HR_UNIT_TEXT, 0.1)                     \
    ROW(HR_ATTR_FOLDER, "folder", "folder", HR_UNIT_TEXT, 0.5)                              \
    ROW(HR_ATTR_LABEL, "label", "label", HR_UNIT_TEXT, 0.4)                                 \
    ROW(HR_ATTR_NODE, "node", "node type", HR_UNIT_TEXT, 1)                                 \
    ROW(HR_ATTR_QUEUE, "queue", "queue", HR_UNIT_TEXT, 0.5)                                 \
    ROW(HR_ATTR_SUBMIT, "submit", "submitted", HR_UNIT_DATE, 1)                             \
    ROW(HR_ATTR_START, "start", "started", HR_UNIT_DATE, 1)                                 \
    ROW(HR_ATTR_CPUS, "cpus", "CPUs", HR_UNIT_CORES, 1)                                     \
    ROW(HR_ATTR_INPUT, "input_bytes", "input", HR_UNIT_BYTES, 1)                            \
    ROW(HR_ATTR_REQUESTED_MEMORY, "requested_memory", "requested memory", HR_UNIT_BYTES, 1) \
    ROW(HR_ATTR_REQUESTED_TIME, "requested_walltime", "requested time", HR_UNIT_SECONDS, 1) \
    ROW(HR_ATTR_COMMAND, "command", "command", HR_UNIT_TEXT, 1)                             \
    ROW(HR_ATTR_ACCOUNT, "account", "account", HR_UNIT_TEXT, 1)                             \
    ROW(HR_ATTR_NODES, "nodes", "nodes", HR_UNIT_COUNT, 1)                                  \
    ROW(HR_ATTR_TASKS, "tasks", "tasks", HR_UNIT_COUNT, 1)                                  \
    ROW(HR_ATTR_CPUS_PER_TASK, "cpus_per_task", "CPUs per task", HR_UNIT_COUNT, 1)          \
    ROW(HR_ATTR_GPUS, "gpus", "GPUs", HR_UNIT_COUNT, 1)                                     \
    ROW(HR_ATTR_QOS, "qos", "QOS", HR_UNIT_TEXT, 1)                                         \
    ROW(HR_ATTR_CLUSTER, "cluster", "cluster", HR_UNIT_TEXT, 1)                             \
    ROW(HR_ATTR_JOB_ID, "job_id", "job", HR_UNIT_TEXT, 1)                                   \
    ROW(HR_ATTR_TRY, "try", "try", HR_UNIT_COUNT, 1)                                        \
    ROW(HR_ATTR_OWNER_MEMORY, "owner_memory", "owner's memory", HR_UNIT_BYTES, 1)           \
    ROW(HR_ATTR_OWNER_TIME, "owner_walltime", "owner's time", HR_UNIT_SECONDS, 1)           \
    ROW(HR_ATTR_SCRIPT_HASH, "script_hash", "script", HR_UNIT_TEXT, 1)                      \
    ROW(HR_ATTR_UNVARIED, "unvaried", "fingerprints", HR_UNIT_TEXT, 1)                      \
    ROW(HR_ATTR_READS_LIMIT, "reads_limit", "goes by its memory limit", HR_UNIT_COUNT, 1)   \
    ROW(HR_ATTR_SCRIPT_SHAPE, "script_shape", "script's shape", HR_UNIT_TEXT, 1)            \
    ROW(HR_ATTR_OUTPUTS, "outputs", "outputs", HR_UNIT_TEXT, 1)                             \
    ROW(HR_ATTR_STEPS, "steps", "steps", HR_UNIT_COUNT, 1)

enum hr_attribute_index { HR_ATTRIBUTES(HR_ROW_CONSTANT) HR_ATTRIBUTE_COUNT };

struct hr_attribute_row {
    const char *key;  /* in traces and records */
    const char *noun; /* in messages */
    enum hr_unit unit;
    /* An earlier run's weight is multiplied by this when its value differs from the job's. It is 1 where a
     * difference says nothing, or where the forecast measures it, as for names, sizes and node types. */
    double mismatch_factor;
};

/* The value is `text`, or `number` if that is NULL. */
struct hr_attribute {
    const char *key;
    const char *text;
    double number;
};

/* NULL past the end of the table, or for a key that it does not list. */
const struct hr_attribute_row *hr_attribute_describe(enum hr_attribute_index index);
const struct hr_attribute_row *hr_attribute_find(const char *key);

/* False if the job has no value for the key. In a field, 0 is no value, except for "submit". */
bool hr_job_get(const struct hr_job *job, const char *key, struct hr_attribute *attribute);

/* The same by row, with 0 or NULL for no value. */
double hr_job_number(const struct hr_job *job, enum hr_attribute_index index);
const char *hr_job_text(const struct hr_job *job, enum hr_attribute_index index);

/* Replaces any value that the key had, and copies no string. Returns 0, -ENOSPC if `extra` is full, or
 * -EINVAL for text where the row wants a number, or the reverse. */
int hr_job_set(struct hr_job *job, const struct hr_attribute *attribute);

/* Lists every attribute that has a value, those in fields first:
 *
 *     for (size_t cursor = 0; hr_job_next(job, &cursor, &attribute);)
 */
bool hr_job_next(const struct hr_job *job, size_t *cursor, struct hr_attribute *attribute);

/* A job's parameters are what it is told: the variables, options and arguments in its command, and the
 * attributes that no row lists. Forecasts learn which of them matter. */
#define HR_MAX_PARAMETERS 64
#define HR_PARAMETER_NAME_SIZE 64

/* Where a job has several inputs, their sizes are parameters with this name and a count from 1. */
#define HR_INPUT_PARAMETER "size of input "

/* The size of the folders that its command names is a parameter too. */
#define HR_FOLDER_PARAMETER "size of folders"

/* The names of the numbers from a settings file, and from a submitted script, start with these. */
#define HR_SETTING_PARAMETER "setting "
#define HR_SCRIPT_PARAMETER "script "

/* The parameter lasts only for the call. A flag's value is empty text. Returns 0 or -ENOMEM. */
typedef void hr_parameter_visitor(const struct hr_attribute *parameter, void *context);
int hr_job_parameters(const struct hr_job *job, hr_parameter_visitor *visit, void *context);

/* Reads a value such as "4", "1e-3" or "4g". False if the text is no number, and so a category. */
bool hr_parameter_number(const char *text, double *number);

HR_END_DECLS

#endif
