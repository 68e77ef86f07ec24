/* A program written against the first release, which calls every function of it. Never edit it. */
#include <headroom/identity.h>
#include <headroom/packing.h>
#include <headroom/queue.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB (UINT64_C(1) << 20)

static void print_range(const char *name, struct hr_range range) {
    printf("  %s %.6g %.6g %.6g\n", name, range.p10, range.p50, range.p90);
}

static void print_request(const char *name, struct hr_request request) {
    printf("%s %.6g %.6g %g\n", name, (double)request.memory_bytes, request.time_sec, request.cpus);
}

static void print_demand(const char *name, const struct hr_demand *demand) {
    printf("%s %.6g %g %.6g %.6g\n", name, demand->length_sec, demand->cpus, demand->bytes[0],
           hr_demand_peak_bytes(demand));
}

static void print_forecast(const struct hr_forecast *forecast) {
    printf("forecast %zu %zu %u %d, risks %.4f %.6g %.4f %.6g\n", forecast->similar_runs,
           forecast->completed_runs, forecast->beyond, forecast->knows_parallel_share,
           forecast->memory_risk.chance, forecast->memory_risk.at_sec, forecast->time_risk.chance,
           forecast->time_risk.at_sec);
    print_range("peak", forecast->peak_bytes);
    print_range("time", forecast->runtime_sec);
    print_range("cores", forecast->cpu_cores);
}

static bool visit(const struct hr_operand *operand, void *context) {
    printf("operand %s in \"%s\" %d %d\n", operand->path, operand->folder, operand->expands,
           ++*(int *)context);
    return false;
}

static void recognise(void) {
    struct hr_identity identity;
    int count = 0;
    char line[] = "cd w && bwa mem -t 8 'ref.fa' *.fq | samtools sort -o a.bam";
    int result =
        hr_identify((char *[]){"env", "TOKEN=abc", "sh", "-c", line, NULL}, visit, &count, &identity);
    printf("%d\n%s\n%s\n%s\n", result, identity.name, identity.arguments, identity.command);
    struct hr_job job = {"1", "ann", "sort", "-n", "/w", "night", "epyc", "short"};
    size_t size = hr_job_copy_strings(&job, NULL);
    char *storage = malloc(size);
    hr_job_copy_strings(&job, storage);
    printf("%zu %s %s %d\n", size, job.user, job.queue, job.id == storage);
    free(storage);
    enum hr_status status = HR_LOST;
    bool parsed = hr_status_parse("OOM", &status);
    printf("%d %s, %d %d %d\n", parsed, hr_status_name(status), HR_MEMORY, HR_TIME, HR_CPU);
}

static struct hr_job job_of(const char *id, uint64_t mib) {
    return (struct hr_job){id,   "ann", "sort",  "-n", "/w",      NULL, "epyc", "short",
                           true, mib,   mib + 5, 2,    mib * MIB, 0,    0};
}

static void teach(struct hr_predictor *predictor) {
    for (uint64_t mib = 100; mib <= 600; mib += 100) {
        char id[16];
        struct hr_sample curve[200];
        snprintf(id, sizeof id, "run%d", (int)mib);
        for (size_t i = 0; i < 200; i++)
            curve[i] = (struct hr_sample){(i + 1) * mib / 200.0, (i + 1) * 3 * mib * MIB / 200, 1.5, i * MIB};
        struct hr_run run = {job_of(id, mib),
                             mib == 600 ? HR_OOM : HR_COMPLETED,
                             mib,
                             3 * mib * MIB,
                             1.5 * mib,
                             curve,
                             200,
                             NULL,
                             0};
        printf("learn %d\n", hr_predictor_learn(predictor, &run));
    }
}

static void decide(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                   struct hr_pressure pressure, struct hr_decision *decision) {
    hr_tracker_decide(tracker, forecast, &pressure, decision);
    for (const struct hr_change *change = decision->changes;
         change < decision->changes + decision->change_count; change++)
        printf("change %d %d %d %.6g %.6g %.6g %.6g %.4f\n", change->action, change->resource, change->cause,
               change->from, change->to, change->expected, change->at_sec, change->chance);
}

static void look_back(struct hr_tracker *tracker) {
    struct hr_neighbour neighbours[3];
    for (size_t i = 0, count = hr_tracker_neighbours(tracker, neighbours, 3); i < count; i++)
        printf("neighbour %s %.4f\n", neighbours[i].id, neighbours[i].weight);
    uint64_t profile[3];
    hr_tracker_profile(tracker, 100, profile, 3);
    printf("profile %.6g %.6g %.6g\n", (double)profile[0], (double)profile[1], (double)profile[2]);
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    printf("run %s %g %g %zu %g %zu %g\n", run.job.id, run.runtime_sec, run.cpu_sec, run.curve_count,
           run.curve[20].t_sec, run.outlook_count, run.outlooks[5].t_sec);
    for (run.status = HR_COMPLETED; run.status <= HR_CANCELLED; run.status++)
        print_request(hr_status_name(run.status), hr_tracker_advise(tracker, &run));
}

