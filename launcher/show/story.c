#include "show/story.h"

#include "history/import/import.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "scheduler/notation.h"
#include "slurm/booking_comment.h"
#include "slurm/slurm.h"
#include "text/units.h"
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <headroom/requests.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ANSWER_SEC 30.0

/* sacct rounds times to the second, and a node's clock may differ a little from the controller's. */
#define CLOCK_SLACK_SEC 2

static void note_events(struct job_attempt *attempt, const struct record *record) {
    for (const struct event *event = record->events; event < record->events + record->event_count; event++) {
        attempt->is_booked |= text_is(event->kind, "book");
        if (event->reason && text_is(event->kind, "resize"))
            TEXT_ADD(attempt->why, "%s%s", *attempt->why ? "; " : "", event->reason);
        if (event->reason && event->kind && notation_is_listed("requeue top_up rescue", event->kind))
            TEXT_ADD(attempt->changes, "; %s", event->reason);
    }
}

static struct job_attempt *add_attempt(struct story *story, const struct record *record, unsigned source) {
    if (!ARRAY_GROW(story->attempts, story->count) || workload_add(record, &story->runs) < 0)
        return NULL;
    const struct hr_run *run = story->runs.runs[story->runs.count - 1];
    struct job_attempt *attempt = &story->attempts[story->count++];
    *attempt = (struct job_attempt){{*run, .has_exit_code = record->has_exit_code, record->exit_code,
                                     record->exit_signal, record->limits, record->peak_is_estimate},
                                    source,
                                    .asked = hr_job_owner_request(&run->job),
                                    {run->job.requested_bytes, run->job.requested_sec, run->job.cpus},
                                    .is_watched = record->mode,
                                    .is_submitted = text_is(record->placement, "submitted")};
    attempt->asked.cpus = run->job.cpus;
    attempt->commands = record->mode && run->job.command && !attempt->is_submitted;
    const char *task = json_string_value(json_object_get(story->tasks, scheduler_id(record)));
    TEXT_ADD(attempt->task, "%s", task ? task : scheduler_id(record));
    note_events(attempt, record);
    return attempt;
}

/* A task of an array records itself under its own number, which only sacct can tie to the array. */
static struct history_filter filter_of(const struct story *story) {
    const char *id = *story->job.text ? story->job.text : story->word;
    struct history_filter filter = {.job_id = story->tasks || text_is(id, "last") ? NULL : id,
                                    .with_events = true};
    for (size_t i = 0; story->tasks && i < story->count; i++) {
        const struct hr_job *job = &story->attempts[i].record.run.job;
        if (job->start_sec > 0 && (!filter.user || job->start_sec - 60 < filter.since_sec))
            filter = (struct history_filter){
                .user = job->user, .since_sec = job->start_sec - 60, .with_events = true};
    }
    return filter;
}

static int add_stored(const struct record *record, void *context) {
    struct story *story = context;
    if (!history_filter_accepts(&(struct history_filter){.job_id = story->job.text}, record) &&
        !(scheduler_id(record) && json_object_get(story->tasks, scheduler_id(record))))
        return 0;
    bool is_from_sacct = story->count > 0 && story->attempts->sources == FROM_SACCT_ROW && !record->mode &&
                         strncmp(record->run.job.id, "slurm-", strlen("slurm-")) == 0;
    story->is_in_history = true;
    return is_from_sacct || add_attempt(story, record, FROM_HISTORY) ? 0 : -ENOMEM;
}

static int add_imported(const struct record *record, void *context) {
    return add_attempt(context, record, FROM_SACCT_STEPS) ? 0 : -ENOMEM;
}

/* The importer works out what ended jobs used, from the rows of their steps. */
static int import_listing(struct story *story, const char *listing, struct error *error) {
    struct import import = {NULL, add_imported, story, error, .written_sec = clock_epoch_sec()};
    return import_read_text(&import, listing);
}

struct sacct_cell {
    char text[256];
};

/* A line's cell in the column of this title, or an empty one. */
static struct sacct_cell cell_of(const char *header, const char *line, const char *title) {
    struct sacct_cell cell = {""};
    while (strncmp(header, title, strlen(title)) != 0 || !strchr("|\n", header[strlen(title)])) {
        header += strcspn(header, "|\n");
        line += strcspn(line, "|\n");
        if (*header++ != '|' || *line++ != '|')
            return cell;
    }
    TEXT_ADD(cell.text, "%.*s", (int)strcspn(line, "|\n"), line);
    return cell;
}

/* Slurm's accounts have a booked job's booking as its request, and the owner's figures in AdminComment. */
static void read_booking(struct job_attempt *attempt, const char *comment, double node_cpus) {
    double shares = booking_comment_parse(comment, 0, 0).is_by_cpu ? node_cpus : 1;
    struct booking_comment booking = booking_comment_parse(
        comment, (double)attempt->reserved.memory_bytes / shares, attempt->reserved.time_sec);
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES; i++) {
        attempt->is_booked |= booking.owner[i] > 0;
        if (booking.owner[i] > 0)
            hr_request_set(&attempt->asked, i, booking.owner[i] * (i == HR_MEMORY ? shares : 1));
    }
}

