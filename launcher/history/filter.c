#include "history/filter.h"

#include <sqlite3.h>
#include <string.h>

static bool matches(const char *pattern, const char *text) {
    return !pattern || (text && (strcmp(text, pattern) == 0 || sqlite3_strglob(pattern, text) == 0));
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
