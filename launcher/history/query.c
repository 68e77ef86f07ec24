/* Lists, looks up and deletes the runs that a command selects. */
#include "history/history.h"
#include "history/store.h"
#include "os/array.h"
#include "os/folder.h"
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

/* Repeats are looked for among the selected runs and this many on either side, so that a short list costs
 * little in a long history. */
#define MARGIN_RUNS 4096

/* A job has up to three kinds of record, so a list of the newest runs selects this many times as many. */
#define RECORDS_FOR_JOB 3

#define MAX_ATTEMPTS 8

static bool matches(const char *pattern, const char *text) {
    return !pattern || (text && (strcmp(text, pattern) == 0 || fnmatch(pattern, text, FNM_NOESCAPE) == 0));
}

/* "31" stands for "31.head", and for each task of the array 31. */
static bool is_job(const char *id, const char *word) {
    return id && strncmp(id, word, strlen(word)) == 0 && strchr("._[+", id[strlen(word)]);
}

bool history_filter_accepts(const struct history_filter *filter, const struct record *record) {
    const struct hr_job *job = &record->run.job;
    return matches(filter->name, job->name) && matches(filter->user, job->user) &&
           (!filter->id || strcmp(filter->id, job->id) == 0) &&
           (!filter->status || strcmp(filter->status, hr_status_name(record->run.status)) == 0) &&
           job->start_sec >= filter->since_sec &&
           (filter->before_sec == 0 || job->start_sec < filter->before_sec) &&
           (!filter->account || matches(filter->account, hr_job_text(job, HR_ATTR_ACCOUNT))) &&
           (!filter->qos || matches(filter->qos, hr_job_text(job, HR_ATTR_QOS))) &&
           (!filter->job_id || is_job(hr_job_text(job, HR_ATTR_JOB_ID), filter->job_id) ||
            is_job(record->scheduler_job, filter->job_id));
}

struct listed_run {
    char *id;
    struct run_place place;
    bool is_selected, is_running;
};

/* The runs that a filter selects, and those around them that may be their repeats. */
struct run_list {
    struct history *history;
    struct history_filter filter;
    struct listed_run *runs; /* oldest first, once it is filled */
    size_t count, selected_count, beyond_count;
    struct repeats repeats;
};

static void run_list_release(struct run_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->runs[i].id);
    free(list->runs);
    repeats_release(&list->repeats);
    *list = (struct run_list){list->history, list->filter};
}

/* The index is deleted, so that the next command reads every file anew and sets the damaged one aside. */
static void note_damage(struct history *history) {
    history->damaged_count++;
    index_delete(&history->index);
}

static int list_run(const struct packed *packed, const struct run_place *place, double start_sec,
                    void *context) {
    struct run_list *list = context;
    const struct history_filter *filter = &list->filter;
    struct unpacked unpacked;
    const struct record *record = &unpacked.record;
    bool has_enough = filter->newest > 0 && list->selected_count >= RECORDS_FOR_JOB * (size_t)filter->newest;
    if ((has_enough || start_sec < filter->since_sec) && ++list->beyond_count > MARGIN_RUNS)
        return 0;
    if (record_peek(packed, &unpacked) < 0)
        return note_damage(list->history), 1;
    bool is_selected = history_filter_accepts(filter, record);
    int result = repeats_add(&list->repeats, record, list->count,
                             matches(filter->name, record->run.job.name) ? WANT_NAME : WANT_NOT);
    if (result < 0 || (result == 0 && !is_selected))
        return result < 0 ? result : 1;
    if (!ARRAY_GROW(list->runs, list->count))
        return -ENOMEM;
    list->runs[list->count] = (struct listed_run){strdup(record->run.job.id), *place, is_selected,
                                                  record->run.status == HR_RUNNING};
    list->selected_count += is_selected;
    return list->runs[list->count++].id ? 1 : -ENOMEM;
}

static int fetch_listed(void *source, size_t position, struct packed *packed) {
    struct run_list *list = source;
    return index_fetch(&list->history->index, list->runs[position].id, &list->runs[position].place, packed);
}

static int is_accepted(const struct record *record, void *filter) {
    return history_filter_accepts(filter, record);
}

/* The order matters to the repeats too: of two records that say as much, the reader gets the earlier. */
static void reverse(struct run_list *list) {
    struct repeats *repeats = &list->repeats;
    array_reverse(list->runs, list->count, sizeof *list->runs);
    array_reverse(repeats->records, repeats->count, sizeof *repeats->records);
    for (size_t i = 0; i < repeats->count; i++)
        repeats->records[i].position = list->count - 1 - repeats->records[i].position;
}