/* A job's own row has what the importer leaves out: its state, its booking, and jobs that have not ended. */
static int add_row(struct story *story, const char *header, const char *line) {
    struct sacct_cell id = cell_of(header, line, "JobID"), state = cell_of(header, line, "State"),
                      name = cell_of(header, line, "JobName"), user = cell_of(header, line, "User");
    struct record record = {{{"", user.text, name.text}}, .scheduler_job = id.text};
    struct hr_run *run = &record.run;
    struct moment start = {0};
    double nodes = 1, bytes = 0;
    if (!isdigit((unsigned char)*id.text) || strchr(id.text, '.') ||
        !notation_slurm_state(state.text, &run->status))
        return 0;
    value_moment(cell_of(header, line, "Start").text, &start);
    value_duration(cell_of(header, line, "Elapsed").text, 1, &run->runtime_sec);
    value_duration(cell_of(header, line, "Timelimit").text, 60, &run->job.requested_sec);
    value_number(cell_of(header, line, "NCPUS").text, &run->job.cpus);
    if (run->job.cpus == 0)
        value_number(cell_of(header, line, "ReqCPUS").text, &run->job.cpus);
    value_number(cell_of(header, line, "NNodes").text, &nodes);
    value_size(cell_of(header, line, "ReqMem").text, MIB, &bytes);
    run->job.requested_bytes = (uint64_t)fmin(bytes / fmax(nodes, 1), 0x1p60);
    state.text[strcspn(state.text, " ")] = '\0'; /* as in "CANCELLED by 1000" */
    bool has_started =
        !text_is(state.text, "PENDING") && (run->runtime_sec > 0 || !text_is(state.text, "CANCELLED"));
    run->job.start_sec = has_started ? start.epoch_sec : 0;
    struct job_attempt *attempt = add_attempt(story, &record, FROM_SACCT_ROW);
    if (!attempt)
        return -ENOMEM;
    if (has_started && strpbrk(id.text, "_+") && (story->tasks || (story->tasks = json_object())))
        json_object_set_new(story->tasks, cell_of(header, line, "JobIDRaw").text, json_text(id.text));
    TEXT_ADD(attempt->state, "%s", state.text);
    read_booking(attempt, cell_of(header, line, "AdminComment").text,
                 fmax(run->job.cpus / fmax(nodes, 1), 1));
    return 0;
}

static int read_sacct(struct story *story, struct error *error) {
    AUTO_FREE char *listing = NULL;
    int result = slurm_ask(SLURM_JOB_RECORD, story->job.text, "", ANSWER_SEC, &listing, error);
    const char *header = result < 0 ? NULL : strstr(listing, "JobID|"); /* warnings may come before it */
    if (!header)
        return result;
    while (header > listing && header[-1] != '\n')
        header--;
    for (const char *line = header; result == 0 && (line = strchr(line, '\n'));)
        result = add_row(story, header, ++line);
    return result < 0 ? error_errno(error, result, "cannot hold sacct's answer")
                      : import_listing(story, header, error);
}

/* Takes "123_4" from "123_4.batch" or "slurm-123_4.out", and "70" from PBS's "70.head". */
void story_ask_sacct(struct story *story) {
    bool is_output = fnmatch("slurm-[0-9]*.out", story->word, 0) == 0;
    const char *id = story->word + (is_output ? strlen("slurm-") : 0);
    size_t length = isdigit((unsigned char)*id) ? strspn(id, "0123456789_+[]") : 0;
    if (length == 0 || length >= sizeof story->attempts->task || (id[length] && id[length] != '.'))
        return;
    TEXT_ADD(story->job.text, "%.*s", (int)length, id);
    story->names_step = id[length] && !is_output;
    story->sacct_result = read_sacct(story, &story->sacct_error);
}

static double start_of(const struct job_attempt *attempt) {
    return attempt->record.run.job.start_sec > 0 ? attempt->record.run.job.start_sec : INFINITY;
}

static int by_task_and_start(const void *left, const void *right) {
    const struct job_attempt *a = left, *b = right;
    int order = strverscmp(a->task, b->task);
    order = order ? order : ORDER(start_of(a), start_of(b));
    return order ? order : ORDER(a->sources, b->sources);
}

static void copy_exit(struct record *to, const struct record *from) {
    to->has_exit_code = from->has_exit_code;
    to->exit_code = from->exit_code;
    to->exit_signal = from->exit_signal;
}

/* Slurm knows how the whole job ended. But to Slurm, an attempt that headroom ended at a limit was only
 * requeued. */
static void join(struct job_attempt *into, const struct job_attempt *other) {
    struct job_attempt less = into->sources > other->sources ? *other : *into;
    *into = into->sources > other->sources ? *into : *other;
    enum hr_status *status = &into->record.run.status;
    if (*status != HR_OOM && *status != HR_TIMEOUT)
        *status = less.record.run.status;
    if (!*into->state)
        TEXT_ADD(into->state, "%s", less.state);
    /* A command under `headroom run` knows only what was left of the job's time when it began. */
    if ((less.is_booked && !into->is_booked) || into->commands > 0) {
        into->asked = less.asked;
        into->reserved = less.reserved;
        into->is_booked |= less.is_booked;
    }
    if (into->commands > 0 && less.record.has_exit_code)
        copy_exit(&into->record, &less.record);
    into->accounted_bytes = less.record.run.peak_bytes;
    into->sources |= less.sources;
}

