#include "forecast/reuse.h"
#include "forecast/mixture.h"
#include "model/tuning.h"
#include <headroom/requests.h>

/* A run that was measured speaks for those that were not, unless it was a brief trial beside them. */
static double longest_measured_sec(const struct neighbours *neighbours, const struct hr_run *ended) {
    double longest_sec =
        ended && ended->reuse_is_measured && ended->status == HR_COMPLETED ? ended->runtime_sec : 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (is_completed_of_kind(at) && at->run->reuse.is_measured)
            longest_sec = greater(at->run->runtime_sec, longest_sec);
    return longest_sec;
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
                (struct guess){only_own ? reuse->own_bytes : rescaled_bytes(at), .weight = at->weight};
    }
    return count ? hr_guesses_quantile(guesses, count, share) : 0;
}

struct reuse_forecast hr_reuse_forecast(const struct neighbours *neighbours, const struct hr_run *ended) {
    struct reuse_forecast forecast = {measured_bytes(neighbours, false, ENOUGH_SHARE)};
    double measured_sec = longest_measured_sec(neighbours, ended);
    if (forecast.bytes > 0)
        forecast.own_bytes = measured_bytes(neighbours, true, 0.5);
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        if (at->closeness != SAME_KIND)
            continue;
        if (at->run->reuse.is_stalled)
            forecast.bytes = greater(rescaled_bytes(at), forecast.bytes);
        else if (!at->run->reuse.is_measured && at->run->runtime_sec > TRIAL_RATIO * measured_sec)
            forecast.possible_bytes = greater(rescaled_bytes(at), forecast.possible_bytes);
    }
    if (ended && (ended->reuse_is_measured || ended->is_stalled))
        forecast.bytes = greater(ended->reused_bytes, forecast.bytes);
    else if (ended && ended->runtime_sec > TRIAL_RATIO * measured_sec)
        forecast.possible_bytes = greater(ended->reused_bytes, forecast.possible_bytes);
    return forecast;
}

/* What is only possible keeps memory that the owner asked for, and is no reason to ask for more. With no
 * request to keep, it counts up to the size of the job's inputs. */
double hr_reuse_room_bytes(const struct reuse_forecast *reuse, const struct hr_job *job,
                           double request_bytes) {
    double margin = ADVICE_RULES[HR_UNIT_BYTES].margin, owner_bytes = hr_job_owner_request(job).memory_bytes;
    double most_bytes = owner_bytes > 0 ? owner_bytes - request_bytes : margin * job->input_bytes;
    return greater(margin * reuse->bytes, lesser(margin * reuse->possible_bytes, most_bytes));
}