/* Leaves only those runs selected that the reader gets. A repeat is shown if it is asked for by its id. */
static int hide_repeats(struct run_list *list) {
    int result = repeats_resolve(&list->repeats);
    for (size_t i = 0; i < list->repeats.count && result >= 0; i++) {
        const struct record_digest *digest = &list->repeats.records[i];
        struct listed_run *run = &list->runs[digest->position];
        if (digest->repeat_of)
            run->is_selected &= list->filter.id != NULL;
        else if (digest->completed_by && list->filter.status)
            run->is_selected =
                repeats_visit(&list->repeats, digest->position, false, is_accepted, &list->filter) > 0;
    }
    for (size_t i = list->count, count = 0; list->filter.newest > 0 && i-- > 0;)
        list->runs[i].is_selected = list->runs[i].is_selected && ++count <= list->filter.newest;
    return result;
}

/* Returns 0 if there is no run with the filter's id. */
static int narrow_to_id(struct run_list *list) {
    struct history_filter *filter = &list->filter;
    struct packed packed;
    struct unpacked unpacked;
    int result = index_fetch(&list->history->index, filter->id, NULL, &packed);
    if (result >= 0 && (result = record_peek(&packed, &unpacked)) == -EBADMSG)
        note_damage(list->history);
    if (result < 0)
        return result == -ENOENT || result == -EBADMSG ? 0 : result;
    double start_sec = unpacked.record.run.job.start_sec;
    filter->since_sec = fmax(filter->since_sec, start_sec);
    filter->before_sec =
        fmin(filter->before_sec ? filter->before_sec : INFINITY, nextafter(start_sec, INFINITY));
    return 1;
}

/* The listing starts again if another process merges or rewrites a file meanwhile. */
static int run_list_fill(struct run_list *list) {
    struct index *index = &list->history->index;
    int result = list->filter.id ? narrow_to_id(list) : 1;
    double before_sec = list->filter.before_sec ? list->filter.before_sec : INFINITY;
    if (result <= 0)
        return result;
    for (int attempt = 1;
         (result = index_each_backwards(index, before_sec, MARGIN_RUNS, list_run, list)) == -ENOENT;
         attempt++) {
        run_list_release(list);
        if ((result = attempt < MAX_ATTEMPTS ? index_update(index) : -EBUSY) < 0)
            return result;
    }
    reverse(list);
    list->repeats.fetch = fetch_listed;
    list->repeats.source = list;
    return result < 0 ? result : hide_repeats(list);
}

int history_each(struct history *history, const struct history_filter *filter, record_visitor *visit,
                 void *context, struct error *error) {
    CLEANUP(run_list_release) struct run_list list = {history, *filter};
    int result = run_list_fill(&list);
    if (result < 0)
        return store_fail(history, result, error);
    for (size_t i = 0; i < list.count; i++) {
        result = list.runs[i].is_selected
                     ? repeats_visit(&list.repeats, i, filter->with_events, visit, context)
                     : 0;
        if (result == -EBADMSG)
            note_damage(history);
        else if (result < 0)
            return error_errno(error, result, "cannot list the runs");
    }
    return 0;
}

static int copy_id(const struct record *record, void *id) {
    return (*(char **)id = strdup(record->run.job.id)) ? 0 : -ENOMEM;
}

static int resolve_last(struct history *history, char **id, struct error *error) {
    char *last = NULL;
    int result = history_each(history, &(struct history_filter){.newest = 1}, copy_id, &last, error);
    if (result == 0 && !last)
        return error_set(error, -ENOENT, "the history in %s has no runs yet", history->home.path);
    *id = last;
    return result;
}

int history_resolve(struct history *history, const char *word, char **id, struct error *error) {
    char *ids[2] = {0};
    if (strcmp(word, "last") == 0)
        return resolve_last(history, id, error);
    int count = *word ? index_find_ids(&history->index, word, ids) : 0, result = 0;
    if (count < 0)
        result = store_fail(history, count, error);
    else if (count == 0)
        result = error_set(error, -ENOENT, "no run has the id \"%s\": 'headroom history' lists them", word);
    else if (count > 1 && strcmp(ids[0], word) != 0)
        result = error_set(error, -EEXIST, "more than one id starts with \"%s\", such as %s and %s", word,
                           ids[0], ids[1]);
    if (result == 0)
        *id = ids[0];
    else
        free(ids[0]);
    free(ids[1]);
    return result;
}

int history_each_running(record_visitor *visit, void *context, struct error *error) {
    CLEANUP(home_close) struct home home;
    CLEANUP(repeat_filter_release) struct repeat_filter filter = {visit, context};
    int result = home_open(&home, false, error);
    if (result < 0)
        return result;
    if ((result = checkpoint_each(&home, NULL, repeat_filter_add, &filter)) == 0)
        result = repeat_filter_flush(&filter);
    return result < 0 ? error_errno(error, result, "cannot use the history in %s", home.path) : 0;
}

