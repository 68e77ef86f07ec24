/* Pools of jobs that wait for each other in ways that the pool cannot see, with forecasts that may be wrong.
 */
#include "dice.h"
#include "unit.h"

#include "text/units.h"
#include <headroom/pool.h>
#include <math.h>

#define BUDGET (1000.0 * MIB)
#define MOST_JOBS 6
#define TICK_SEC 0.05
#define STAGES 3

/* Each stage grows to its size, computes, and then waits until another job has done the same stage's work. */
struct job {
    struct hr_member member;
    struct hr_forecast forecast;
    double sizes[STAGES], rate_bytes, work_sec;
    size_t awaited[STAGES];
    double waiting_cores;
    int stage, stages_worked;
    double need_bytes, t_sec, worked_sec, paused_at;
    bool is_over;
};

struct world {
    struct job jobs[MOST_JOBS];
    size_t count, ended, pauses;
    double limit_bytes, cpus, now, progress_at, longest_stall_sec;
};

static struct job random_job(uint64_t *seed, size_t index, size_t count, double most_bytes) {
    struct job job = {
        .member = {index + 1, dice_roll(seed, 0, 1) < 0.5 ? HR_MEMBER_WAITING : HR_MEMBER_RUNNING},
        .rate_bytes = dice_roll(seed, 20, 200) * MIB,
        .work_sec = dice_roll(seed, 0, 3),
        .waiting_cores = dice_roll(seed, 0, 1) < 0.5 ? 0 : 0.1,
        .need_bytes = MIB};
    for (int stage = 0; stage < STAGES; stage++) {
        job.sizes[stage] = stage == 1 ? most_bytes : dice_roll(seed, 0.1, 1) * most_bytes;
        job.awaited[stage] = (size_t)dice_roll(seed, 0, (double)count) % count;
    }
    double told_bytes = dice_roll(seed, 0, 1) * BUDGET, told_sec = pow(10, dice_roll(seed, 0, 6));
    job.forecast = (struct hr_forecast){
        dice_roll(seed, 0, 1) < 0.7, {0, told_bytes, told_bytes}, {0, told_sec, told_sec}};
    job.member.demand = hr_demand_flat((struct hr_amount){told_bytes, ceil(dice_roll(seed, 0, 2))}, told_sec);
    return job;
}

/* Returns whether the job made progress. */
static bool advance(struct world *world, struct job *job) {
    const struct job *other = &world->jobs[job->awaited[job->stage]];
    if (job->need_bytes < job->sizes[job->stage]) {
        job->need_bytes = fmin(job->need_bytes + job->rate_bytes * TICK_SEC, job->sizes[job->stage]);
    } else if ((job->worked_sec += TICK_SEC) >= job->work_sec) {
        job->stages_worked = job->stage + 1;
        if (!other->is_over && other->stages_worked <= job->stage)
            return false;
        job->worked_sec = 0;
        job->is_over = ++job->stage == STAGES;
    }
    return true;
}

static void run_tick(struct world *world, struct job *job) {
    bool has_progressed = advance(world, job);
    struct hr_sample sample = {job->t_sec += TICK_SEC, (uint64_t)job->need_bytes,
                               has_progressed ? 1 : job->waiting_cores};
    hr_member_observe(&job->member, &sample, &job->forecast, &(struct hr_grant){2 * sample.need_bytes});
    world->progress_at = has_progressed ? world->now : world->progress_at;
}

static size_t list_members(struct world *world, struct hr_member *members, struct job **jobs) {
    size_t count = 0;
    for (struct job *job = world->jobs; job < world->jobs + world->count; job++)
        if (!job->is_over) {
            jobs[count] = job;
            members[count++] = job->member;
        }
    return count;
}

