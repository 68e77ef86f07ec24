#include "habit.h"
#include "model/numbers.h"

/* Weight falls as a power of how many runs have ended since, and of how long ago that was. */
static const double RANK_POWER = 0.5;
static const double AGE_POWER = 0.15;
static const double MOMENT_SEC = 60;
/* The rest are in logarithms of weight. */
static const double REPEAT_BONUS = 1.6;
static const double REPEAT_RANK_POWER = 0.3;
static const double TIME_REQUEST_POWER = 2;
static const double OTHER_MEMORY_REQUEST = 3;
static const double OTHER_NAME_COST = 2;
static const double CPUS_GAP_COST = 0.7;
static const double OCCASION_POWER = 0.3;
static const double LAST_RUNTIME_WEIGHT = 10;
static const double BUSY_WEIGHT = 0.25;
/* A run that used a sliver of the time it asked for was often a false start. */
static const double USED_SHARE_POWER = 0.21;
static const double RUNNING_COST = 0.5;

static struct occasion occasion_of(const struct shelf *shelf, double submit_sec) {
    struct occasion occasion = {.known = true};
    double previous_sec = -INFINITY, busy = 0;
    const struct known *ended = NULL;
    for (size_t i = 0; shelf && i < shelf->count; i++) {
        const struct known *run = shelf->runs[i];
        if (run->traits.submit_sec >= submit_sec)
            continue;
        previous_sec = greater(previous_sec, run->traits.submit_sec);
        if (run->status != HR_RUNNING && run->seen_sec <= submit_sec)
            ended = run;
        else
            busy += run->seen_sec - run->runtime_sec < submit_sec;
    }
    occasion.log_busy = log1p(busy);
    occasion.log_since_submit = isinf(previous_sec) ? 0 : log(MOMENT_SEC / 2 + submit_sec - previous_sec);
    occasion.log_since_end = ended ? log(MOMENT_SEC / 2 + submit_sec - ended->seen_sec) : 0;
    occasion.log_last_runtime = ended ? ended->log_outcome[RUNTIME] : 0;
    return occasion;
}

struct habit hr_habit_of(const struct hr_predictor *predictor, const struct traits *job) {
    const struct shelf *shelf = hr_store_shelf(predictor, job, SHELF_USER);
    return (struct habit){shelf, job};
}

static double occasion_gap(const struct occasion *a, const struct occasion *b) {
    return logf((1 + LAST_RUNTIME_WEIGHT * fabsf(a->log_last_runtime - b->log_last_runtime)) *
                (1 + fabsf(a->log_since_submit - b->log_since_submit)) *
                (1 + fabsf(a->log_since_end - b->log_since_end)) *
                (1 + BUSY_WEIGHT * fabsf(a->log_busy - b->log_busy)));
}

static double size_of_gap(double gap) {
    return isnan(gap) ? 0 : fabs(gap);
}

static double request_gap(struct habit *habit, const struct known *run) {
    const struct traits *job = habit->job, *other = &run->traits;
    double time = size_of_gap(job->log_request[RUNTIME] - other->log_request[RUNTIME]);
    double cpus = size_of_gap(job->log_cpus - other->log_cpus);
    double memory = job->log_request[PEAK] - other->log_request[PEAK];
    /* Memory may be asked for in all or for each CPU. */
    bool other_memory =
        size_of_gap(memory) > 0.01 && !(fabs(memory - job->log_cpus + other->log_cpus) < 0.01);
    double gap = other_memory * OTHER_MEMORY_REQUEST + CPUS_GAP_COST * cpus;
    if (time + cpus > 0 || job->name != other->name)
        return gap + TIME_REQUEST_POWER * logf(1 + time);
    habit->repeats += run->status != HR_RUNNING;
    return gap - REPEAT_BONUS + REPEAT_RANK_POWER * logf(1 + habit->repeats);
}

double hr_habit_weigh(struct habit *habit, const struct candidate *candidate) {
    struct known *run = candidate->run;
    if (!habit->occasion.known)
        habit->occasion = occasion_of(habit->shelf, habit->job->submit_sec);
    /* Worked out on first use, since runs may be learnt in any order. */
    if (!run->occasion.known && run->traits.user == habit->job->user)
        run->occasion = occasion_of(habit->shelf, run->traits.submit_sec);
    double age = 1 + fabs(habit->job->submit_sec - run->seen_sec) / MOMENT_SEC;
    double weight = -RANK_POWER * logf(1 + candidate->rank) - AGE_POWER * logf(age) -
                    request_gap(habit, run) - OCCASION_POWER * occasion_gap(&habit->occasion, &run->occasion);
    double used = run->log_outcome[RUNTIME] - run->traits.log_request[RUNTIME];
    weight += run->status == HR_RUNNING ? -RUNNING_COST
              : isnan(used)             ? 0
                                        : USED_SHARE_POWER * lesser(used, 1);
    return expf(weight - REPEAT_BONUS - (run->traits.name == habit->job->name ? 0 : OTHER_NAME_COST));
}