static void add_command(struct job_attempt *into, const struct job_attempt *command) {
    struct hr_run *whole = &into->record.run;
    const struct hr_run *part = &command->record.run;
    whole->runtime_sec =
        fmax(whole->runtime_sec, part->job.start_sec + part->runtime_sec - whole->job.start_sec);
    /* Commands may run side by side, and only Slurm has measured them together. */
    whole->peak_bytes = MAX(MAX(whole->peak_bytes, part->peak_bytes), into->accounted_bytes);
    whole->cpu_sec += part->cpu_sec;
    if (!*into->state) {
        whole->status = part->status;
        copy_exit(&into->record, &command->record);
    }
    into->commands++;
}

/* Returns whether `next` has become part of the attempt before it, or has taken its place. */
static bool absorb(struct job_attempt *last, const struct job_attempt *next) {
    const struct hr_job *a = &last->record.run.job, *b = &next->record.run.job;
    if (!(last->sources & next->sources) &&
        start_of(next) <= a->start_sec + last->record.run.runtime_sec + CLOCK_SLACK_SEC)
        join(last, next);
    else if (last->commands && next->commands &&
             hr_job_number(a, HR_ATTR_TRY) == hr_job_number(b, HR_ATTR_TRY))
        add_command(last, next);
    else if (a->user && b->user && strcmp(a->user, b->user) != 0)
        *last = *next; /* Job numbers come round again, and the earlier job was someone else's. */
    else
        return false;
    return true;
}

/* Sorts the attempts, and joins those that several sources told of. */
static void finish(struct story *story) {
    struct job_attempt *attempts = story->attempts;
    size_t kept = 0;
    if (story->count > 0)
        qsort(attempts, story->count, sizeof *attempts, by_task_and_start);
    for (size_t i = 0; i < story->count; i++)
        if (kept == 0 || strcmp(attempts[kept - 1].task, attempts[i].task) != 0 ||
            !absorb(&attempts[kept - 1], &attempts[i]))
            attempts[kept++] = attempts[i];
    story->count = kept;
    for (size_t i = 0; i < kept; i++) {
        attempts[i].is_final = i + 1 == kept || strcmp(attempts[i].task, attempts[i + 1].task) != 0;
        story->task_count += attempts[i].is_final;
    }
}

static const char *why_unknown(const struct story *story) {
    if (story->sacct_result == 0 && strchr(story->job.text, '_'))
        return "Slurm's accounting has no such task. It lists a task only once that has started, so try the "
               "array's own number";
    if (story->sacct_result == 0)
        return "Slurm's accounting has no such job. 'sacct' lists your jobs of today, and 'headroom history' "
               "your runs";
    if (story->sacct_result == -ENOENT)
        return "there is no sacct here to ask. For a Slurm job, try a login node of its cluster";
    return strstr(story->sacct_error.text, "disabled")
               ? "this cluster keeps no accounting. To have a job measured, send it with 'headroom submit'"
               : story->sacct_error.text;
}

static int explain_unknown(const struct story *story, struct error *error) {
    if (*story->job.text)
        error_set(error, -ENOENT, "no run has the id \"%s\" in the history, and %s", story->job.text,
                  why_unknown(story));
    else if (access(story->word, F_OK) == 0)
        error_set(error, -ENOENT,
                  "show takes a job's number, and %s is a file. For a job script, use 'headroom predict %s'",
                  story->word, story->word);
    return -ENOENT;
}

/* A run's whole id comes first, then a scheduler's id for a job, and then the start of a run's id. */
int story_read_history(struct story *story, struct history **history, const char *site, char **run_id,
                       struct error *error) {
    const struct history_filter filter = filter_of(story);
    int result = site ? history_open_site_part(history, site, &filter, NULL, NULL, error)
                      : history_open_whole(history, NULL, error);
    if (result == 0 && *story->job.text)
        result = history_each(*history, &filter, add_stored, story, error);
    if (result < 0 && (story->count == 0 || site))
        return result;
    if (result < 0)
        message_print("%s", error->text);
    else
        result = history_resolve(*history, story->word, run_id, error);
    if (story->count == 0)
        return result == -ENOENT ? explain_unknown(story, error) : result;
    if (!text_is(*run_id, story->word)) {
        free(*run_id);
        *run_id = NULL;
    }
    finish(story);
    return 0;
}

const struct job_attempt *story_latest(const struct story *story, unsigned source) {
    const struct job_attempt *latest = NULL;
    for (const struct job_attempt *at = story->attempts; at < story->attempts + story->count; at++)
        if (at->sources >= source && at->record.run.job.start_sec > 0 &&
            (!latest || start_of(at) >= start_of(latest)))
            latest = at;
    return latest;
}

void story_release(struct story *story) {
    free(story->attempts);
    json_decref(story->tasks);
    workload_clear(&story->runs);
}
