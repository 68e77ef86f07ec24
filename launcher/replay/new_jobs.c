/* A live run does not learn from earlier runs of its name that were another job, such as those of a script
 * that has since been rewritten. This applies the same review to the jobs of a trace. */
#include "replay/replay.h"

#include "history/review.h"
#include "os/array.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { REVIEWED_RUNS = 64 };

/* There is one for each run, in the workload's order. */
struct lineage {
    const struct hr_run *run;
    uint64_t kind, setting; /* hashes: of its user and kind, and of its script and folders */
    size_t order;
    size_t earlier; /* the order of the run of its kind before it; SIZE_MAX for none */
};

static struct lineage describe(const struct hr_run *run, size_t order) {
    char kind[HR_KIND_SIZE];
    struct hr_attribute folders;
    hr_name_kind(run->job.name, kind);
    hr_job_get(&run->job, HR_FOLDER_PARAMETER, &folders);
    uint64_t setting = hash_text(hr_job_text(&run->job, HR_ATTR_SCRIPT_HASH)) * HASH_PRIME +
                       hash_text(run->job.folder) +
                       (folders.number > 1 ? (uint64_t)ilogb(folders.number) : 0);
    return (struct lineage){run, hash_text(run->job.user) * HASH_PRIME + hash_text(kind), setting, order,
                            SIZE_MAX};
}

static int by_order(const void *left, const void *right) {
    return ORDER(((const struct lineage *)left)->order, ((const struct lineage *)right)->order);
}

static int by_kind(const void *left, const void *right) {
    const struct lineage *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : by_order(a, b);
}

struct lineage *lineage_create(const struct workload *workload) {
    struct lineage *all = calloc(workload->count + 1, sizeof *all);
    if (!all)
        return NULL;
    for (size_t i = 0; i < workload->count; i++)
        all[i] = describe(workload->runs[i], i);
    qsort(all, workload->count, sizeof *all, by_kind);
    for (size_t i = 1; i < workload->count; i++)
        if (all[i].kind == all[i - 1].kind)
            all[i].earlier = all[i - 1].order;
    qsort(all, workload->count, sizeof *all, by_order);
    return all;
}

/* Lists the latest runs of the job's kind that had ended when it arrived, or none if they all had the job's
 * script and folders. */
static size_t list_earlier(const struct lineage *all, const struct lineage *job, const struct hr_run **runs) {
    size_t count = 0;
    bool has_other_setting = false;
    for (size_t at = job->earlier, seen = 0; at != SIZE_MAX && seen < REVIEWED_RUNS;
         at = all[at].earlier, seen++) {
        const struct hr_run *run = all[at].run;
        if (run->job.start_sec + run->runtime_sec > workload_arrival_sec(job->run))
            continue;
        runs[count++] = run;
        has_other_setting |= all[at].setting != job->setting;
    }
    return has_other_setting ? count : 0;
}

int lineage_review(const struct lineage *lineage, size_t order, struct hr_predictor **own) {
    const struct hr_run *runs[REVIEWED_RUNS];
    size_t count = list_earlier(lineage, &lineage[order], runs), kept = 0;
    struct review review = {&lineage[order].run->job};
    for (size_t i = 0; i < count; i++)
        review_add(&review, &(struct record){*runs[i]});
    for (size_t i = 0; i < count; i++)
        if (review_keeps(&review, &(struct record){*runs[i]}))
            runs[kept++] = runs[i];
    if (kept == count)
        return 0;
    int result = (*own = hr_predictor_create()) ? 0 : -ENOMEM;
    while (result == 0 && kept > 0)
        result = hr_predictor_learn(*own, runs[--kept]);
    return result;
}
