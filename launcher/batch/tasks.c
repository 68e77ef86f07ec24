/* A file of shell lines, each a task. */
#include "batch/tasks.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "text/hash.h"
#include "text/lines.h"
#include <errno.h>
#include <headroom/shell.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define TASKS_MAX 1000000
#define TASKS_MAX_BYTES (1 << 30)
#define TASK_MAX_BYTES 100000 /* the kernel passes no argument above 128 KiB */

#define BLANKS " \t"
#define MARK "headroom:"
#define UNKNOWN "unknown option " /* how options_read names one */
#define MAX_WORDS 64
#define AT(field) offsetof(struct job_options, field)

/* A task may give options for itself, in a comment at the end of its line:
 *
 *     bwa mem ref.fa a.fq > a.sam  # headroom: --cpus 8 --memory 6G */
const char *task_options_split(char *line, char *storage) {
    for (struct hr_lexer lexer = {line, storage, HR_SHELL_FLAT}; *lexer.at;) {
        char *gap = line + (lexer.at - line);
        const char *start = hr_shell_next(&lexer).start;
        const char *comment = *start == '#' && start > gap ? start + 1 + strspn(start + 1, BLANKS) : "";
        if (strncasecmp(comment, MARK, strlen(MARK)) == 0) {
            *gap = '\0';
            return comment + strlen(MARK);
        }
    }
    return "";
}

/* The options of `run` that a task may give: its name, its input and its limits. */
static void list_allowed(struct option_spec allowed[OPTIONS_MAX]) {
    for (const struct option_spec *spec = job_option_table; spec->name; spec++)
        if (spec->offset == AT(config.hints.name) || spec->offset == AT(inputs) ||
            spec->offset - AT(config.limits) < sizeof(struct hr_limits))
            *allowed++ = *spec;
    *allowed = (struct option_spec){0};
}

int task_options_apply(struct task *task, char *storage, struct error *error) {
    struct hr_lexer lexer = {task->options, storage, HR_SHELL_WORDS};
    char *words[MAX_WORDS + 2] = {MARK}, **rest = NULL;
    size_t count = hr_shell_words(&lexer, words + 1, MAX_WORDS);
    if (lexer.open_quote)
        return error_set(error, -EINVAL, "a %c after \"# headroom:\" is not closed", lexer.open_quote);
    if (count == 0)
        return 0;
    struct job_options options = {.config = {.hints.name = task->name, .limits = task->work.limits}};
    struct option_spec allowed[OPTIONS_MAX];
    struct error cause = {"--help"};
    list_allowed(allowed);
    if (options_read(allowed, true, words, &options, &rest, &cause) < 0 && strncmp(cause.text, "--", 2) == 0)
        return error_set(error, -EINVAL, "%s", cause.text);
    const char *bad = !rest   ? cause.text + (strstr(cause.text, UNKNOWN) ? strlen(UNKNOWN) : 0)
                      : *rest ? *rest
                      : options.inputs.count > 1 ? "--input"
                      : count == MAX_WORDS       ? words[count]
                                                 : NULL;
    if (bad)
        return error_set(error, -EINVAL,
                         "\"%s\" cannot follow \"# headroom:\": use --memory, --time, --cpus, their --max- "
                         "forms, --name, or one --input",
                         bad);
    task->name = options.config.hints.name;
    task->input = options.inputs.words[0];
    task->work.limits = options.config.limits;
    return 0;
}

struct phrase task_key_format(struct task_key key) {
    struct phrase text;
    snprintf(text.text, sizeof text.text, "%016" PRIx64 ".%u", key.hash, key.repeat);
    return text;
}

static struct task_key key_parse(const char *text, char **end) {
    struct task_key key = {strtoull(text, end, 16)};
    key.repeat = **end == '.' ? (unsigned)strtoul(*end + 1, end, 10) : 0;
    return key;
}

void task_write(FILE *stream, const struct task *task) {
    fprintf(stream, "%s %zu %.0f %s # headroom:%s\n", task_key_format(task->key).text, task->line,
            task->work.least_bytes, task->text, task->options);
}

static char *read_block_fields(struct task *task, char *line) {
    task->key = key_parse(line, &line);
    task->line = strtoul(line, &line, 10);
    task->work.least_bytes = (double)strtoull(line, &line, 10);
    return line + strspn(line, " ");
}

/* Describes the task as its supervisor will, but without the command: tasks that differ only in their
 * parameters share one forecast. */
