#include "forecast/tail.h"
#include "model/tuning.h"

struct tail_question {
    const struct job_state *state;
    enum hr_resource resource;
    double heaviest; /* the weight of the nearest comparable run */
    double usual_log_sec;
};

static bool was_submitted_alike(const struct tail_question *question, const struct stored_run *run) {
    const struct traits *job = &question->state->traits;
    return !(fabs(run->traits.log_cpus - job->log_cpus) > ALIKE_REQUEST_LOG) &&
           !(fabs(run->traits.log_request[HR_MEMORY] - job->log_request[HR_MEMORY]) > ALIKE_REQUEST_LOG) &&
           !(fabs(run->traits.log_request[question->resource] - job->log_request[question->resource]) >
             ALIKE_REQUEST_LOG);
}

/* A completed run of the job's kind is comparable. Some users give each job a name of its own, so a run that
 * is known only from accounting also is, if the same user submitted it in the same way. */
static bool is_comparable(const struct tail_question *question, const struct neighbour *neighbour) {
    const struct stored_run *run = neighbour->run;
    const struct traits *job = &question->state->traits;
    if (run->status != HR_COMPLETED || isnan(run->log_outcome[question->resource]))
        return false;
    return neighbour->closeness == SAME_KIND ||
           (!neighbour->measured && !run->traits.name.is_watched && job->name.worth != NAME_DEFAULT &&
            run->traits.keys[HR_ATTR_USER] == job->keys[HR_ATTR_USER] &&
            !isnan(run->traits.log_request[question->resource] - job->log_request[question->resource]) &&
            was_submitted_alike(question, run));
}

static double weight_of(const struct tail_question *question, const struct neighbour *neighbour) {
    return neighbour->weight < TAIL_LEAST_SHARE * question->heaviest
               ? 0
               : sqrt(neighbour->weight / question->heaviest);
}

static bool add_if_new(uint64_t *kinds, size_t *count, uint64_t kind) {
    for (size_t i = 0; i < *count; i++)
        if (kinds[i] == kind)
            return false;
    kinds[(*count)++] = kind;
    return true;
}

/* Finds their usual outcome, and the odds that the job is like none of them. Returns their weight. */
static double weigh_comparable_runs(struct tail *tail, struct tail_question *question) {
    const struct neighbours *neighbours = &question->state->neighbours;
    uint64_t kinds[MAX_NEIGHBOURS];
    double sum = 0, evidence = 0, measured = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        if (!is_comparable(question, at))
            continue;
        question->heaviest = greater(question->heaviest, at->weight);
        double weight = weight_of(question, at);
        bool is_repeat = at->closeness == SAME_KIND && !at->has_other_tag &&
                         (at->measured || was_submitted_alike(question, at->run));
        tail->runs += at->closeness == SAME_KIND;
        if (at->closeness == SAME_KIND ||
            (weight > 0 && add_if_new(kinds, &tail->other_kinds, at->run->traits.name.kind)))
            evidence += weight * (is_repeat ? 1 : OTHER_KIND_EVIDENCE);
        sum += weight;
        measured += weight * at->measured;
        tail->usual += weight * neighbour_log_outcome(at, question->resource);
        question->usual_log_sec += weight * neighbour_log_outcome(at, HR_TIME);
    }
    if (sum > 0) {
        tail->usual /= sum;
        question->usual_log_sec /= sum;
        tail->surprise = (LEAST_SURPRISE + FIRST_SURPRISE / pow(1 + evidence, SURPRISE_POWER)) *
                         (1 - MEASURED_RELIEF * measured / sum);
    }
    return sum;
}

/* A running job has aged since its checkpoint, unless that is so old that it must have been lost. */
static double running_sec(const struct tail_question *question, const struct stored_run *run) {
    double unseen_sec = greater(question->state->traits.submit_sec - run->seen_sec, 0);
    bool is_alive = run->status == HR_RUNNING && unseen_sec < UNSEEN_AGES * run->runtime_sec + UNSEEN_SEC;
    return is_alive ? run->runtime_sec + unseen_sec : 0;
}

/* A run that did not complete is a lower bound, which says something only if it is above the usual outcome.
 */