static void decide(struct world *world, const struct hr_member *members, struct job **jobs, size_t count) {
    enum hr_member_state next[MOST_JOBS];
    assert_int_equal(hr_pool_arbitrate_within(BUDGET, world->limit_bytes, members, count, next), 0);
    struct hr_round *round =
        hr_round_create((struct hr_amount){BUDGET, world->cpus}, members, count, world->now);
    for (size_t i = 0; i < count; i++) {
        struct hr_member *member = &jobs[i]->member;
        if (next[i] == HR_MEMBER_WAITING && !hr_round_offer(round, &member->demand, &member->promise).cause) {
            next[i] = HR_MEMBER_RUNNING;
            member->joined_at = member->demand_at = world->now;
        }
        if (member->state == HR_MEMBER_PAUSED)
            hr_member_count_pause(member, TICK_SEC,
                                  next[i] == HR_MEMBER_RUNNING ? hr_pool_stalled_sec(members, count) : 0);
        world->pauses += next[i] == HR_MEMBER_PAUSED && member->state != HR_MEMBER_PAUSED;
        world->ended += jobs[i]->is_over = next[i] == HR_MEMBER_ENDING;
        world->progress_at = jobs[i]->is_over ? world->now : world->progress_at;
        member->state = next[i];
    }
    hr_round_destroy(round);
}

/* The jobs' peaks add up to `fill` of the budget. */
static struct world create(uint64_t *seed, double fill, double limit_bytes) {
    struct world world = {.count = 2 + (size_t)dice_roll(seed, 0, MOST_JOBS - 1.01),
                          .limit_bytes = limit_bytes,
                          .cpus = ceil(dice_roll(seed, 0, 3))};
    for (size_t i = 0; i < world.count; i++)
        world.jobs[i] = random_job(seed, i, world.count, fill * BUDGET / (double)world.count);
    return world;
}

static void play(struct world *world) {
    struct hr_member members[MOST_JOBS];
    struct job *jobs[MOST_JOBS];
    for (size_t count; (count = list_members(world, members, jobs)); world->now += TICK_SEC) {
        decide(world, members, jobs, count);
        for (size_t i = 0; i < count; i++)
            if (jobs[i]->member.state == HR_MEMBER_RUNNING)
                run_tick(world, jobs[i]);
        world->longest_stall_sec = fmax(world->longest_stall_sec, world->now - world->progress_at);
        assert_between(world->now, 0, 1000);
    }
}

/* Returns how many jobs the pools ended. */
static size_t play_many(double least_fill, double most_fill, double limit_bytes) {
    size_t ended = 0, stalls = 0, pauses = 0;
    for (uint64_t trial = 0, seed = 7; trial < 300; trial++) {
        struct world world = create(&seed, dice_roll(&seed, least_fill, most_fill), limit_bytes);
        play(&world);
        assert_between(world.longest_stall_sec, 0, 11);
        ended += world.ended;
        stalls += world.longest_stall_sec > 1.5;
        pauses += world.pauses > 0;
    }
    assert_true(stalls > 100 && pauses > 10);
    return ended;
}

static void jobs_that_fit_together_all_end_by_themselves(void **state) {
    (void)state;
    assert_int_equal(play_many(0.7, 0.96, BUDGET), 0);
}

static void jobs_that_do_not_fit_never_stand_still(void **state) {
    (void)state;
    assert_true(play_many(1, 2, BUDGET) > 0);
}

static void a_budget_below_the_real_limit_is_filled_to_the_brim(void **state) {
    (void)state;
    assert_int_equal(play_many(0.96, 0.999, 10 * BUDGET), 0);
}

static void a_job_that_spins_while_it_waits_delays_a_paused_one_but_not_for_ever(void **state) {
    (void)state;
    size_t pauses = 0;
    for (uint64_t trial = 0, seed = 5; trial < 60; trial++) {
        struct world world = create(&seed, 0.96, BUDGET);
        for (size_t i = 0; i < world.count; i++) {
            world.jobs[i].waiting_cores = 1;
            world.jobs[i].member.state = HR_MEMBER_RUNNING;
        }
        play(&world);
        assert_int_equal(world.ended, 0);
        pauses += world.pauses;
    }
    assert_true(pauses > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_that_fit_together_all_end_by_themselves),
        cmocka_unit_test(jobs_that_do_not_fit_never_stand_still),
        cmocka_unit_test(a_budget_below_the_real_limit_is_filled_to_the_brim),
        cmocka_unit_test(a_job_that_spins_while_it_waits_delays_a_paused_one_but_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
