#include "replay/trial.h"
#include "monitor/effective_limits.h"
#include "scheduler/assessment.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>

int trial_open(struct trial *trial, const char *path) {
    bool found = policy_file_read(&trial->book, path, TRUST_ANY);
    for (size_t i = 0; i < trial->book.problem_count && i < POLICY_FILE_MAX_PROBLEMS; i++)
        message_print("%s", trial->book.problems[i].text);
    if (trial->book.problem_count > 0)
        return -EINVAL;
    trial->tolls = found ? calloc(trial->book.count + 1, sizeof *trial->tolls) : NULL;
    if (trial->tolls)
        return 0;
    message_print("cannot read the policy %s: %s", path, found ? "out of memory" : "there is no such file");
    return found ? -ENOMEM : -ENOENT;
}

void trial_close(struct trial *trial) {
    policy_file_destroy(&trial->book);
    free(trial->tolls);
}

static struct policy policy_for(const struct trial *trial, const struct hr_job *job) {
    struct policy policy;
    policy_resolve(&trial->book, &(struct policy_subject){false, job->user, job->queue, job->name}, &policy);
    return policy;
}

struct replay_effective_limits trial_effective_limits(const struct trial *trial, const struct hr_job *job) {
    struct policy policy = policy_for(trial, job);
    struct hr_limits asked = {.request_bytes = job->requested_bytes, .request_sec = job->requested_sec};
    struct effective_limits effective;
    effective_limits_resolve_own(&effective, &asked, &policy);
    return (struct replay_effective_limits){
        .limits = effective.limits,
        .warns = effective.action >= ACTION_WARN,
        .adapts = effective.action == ACTION_ADAPT,
        .enforces = true,
        .fatal_chance = effective.on_overrun == OVERRUN_KILL ? OVERRUN_CERTAIN_CHANCE : 0};
}

/* A ceiling is either the policy's own figure or the request times max_growth. */
static const struct rule *rule_behind(const struct trial *trial, const struct replayed *job) {
    struct policy policy = policy_for(trial, &job->run->job);
    bool is_memory = job->fate == FATE_OUT_OF_MEMORY;
    const struct setting *limit = &policy.of[is_memory ? POLICY_MAX_MEMORY : POLICY_MAX_TIME];
    double ceiling =
        is_memory ? (double)job->effective.limits.ceiling_bytes : job->effective.limits.ceiling_sec;
    return limit->number == ceiling ? limit->rule : policy.of[POLICY_MAX_GROWTH].rule;
}

void trial_add(struct trial *trial, const struct replayed *job) {
    const struct rule *rule = job->fate == FATE_AS_RECORDED ? NULL : rule_behind(trial, job);
    if (!rule)
        return;
    const struct hr_run *run = job->run;
    struct toll *toll = &trial->tolls[rule - trial->book.rules];
    double warned_sec = job->fate == FATE_OUT_OF_MEMORY ? job->memory_warning_sec : job->time_warning_sec;
    toll->ended++;
    toll->warned += warned_sec >= 0 && warned_sec < job->end_sec;
    toll->early += job->fate == FATE_ENDED_EARLY;
    toll->needlessly += job->fate == FATE_ENDED_EARLY && run->status == HR_COMPLETED &&
                        run->runtime_sec <= job->effective.limits.ceiling_sec;
    toll->completed += run->status == HR_COMPLETED;
    toll->lost_core_sec += job->end_sec * fmax(run->job.cpus, 1);
}

static void print_toll(FILE *stream, const struct rule *rule, const struct toll *toll) {
    char line[1024];
    snprintf(line, sizeof line, "%s:%d: %s = %s", rule->file, rule->line, policy_keys[rule->key].name,
             rule->text);
    fprintf(stream,
            "  %s\n    ended   %zu, of which %zu completed in the trace\n    warned  %zu beforehand\n",
            text_make_printable(line), toll->ended, toll->completed, toll->warned);
    if (toll->early)
        fprintf(stream, "    early   %zu by on_overrun = kill, of which %zu would have finished in time\n",
                toll->early, toll->needlessly);
    fprintf(stream, "    lost    %.2f core-hours\n", toll->lost_core_sec / 3600);
}

void trial_print(FILE *stream, const struct trial *trial) {
    size_t ended = 0;
    fputs("\nJobs that the policy would have ended\n", stream);
    for (size_t i = 0; i < trial->book.count; i++) {
        ended += trial->tolls[i].ended;
        if (trial->tolls[i].ended)
            print_toll(stream, &trial->book.rules[i], &trial->tolls[i]);
    }
    if (ended == 0)
        fputs("  none\n", stream);
}