static void add_guess(struct tail *tail, const struct tail_question *question,
                      const struct neighbour *neighbour, double log_sec) {
    const struct stored_run *run = neighbour->run;
    enum hr_resource resource = question->resource;
    struct guess guess = {resource == HR_TIME ? log_sec : neighbour_log_outcome(neighbour, resource), 0,
                          weight_of(question, neighbour)};
    /* An owner who asks for more than before may know why. */
    double raised = question->state->traits.log_request[resource] - run->traits.log_request[resource] -
                    greater(neighbour->shift[resource], 0);
    guess.centre += !neighbour->measured && raised > 0 ? RAISED_REQUEST_POWER * raised : 0;
    bool was_killed = was_killed_for(run, resource);
    if (isnan(guess.centre) || guess.weight == 0 ||
        (run->status != HR_COMPLETED && !was_killed && guess.centre < tail->usual))
        return;
    double excess = was_killed || run->status == HR_RUNNING ? BOUND_EXCESS : 0;
    guess.centre += excess;
    guess.weight *= was_killed ? KILLED_TAIL_FACTOR : 1;
    guess.width =
        sqrt(square(TAIL_DOUBT_SHARE * neighbour->doubt[resource]) + square(excess / 2) +
             square(TAIL_NOISE_SHARE * question->state->neighbours.noise[resource]) +
             square(LEAST_TAIL_WIDTH + FEW_MATCHES_NOISE / square(tail->runs + tail->other_kinds + 1)));
    double longer =
        resource == HR_TIME ? 0 : clamp(log_sec - question->usual_log_sec, -LONGEST_LOG, LONGEST_LOG);
    tail->lengths[tail->count] = exp(LENGTH_POWER * longer);
    tail->guesses[tail->count++] = guess;
}

bool hr_tail_of(struct tail *tail, const struct job_state *state, enum hr_resource resource, double owner) {
    const struct neighbours *neighbours = &state->neighbours;
    struct tail_question question = {state, resource};
    *tail = (struct tail){.owner = owner > 0 ? log(owner) : -INFINITY};
    double comparable_weight = weigh_comparable_runs(tail, &question), unfinished = 0, sum = 0;
    if (!(comparable_weight > 0))
        return false;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        double age_sec = running_sec(&question, at->run);
        double log_sec = age_sec > 0 ? log(age_sec) + at->shift[HR_TIME] : neighbour_log_outcome(at, HR_TIME);
        /* The jobs of a batch that end first are its shortest. Those that outlast them may be larger too. */
        if (at->closeness == SAME_KIND && age_sec > 0 &&
            (resource == HR_TIME || log_sec > question.usual_log_sec))
            unfinished += weight_of(&question, at);
        add_guess(tail, &question, at, log_sec);
    }
    for (size_t i = 0; i < tail->count; i++)
        sum += tail->guesses[i].weight;
    for (size_t i = 0; i < tail->count; i++)
        tail->guesses[i].weight /= sum;
    tail->surprise += UNFINISHED_SURPRISE * unfinished / (unfinished + comparable_weight);
    /* The real run that follows some brief trials would be a large loss for a small saving. */
    double spare = resource == HR_TIME ? 0 : state->traits.log_request[HR_TIME] - question.usual_log_sec;
    tail->surprise_length = spare > 0 ? exp(SPARE_TIME_POWER * lesser(spare, LONGEST_LOG)) : 1;
    return true;
}

struct excess hr_tail_above(const struct tail *tail, double log_amount) {
    double left = log_amount < tail->owner
                      ? lesser((tail->owner - log_amount) / fabs(tail->owner - tail->usual), 1)
                      : 0;
    double all_work = tail->surprise * tail->surprise_length;
    struct excess excess = {left * tail->surprise, left * all_work};
    for (size_t i = 0; i < tail->count; i++) {
        const struct guess *guess = &tail->guesses[i];
        double weight = guess->weight * hr_guess_tail(guess->centre, guess->width, log_amount);
        excess.chance += weight;
        excess.work += weight * tail->lengths[i];
        all_work += guess->weight * tail->lengths[i];
    }
    return (struct excess){excess.chance / (1 + tail->surprise), excess.work / all_work};
}