static int recognise(const struct task_list *list, struct task *task, const struct job_options *defaults) {
    struct hr_identity identity;
    struct inputs found = {0}, given = {0};
    if (hr_identify((char *[]){(char *)task->shell, "-c", task->text, NULL}, inputs_add_operand, &found,
                    &identity) < 0)
        return -ENOMEM;
    if (task->input)
        inputs_add_tree(&given, task->input);
    struct hr_job *job = &task->work.job;
    *job = list->common.job;
    char *name = strdup(task->name ? task->name : identity.name);
    if (name)
        hr_mask_random_words(name);
    job->name = name;
    job->arguments = strdup(identity.arguments);
    job->input_bytes += inputs_bytes(task->input || defaults->config.hints.input_count ? &given : &found);
    job->cpus = task->work.limits.request_cpus;
    job->requested_bytes = task->asked.request_bytes;
    job->requested_sec = task->work.limits.request_sec;
    task->command_hash = hash_text(identity.command);
    return job->name && job->arguments ? 0 : -ENOMEM;
}

/* Where sh is dash, it refuses bash's operators. Worse, it reads `a &> log` as `a &` and then `> log`. */
static const char *choose_shell(const char *text, char *storage) {
    struct hr_lexer lexer = {text, storage, HR_SHELL_FLAT};
    while (*lexer.at)
        hr_shell_next(&lexer);
    return lexer.needs_bash && access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

/* One allocation holds the text, the options as typed, and the options cut into words. */
static int parse(struct task *task, char *line, struct error *error) {
    AUTO_FREE char *storage = malloc(strlen(line) + 1);
    const char *options = storage ? task_options_split(line, storage) : "";
    size_t text_size = strlen(line) + 1, options_size = strlen(options) + 1;
    if (!storage || !(task->text = malloc(text_size + 2 * options_size)))
        return error_set(error, -ENOMEM, "out of memory");
    memcpy(task->text, line, text_size);
    task->options = memcpy(task->text + text_size, options, options_size);
    task->shell = choose_shell(line, storage);
    return task_options_apply(task, task->text + text_size + options_size, error);
}

static int add_task(struct task_list *list, char *line, size_t number, const struct job_options *defaults,
                    struct error *error) {
    if (list->count == TASKS_MAX)
        return error_set(error, -E2BIG, "a batch has at most %d tasks", TASKS_MAX);
    if ((list->text_bytes += strlen(line)) > TASKS_MAX_BYTES)
        return error_set(error, -E2BIG, "the tasks of a batch have at most 1 GiB of text");
    if (!ARRAY_GROW(list->tasks, list->count))
        return error_set(error, -ENOMEM, "out of memory");
    struct task *task = &list->tasks[list->count++];
    list->in_state[TASK_WAITING]++;
    *task = (struct task){
        .name = defaults->config.hints.name, .line = number, .work.limits = defaults->config.limits};
    int result = parse(task, list->block_sec > 0 ? read_block_fields(task, line) : line, error);
    if (result < 0)
        return result;
    if (list->block_sec == 0)
        task->key.hash = hash_text(task->text);
    task->shell = defaults->shell ? defaults->shell : task->shell;
    task->asked = task->work.limits;
    /* The pool never pauses or ends its only job, so a limit must keep that one within --pool-memory.
     */
    if (task->work.limits.ceiling_bytes == 0)
        task->work.limits.ceiling_bytes = defaults->config.pool_bytes;
    if (task->work.least_bytes > (double)task->work.limits.request_bytes)
        task->work.limits.request_bytes = (uint64_t)task->work.least_bytes;
    return 0;
}

static size_t count_final(const char *text, size_t length, const char *bytes) {
    size_t count = 0;
    while (count < length && strchr(bytes, text[length - 1 - count]))
        count++;
    return count;
}

/* Skips comments, and joins lines that end with a backslash. Returns 1, or 0 at the end. */
static int next_command(struct lines *lines, char *command, size_t *number, struct error *error) {
    size_t length = 0;
    char *line;
    for (int result; (result = lines_next(lines, &line, error)) != 0;) {
        if (result < 0)
            return result;
        line += length ? 0 : strspn(line, " \t");
        if (length == 0 && line[0] == '#')
            continue;
        size_t more = strlen(line), blanks = count_final(line, more, " \t");
        more -= blanks - (blanks > 0 && count_final(line, more - blanks, "\\") % 2);
        if (length + more > TASK_MAX_BYTES)
            return lines_refuse(lines, error, "a task has at most %d bytes: put it in a script",
                                TASK_MAX_BYTES);
        *number = length ? *number : lines_number(lines);
        *(char *)mempcpy(command + length, line, more) = '\0';
        length += more;
        if (count_final(command, length, "\\") % 2 == 0)
            return 1;
        command[--length] = '\0';
    }
    return length > 0;
}

static int read_tasks(struct task_list *list, struct lines *lines, bool is_block,
                      const struct job_options *defaults, struct error *error) {
    AUTO_FREE char *command = calloc(1, TASK_MAX_BYTES + 1);
    if (!command)
        return error_errno(error, -ENOMEM, "cannot read %s", lines_path(lines));
    size_t number = 0;
    int result;
    while ((result = next_command(lines, command, &number, error)) > 0) {
        struct error cause;
        if (is_block && list->block_sec == 0 && !((list->block_sec = strtod(command, NULL)) > 0))
            return lines_refuse(lines, error, "this is not a block's file");
        if ((!is_block || number > 1) && add_task(list, command, number, defaults, &cause) < 0)
            return lines_refuse(lines, error, "%s", cause.text);
    }
    return result;
}

static int compare_keys(struct task_key a, struct task_key b) {
    return a.hash != b.hash ? ORDER(a.hash, b.hash) : ORDER(a.repeat, b.repeat);
}

static int by_key_and_place(const void *left, const void *right) {
    const struct task *a = *(struct task *const *)left, *b = *(struct task *const *)right;
    int order = compare_keys(a->key, b->key);
    return order ? order : ORDER(a, b);
}

static int index_keys(struct task_list *list, bool is_block) {
    struct task **by_key = list->by_key = calloc(list->count + 1, sizeof(struct task *));
    if (!by_key)
        return -ENOMEM;
    for (size_t i = 0; i < list->count; i++)
        by_key[i] = &list->tasks[i];
    qsort(by_key, list->count, sizeof(struct task *), by_key_and_place);
    for (size_t i = 1; !is_block && i < list->count; i++)
        if (by_key[i]->key.hash == by_key[i - 1]->key.hash)
            by_key[i]->key.repeat = by_key[i - 1]->key.repeat + 1;
    return 0;
}

int task_list_read(struct task_list *list, const char *path, bool is_block,
                   const struct job_options *defaults, struct error *error) {
    CLEANUP(lines_close) struct lines *lines = NULL;
    *list = (struct task_list){0};
    struct description_hints hints = defaults->config.hints;
    hints.ignore_stdin = true;
    description_create(&list->common, (char *[]){"true", NULL}, &hints, error);
    list->common.job.command = NULL;
    int result = lines_open(&lines, path, error);
    if (result == 0)
        result = read_tasks(list, lines, is_block, defaults, error);
    /* Recognising is the slow part, so it waits until the file is known to be sound. */
    if (result < 0)
        return result;
    for (size_t i = 0; i < list->count && result == 0; i++)
        result = recognise(list, &list->tasks[i], defaults);
    return result < 0 || index_keys(list, is_block) < 0 ? error_errno(error, -ENOMEM, "cannot read %s", path)
                                                        : 0;
}

void task_list_release(struct task_list *list) {
    for (struct task *task = list->tasks; list->count-- > 0; task++) {
        free(task->text);
        free((char *)task->work.job.name);
        free((char *)task->work.job.arguments);
    }
    free(list->tasks);
    free(list->by_key);
    description_destroy(&list->common);
    *list = (struct task_list){0};
}

static int has_key(const void *key, const void *task) {
    return compare_keys(*(const struct task_key *)key, (*(struct task *const *)task)->key);
}

struct task *task_list_find(const struct task_list *list, const char *key) {
    char *end;
    struct task_key parsed = key_parse(key ? key : "", &end);
    struct task **found = bsearch(&parsed, list->by_key, list->count, sizeof(struct task *), has_key);
    return found ? *found : NULL;
}

void task_set_state(struct task_list *list, struct task *task, enum task_state state) {
    list->in_state[task->state]--;
    list->in_state[task->state = state]++;
}

bool task_plans_retry(struct task *task, const struct record *record, double room_bytes) {
    if (record->limits.ceiling_bytes > 0)
        room_bytes = fmin(room_bytes, (double)record->limits.ceiling_bytes);
    /* More memory does not help a task that hit its own runtime's limit, such as Java's -Xmx. */
    return record->run.status == HR_OOM && !record->is_memory_error &&
           hr_task_enlarge(&task->work, (double)record->run.peak_bytes, room_bytes);
}