/* The runs that are to be forgotten. */
struct doomed_runs {
    void *ids; /* a tsearch() tree */
    int count; /* without the repeats */
};

static int by_text(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Returns 1 if the run was not among them yet. Its id then belongs to the tree. */
static int doom(struct doomed_runs *doomed, struct listed_run *run) {
    char **kept = tsearch(run->id, &doomed->ids, by_text);
    if (!kept || *kept != run->id)
        return kept ? 0 : -ENOMEM;
    run->id = NULL;
    return 1;
}

/* A log's record may be hidden behind the hooks', and that behind a command's. The record of a job with
 * several commands stays as long as any of them does. */
static bool repeats_a_selected_run(const struct run_list *list, const struct record_digest *digest) {
    while (digest->repeat_of && !digest->is_one_of_several) {
        const struct listed_run *kept = &list->runs[(digest = digest->repeat_of)->position];
        if (kept->is_selected && !kept->is_running)
            return true;
    }
    return false;
}

static int doom_selected(struct history *history, const struct history_filter *filter, bool is_all,
                         struct doomed_runs *doomed) {
    CLEANUP(run_list_release) struct run_list list = {history, *filter};
    int result = run_list_fill(&list);
    for (size_t i = 0; i < list.count && result >= 0; i++)
        if (list.runs[i].is_selected && !list.runs[i].is_running)
            doomed->count += (result = doom(doomed, &list.runs[i])) > 0;
    for (size_t i = 0; i < list.repeats.count && result >= 0; i++) {
        struct listed_run *run = &list.runs[list.repeats.records[i].position];
        if (run->id && !run->is_running &&
            (is_all || repeats_a_selected_run(&list, &list.repeats.records[i])))
            result = doom(doomed, run);
    }
    return MIN(result, 0);
}

/* Every word is checked before any run is deleted. */
static int find_doomed(struct history *history, const struct forgetting *forgetting,
                       struct doomed_runs *doomed, struct error *error) {
    struct history_filter filter = forgetting->filter;
    char **word = forgetting->words;
    do {
        AUTO_FREE char *id = NULL;
        int result = *word ? history_resolve(history, *word, &id, error) : 0;
        if (result < 0)
            return result;
        filter.id = id;
        if ((result = doom_selected(history, &filter, forgetting->is_all, doomed)) < 0)
            return store_fail(history, result, error);
    } while (*word && *++word);
    return 0;
}

static int is_doomed(const struct record *record, void *context) {
    struct doomed_runs *doomed = context;
    return tfind(record->run.job.id, &doomed->ids, by_text) != NULL;
}

/* Deleting files leaves nothing behind, and needs no free space. */
static int wipe(struct history *history, struct doomed_runs *doomed) {
    const struct home *home = &history->home;
    char path[PATH_MAX];
    int result = checkpoint_purge(home, is_doomed, doomed);
    if (result == 0)
        result = folder_each_match(home->fd, HOME_RUNNING, "*" RUNFILE_DAMAGED, file_remove);
    if (result == 0)
        result = folder_each_match(home->fd, HOME_RUNNING, DRAFT_PREFIX "*", file_remove);
    if (result == 0)
        result = folder_each_match(home->fd, ".", HOME_OLD_DATABASE "*", file_remove);
    if (result == 0)
        result = run_folder_empty(&home->runs);
    if (home_index_path(home, path))
        unlink(path);
    return result;
}

static int purge_home(struct history *history, struct doomed_runs *doomed) {
    int result = history->migration_error;
    if (result == 0)
        result = checkpoint_purge(&history->home, is_doomed, doomed);
    if (result == 0)
        result = run_folder_purge(&history->home.runs, is_doomed, doomed);
    if (result == 0 && index_update(&history->index) < 0)
        index_delete(&history->index);
    return result;
}

static int purge(struct history *history, const struct forgetting *forgetting, struct doomed_runs *doomed,
                 struct error *error) {
    int result = 0;
    if (forgetting->site && doomed->count > 0) {
        if ((result = site_open_writable(forgetting->site, error)) < 0)
            return result;
        result = site_purge(forgetting->site, is_doomed, doomed);
        site_close(forgetting->site);
    } else if (history->home.fd >= 0 && forgetting->is_all) {
        result = wipe(history, doomed);
    } else if (doomed->count > 0) {
        result = purge_home(history, doomed);
    }
    return result < 0
               ? error_errno(error, result, "cannot delete runs from the history in %s", history->home.path)
               : 0;
}

int history_forget(struct history *history, const struct forgetting *forgetting, struct error *error) {
    struct doomed_runs doomed = {0};
    int result = find_doomed(history, forgetting, &doomed, error);
    if (result == 0 && !forgetting->is_dry_run)
        result = purge(history, forgetting, &doomed, error);
    tdestroy(doomed.ids, free);
    return result < 0 ? result : doomed.count;
}