static void follow(struct hr_predictor *predictor) {
    struct hr_job job = job_of("new", 450);
    struct hr_limits limits = {256 * MIB, 1024 * MIB, 100, 400, 1, 4};
    struct hr_tracker *tracker = hr_tracker_create(predictor, &job, &limits);
    struct hr_forecast forecast;
    struct hr_decision decision;
    struct hr_member member = {7, HR_MEMBER_RUNNING};
    hr_tracker_forecast(tracker, &forecast);
    print_forecast(&forecast);
    print_request("advice", hr_forecast_advise(&forecast));
    for (uint64_t second = 1; second <= 150; second++) {
        struct hr_sample sample = {.t_sec = second, .need_bytes = 3 * second * MIB, .cpu_cores = 1.5};
        if (second == 120)
            hr_tracker_set_limits(tracker,
                                  &(struct hr_limits){.ceiling_bytes = 4096 * MIB, .ceiling_sec = 900});
        hr_tracker_observe(tracker, &sample);
        hr_tracker_forecast(tracker, &forecast);
        decide(tracker, &forecast, (struct hr_pressure){second == 90, second == 10}, &decision);
        hr_member_observe(&member, &sample, &forecast, &decision.grant);
        hr_member_foresee(&member, tracker, &forecast, 8192.0 * MIB, second);
    }
    print_forecast(&forecast);
    printf("member %.6g %.6g %.6g %g\n", member.step_bytes, member.want_bytes, member.peak_bytes,
           member.work_sec);
    print_demand("foreseen", &member.demand);
    struct hr_demand demand = hr_demand_forecast(tracker, &forecast, 0);
    print_demand("p90", &demand);
    look_back(tracker);
    hr_tracker_destroy(tracker);
}

static void share(void) {
    struct hr_demand demand = hr_demand_flat((struct hr_amount){300.0 * MIB, 1}, 50);
    hr_demand_raise(&demand, 400.0 * MIB);
    struct hr_member members[2] = {{1,
                                    HR_MEMBER_RUNNING,
                                    false,
                                    0,
                                    {false, 0, 0},
                                    0,
                                    450.0 * MIB,
                                    20.0 * MIB,
                                    60.0 * MIB,
                                    900.0 * MIB,
                                    9,
                                    9,
                                    0,
                                    0,
                                    10,
                                    demand,
                                    0,
                                    0,
                                    0},
                                   {.id = 2,
                                    .state = HR_MEMBER_RUNNING,
                                    .need_bytes = 480.0 * MIB,
                                    .step_bytes = 20.0 * MIB,
                                    .want_bytes = 60.0 * MIB,
                                    .work_sec = 90,
                                    .demand_at = 10,
                                    .demand = demand}};
    enum hr_member_state next[2];
    int result = hr_pool_arbitrate(1000.0 * MIB, members, 2, next);
    printf("arbitrate %d %d %d\n", result, next[0], next[1]);
    struct hr_round *round = hr_round_create((struct hr_amount){1500.0 * MIB, 8}, members, 2, 10);
    for (int i = 0; i < 3; i++) {
        struct hr_promise promise = {0};
        struct hr_wait wait = hr_round_offer(round, &demand, &promise);
        printf("offer %d %g %d %g\n", wait.cause, wait.start_sec, wait.is_guess, promise.start_at);
    }
    hr_round_destroy(round);
}

static void queue_tasks(struct hr_predictor *predictor) {
    struct hr_queue *queue = hr_queue_create(predictor, &(struct hr_queue_settings){{2048.0 * MIB, 8}, 4, 0});
    struct hr_task task = {job_of(NULL, 300), {0}, 0};
    struct hr_estimate estimate;
    int result = hr_queue_estimate(queue, &task, &estimate);
    printf("estimate %d %zu %.6g\n", result, estimate.similar_runs, estimate.typical_sec);
    size_t tags[8];
    for (size_t tag = 0; tag < 6; tag++)
        hr_queue_add(queue, &task, tag);
    printf("dispatch %d\n", hr_queue_dispatch(queue, 1, NULL, 0, tags, 8));
    hr_queue_report(
        queue, tags[0],
        &(struct hr_member){.state = HR_MEMBER_RUNNING, .need_bytes = MIB, .demand = estimate.demand});
    hr_queue_finish(queue, tags[0],
                    &(struct hr_run){.job = job_of("t", 300), .runtime_sec = 310, .peak_bytes = 900 * MIB});
    printf("dispatch %d\n", hr_queue_dispatch(queue, 2, NULL, 0, tags, 8));
    struct hr_queue_status status = hr_queue_status(queue);
    printf("status %zu %zu %d %.6g\n", status.waiting, status.running, status.wait.cause, status.left_sec);
    result = hr_task_enlarge(&task, 500.0 * MIB, 2048.0 * MIB);
    printf("enlarge %d %g\n", result, task.least_bytes);
    hr_queue_destroy(queue);
}

static void plan(void) {
    printf("ramp %zu %g %.6g\n", hr_ramp_workers(&(struct hr_ramp){2, 64, 1, 100, 30, 10, true}),
           hr_ramp_item_sec(2, 10, (double[]){5, 40}, 2), hr_block_sec(HR_OVERALLOCATION, 600));
    struct hr_cluster cluster = {{8, 4}, 3600, 1};
    struct hr_piece pieces[] = {
        {{2, 2}, 900, false}, {{4, 2}, 3000, true}, {{9, 1}, 10}, {{2, 4}, 2500}, {{1, 1}, 60}};
    struct hr_block blocks[5];
    size_t count;
    printf("plan %d\n", hr_plan(&cluster, pieces, 5, blocks, &count));
    for (struct hr_piece *piece = pieces; piece < pieces + 5; piece++)
        printf("piece %d %d %g\n", hr_piece_misfit(piece, &cluster),
               piece->block == HR_NO_BLOCK ? -1 : (int)piece->block, piece->start_sec);
    for (struct hr_block *block = blocks; block < blocks + count; block++)
        printf("block %zu %zu %g %g %g\n", block->pieces, block->guesses, block->amount.cpus, block->busy_sec,
               block->length_sec);
}

int main(void) {
    struct hr_predictor *predictor = hr_predictor_create();
    hr_predictor_set_capacity(predictor, 5);
    recognise();
    teach(predictor);
    follow(predictor);
    share();
    queue_tasks(predictor);
    plan();
    hr_predictor_destroy(predictor);
    return 0;
}
