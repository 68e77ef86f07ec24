/* A site policy tried on past jobs: the limits that it would have set, and the jobs that it would have ended.
 */
#include "job/assessment.h"
#include "job/effective_limits.h"
#include "replay/replay.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>

int trial_open(struct trial *trial, const char *path) {
    bool found = policy_file_read(&trial->policy_file, path, TRUST_ANY);
    for (size_t i = 0; i < trial->policy_file.problem_count && i < POLICY_FILE_MAX_PROBLEMS; i++)
        message_print("%s", trial->policy_file.problems[i].text);
    if (trial->policy_file.problem_count > 0)
        return -EINVAL;
    trial->effects = found ? calloc(trial->policy_file.count + 1, sizeof *trial->effects) : NULL;
    if (trial->effects)
        return 0;
    message_print("cannot read the policy %s: %s", path, found ? "out of memory" : "there is no such file");
    return found ? -ENOMEM : -ENOENT;
}

void trial_close(struct trial *trial) {
    policy_file_destroy(&trial->policy_file);
    free(trial->effects);
}

static struct policy policy_for(const struct trial *trial, const struct hr_job *job) {
    struct policy policy;
    struct policy_subject subject = policy_subject_of(job, false);
    policy_resolve(&trial->policy_file, &subject, &policy);
    return policy;
}

struct replay_limits trial_limits(const struct trial *trial, const struct hr_job *job) {
    struct policy policy = policy_for(trial, job);
    struct hr_limits asked = {.request_bytes = job->requested_bytes, .request_sec = job->requested_sec};
    struct effective_limits effective;
    effective_limits_resolve_own(&effective, &asked, &policy);
    return (struct replay_limits){.limits = effective.limits,
                                  .warns = effective.action >= ACTION_WARN,
                                  .adapts = effective.action == ACTION_ADAPT,
                                  .enforces = true,
                                  .fatal_chance =
                                      effective.on_overrun == OVERRUN_KILL ? OVERRUN_CERTAIN_CHANCE : 0};
}

/* A ceiling is either the policy's own figure or the request times max_growth. */
static const struct rule *rule_that_ended(const struct trial *trial, const struct replayed *job) {
    struct policy policy = policy_for(trial, &job->run->job);
    static const enum policy_key keys[HR_RESOURCE_COUNT] = {
        [HR_MEMORY] = POLICY_MAX_MEMORY, [HR_TIME] = POLICY_MAX_TIME};
    const struct setting *limit = &policy.of[keys[job->ended_for]];
    double ceiling = hr_limits_ceiling(&job->effective.limits, job->ended_for);
    return limit->number == ceiling ? limit->rule : policy.of[POLICY_MAX_GROWTH].rule;
}

void trial_add(struct trial *trial, const struct replayed *job) {
    const struct rule *rule = job->ending == ENDED_AS_RECORDED ? NULL : rule_that_ended(trial, job);
    if (!rule)
        return;
    const struct hr_run *run = job->run;
    struct rule_effect *effect = &trial->effects[rule - trial->policy_file.rules];
    double warned_sec = job->warning_sec[job->ended_for];
    effect->ended++;
    effect->warned += warned_sec >= 0 && warned_sec < job->end_sec;
    effect->early += job->ending == ENDED_EARLY;
    effect->needlessly += job->ending == ENDED_EARLY && run->status == HR_COMPLETED &&
                          run->runtime_sec <= job->effective.limits.ceiling_sec;
    effect->completed += run->status == HR_COMPLETED;
    effect->lost_core_sec += job->end_sec * fmax(run->job.cpus, 1);
}

static void print_effect(FILE *stream, const struct rule *rule, const struct rule_effect *effect) {
    char line[1024];
    snprintf(line, sizeof line, "%s:%d: %s = %s", rule->file, rule->line, policy_keys[rule->key].name,
             rule->text);
    fprintf(stream,
            "  %s\n    ended   %zu, of which %zu completed in the trace\n    warned  %zu beforehand\n",
            text_make_printable(line), effect->ended, effect->completed, effect->warned);
    if (effect->early)
        fprintf(stream, "    early   %zu by on_overrun = kill, of which %zu would have finished in time\n",
                effect->early, effect->needlessly);
    fprintf(stream, "    lost    %.2f core-hours\n", effect->lost_core_sec / 3600);
}

void trial_print(FILE *stream, const struct trial *trial) {
    size_t ended = 0;
    fputs("\nJobs that the policy would have ended\n", stream);
    for (size_t i = 0; i < trial->policy_file.count; i++) {
        ended += trial->effects[i].ended;
        if (trial->effects[i].ended)
            print_effect(stream, &trial->policy_file.rules[i], &trial->effects[i]);
    }
    if (ended == 0)
        fputs("  none\n", stream);
}
