#include "job/assessment.h"
#include "text/units.h"
#include <stdio.h>

/* A job may be refused on this assessment, so it takes more than a warning does. */
static const double DOOMED_CHANCE = 0.8;

/* A request is wasteful when it is this many times the p90, and by enough to matter, over enough runs. */
static const double WASTEFUL_FACTOR = 3;
static const double WASTEFUL_EXCESS[HR_UNIT_COUNT + 1] = {
    [HR_UNIT_BYTES] = 256 * MIB, [HR_UNIT_SECONDS] = 600};
enum { WASTEFUL_RUNS = 3 };

struct phrase assessment_sources(const struct hr_forecast *forecast) {
    struct phrase words = {""};
    if (forecast->shared_runs > 0)
        TEXT_ADD(words.text, " (%zu from other users)", forecast->shared_runs);
    return words;
}

struct phrase assessment_cache(const struct hr_forecast *forecast) {
    struct phrase words = {""};
    if (forecast->cache_room_bytes >= MIB)
        TEXT_ADD(words.text, ", plus %s for file cache", size_format(forecast->cache_room_bytes).text);
    return words;
}

static void describe_expectation(struct assessment *assessment, const struct hr_forecast *forecast) {
    const struct hr_range *peak = &forecast->peak_bytes, *runtime = &forecast->runtime_sec;
    snprintf(
        assessment->expectation, sizeof assessment->expectation, "%zu similar run%s%s: expect %s%s%s%s",
        forecast->similar_runs, forecast->similar_runs == 1 ? "" : "s", assessment_sources(forecast).text,
        peak->p90 > 0 ? size_range_format(peak->p10, peak->p90).text : "", peak->p90 > 0 ? " and " : "",
        duration_range_format(runtime->p10, runtime->p90).text, forecast->beyond ? " (extrapolated)" : "");
    TEXT_ADD(assessment->expectation, "%s", assessment_cache(forecast).text);
}

static const char *verb_for(enum hr_resource resource) {
    return hr_resource_describe(resource)->unit == HR_UNIT_SECONDS ? "take" : "need";
}

static void judge_doom(struct assessment *assessment, const struct hr_forecast *forecast,
                       enum hr_resource resource, double ceiling) {
    double chance = hr_forecast_risk(forecast, resource).chance;
    if (ceiling > 0 && chance >= DOOMED_CHANCE && assessment->kind != ASSESSMENT_DOOMED) {
        assessment->kind = ASSESSMENT_DOOMED;
        snprintf(assessment->judgement, sizeof assessment->judgement,
                 "likely to run out of %s (%d%%): it should %s about %s, and the limit is %s",
                 hr_resource_describe(resource)->noun, chance > 0.99 ? 99 : (int)(100 * chance + 0.5),
                 verb_for(resource), amount_format(resource, hr_forecast_range(forecast, resource).p50).text,
                 amount_format(resource, ceiling).text);
    }
}

static void judge_waste(struct assessment *assessment, const struct hr_forecast *forecast,
                        enum hr_resource resource, double request) {
    double p90 = hr_forecast_range(forecast, resource).p90;
    p90 += resource == HR_MEMORY && p90 > 0 ? forecast->cache_room_bytes : 0;
    if (assessment->kind == ASSESSMENT_DOOMED || forecast->similar_runs < WASTEFUL_RUNS || p90 <= 0 ||
        request <= WASTEFUL_FACTOR * p90 ||
        request - p90 <= WASTEFUL_EXCESS[hr_resource_describe(resource)->unit])
        return;
    assessment->kind = ASSESSMENT_WASTEFUL;
    TEXT_ADD(assessment->judgement, "%sasks for %s but should %s at most %s",
             *assessment->judgement ? "; " : "", amount_format(resource, request).text, verb_for(resource),
             amount_format(resource, p90).text);
}

struct assessment assessment_of(const struct hr_forecast *forecast, const struct hr_limits *limits) {
    struct assessment assessment = {ASSESSMENT_UNKNOWN};
    if (forecast->similar_runs == 0 || forecast->runtime_sec.p90 <= 0)
        return assessment;
    describe_expectation(&assessment, forecast);
    assessment.kind = ASSESSMENT_FITS;
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        if (hr_resource_describe(i)->ceiling_ends_job) {
            judge_doom(&assessment, forecast, i, hr_limits_ceiling(limits, i));
            judge_waste(&assessment, forecast, i, hr_limits_request(limits, i));
        }
    return assessment;
}

struct hr_terms assessment_terms(const struct hr_job *job, enum hr_resource resource, bool can_retry) {
    struct hr_request owner = hr_job_owner_request(job);
    return (struct hr_terms){hr_request_get(&owner, resource), .step = resource == HR_TIME ? 60 : MIB,
                             can_retry};
}
