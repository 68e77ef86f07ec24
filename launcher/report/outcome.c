#include "report/outcome.h"

#include <string.h>

/* Records from before there was an `evict` event have only this to tell them by. */
#define POOL_REASON "the pool ran out of memory"

static bool is_eviction(const struct event *event) {
    const char *kind = event->kind ? event->kind : "", *reason = event->reason ? event->reason : "";
    return strcmp(kind, "evict") == 0 ||
           (strcmp(kind, "oom") == 0 && strncmp(reason, POOL_REASON, strlen(POOL_REASON)) == 0);
}

bool outcome_is_eviction(const struct record *record) {
    for (size_t i = 0; i < record->event_count && record->run.status == HR_OOM; i++)
        if (is_eviction(&record->events[i]))
            return true;
    return false;
}

const char *outcome_name(const struct record *record) {
    return outcome_is_eviction(record) ? "evicted" : hr_status_name(record->run.status);
}

/* A run with no request may have its ceiling in that place, as a hint for forecasts. Outside a scheduler's
 * job a ceiling reserves nothing, and it may be the size of a pool. */
double outcome_requested_bytes(const struct record *record) {
    uint64_t bytes = record->run.job.requested_bytes;
    bool is_ceiling = record->mode && record->limits.request_bytes == 0 && record->limits.ceiling_bytes > 0;
    return is_ceiling && !record->scheduler_job ? 0 : (double)bytes;
}
