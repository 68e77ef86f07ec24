/* The page cache that a job is expected to reuse. It counts in requests and never in risks, since a job that
 * lacks it is slowed and not killed. */
#include "forecast/mixture.h"
#include "forecast/neighbours.h"
#include "model/tuning.h"
#include <headroom/requests.h>

struct measured_runs {
    size_t evidence;
    double longest_sec;
};

/* Brief reuse of a file that someone else had cached can pass unseen, so it takes several runs with no cache
 * of their own to show that there is none. */
static void add_measured(struct measured_runs *runs, double runtime_sec, double seen_bytes) {
    runs->evidence += seen_bytes >= HELPER_BYTES ? LEAST_RUNS : 1;
    runs->longest_sec = greater(runtime_sec, runs->longest_sec);
}

/* The runs that were measured speak for those that were not, if these lasted no longer than this. */
static double spoken_for_sec(const struct neighbours *neighbours, const struct hr_run *ended) {
    struct measured_runs runs = {0};
    if (ended && ended->reuse_is_measured && ended->status == HR_COMPLETED && !ended->is_stalled)
        add_measured(&runs, ended->runtime_sec, greater(ended->reused_bytes, ended->cache_peak_bytes));
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (is_completed_of_kind(at) && at->run->reuse.is_measured)
            add_measured(&runs, at->run->runtime_sec,
                         greater(at->run->reuse.bytes, at->run->reuse.cache_bytes));
    return runs.evidence >= LEAST_RUNS ? OTHER_JOB_RATIO * runs.longest_sec : 0;
}

/* A larger input may be the file that is reused. A smaller one may be looked up in the same file. */
static double rescaled_bytes(const struct neighbour *neighbour) {
    return neighbour->run->reuse.bytes * greater(neighbour->input_ratio, 1);
}

/* A run that was cut short is a lower bound, and so is left out where it shows none. */
static double measured_bytes(const struct neighbours *neighbours, bool only_own, double share) {
    struct guess guesses[MAX_NEIGHBOURS];
    size_t count = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        const struct stored_reuse *reuse = &at->run->reuse;
        if (at->closeness == SAME_KIND && reuse->is_measured &&
            (at->run->status == HR_COMPLETED || reuse->bytes > 0))
            guesses[count++] =
                (struct guess){only_own ? lesser(reuse->bytes, reuse->cache_bytes) : rescaled_bytes(at),
                               .weight = at->weight};
    }
    return count ? hr_guesses_quantile(guesses, count, share) : 0;
}

struct reuse_forecast hr_reuse_forecast(const struct neighbours *neighbours, const struct hr_run *ended) {
    struct reuse_forecast forecast = {measured_bytes(neighbours, false, 1 - NEGLIGIBLE_SHARE)};
    double settled_sec = spoken_for_sec(neighbours, ended);
    if (forecast.bytes > 0)
        forecast.own_bytes = measured_bytes(neighbours, true, 0.5);
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        if (at->closeness != SAME_KIND)
            continue;
        if (at->run->reuse.is_stalled)
            forecast.bytes = greater(rescaled_bytes(at), forecast.bytes);
        else if (!at->run->reuse.is_measured && at->run->runtime_sec > settled_sec)
            forecast.possible_bytes = greater(rescaled_bytes(at), forecast.possible_bytes);
    }
    if (ended && (ended->reuse_is_measured || ended->is_stalled))
        forecast.bytes = greater(ended->reused_bytes, forecast.bytes);
    else if (ended && ended->runtime_sec > settled_sec)
        forecast.possible_bytes = greater(ended->reused_bytes, forecast.possible_bytes);
    return forecast;
}

/* What is only possible keeps memory that the owner asked for, and is no reason to ask for more. With no
 * request to keep, it counts up to the size of the job's inputs. */
double hr_reuse_room_bytes(const struct reuse_forecast *reuse, const struct hr_job *job,
                           double request_bytes) {
    double margin = 1 + MARGIN, owner_bytes = hr_job_owner_request(job).memory_bytes;
    double most_bytes = owner_bytes > 0 ? owner_bytes - request_bytes : margin * job->input_bytes;
    return greater(margin * reuse->bytes, lesser(margin * reuse->possible_bytes, most_bytes));
}
