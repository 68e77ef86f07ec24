#include "scheduler/assessment.h"
#include "text/units.h"
#include <stdio.h>

/* A job may be refused on this verdict, so it takes more than a warning does. */
static const double DOOMED_CHANCE = 0.8;

/* A request is wasteful when it is this many times the p90, and by enough to matter, over enough runs. */
static const double WASTEFUL_FACTOR = 3;
static const double WASTEFUL_BYTES = 256 * MIB;
static const double WASTEFUL_SEC = 600;
enum { WASTEFUL_RUNS = 3 };

static void describe_expectation(struct assessment *verdict, const struct hr_forecast *forecast) {
    const struct hr_range *peak = &forecast->peak_bytes, *runtime = &forecast->runtime_sec;
    snprintf(verdict->expectation, sizeof verdict->expectation, "%zu similar run%s: expect %s%s%s%s",
             forecast->similar_runs, forecast->similar_runs == 1 ? "" : "s",
             peak->p90 > 0 ? size_range_format(peak->p10, peak->p90).text : "", peak->p90 > 0 ? " and " : "",
             duration_range_format(runtime->p10, runtime->p90).text,
             forecast->beyond ? " (extrapolated)" : "");
}

static int percent_of(double chance) {
    return chance > 0.99 ? 99 : (int)(100 * chance + 0.5);
}

static bool judge_doom(struct assessment *verdict, const struct hr_forecast *forecast,
                       const struct hr_limits *limits) {
    if (limits->ceiling_bytes && forecast->memory_risk.chance >= DOOMED_CHANCE)
        snprintf(verdict->judgement, sizeof verdict->judgement,
                 "likely to run out of memory (%d%%): it should need about %s, and the limit is %s",
                 percent_of(forecast->memory_risk.chance), size_format(forecast->peak_bytes.p50).text,
                 size_format(limits->ceiling_bytes).text);
    else if (limits->ceiling_sec > 0 && forecast->time_risk.chance >= DOOMED_CHANCE)
        snprintf(verdict->judgement, sizeof verdict->judgement,
                 "likely to run out of time (%d%%): it should take about %s, and the limit is %s",
                 percent_of(forecast->time_risk.chance), duration_format(forecast->runtime_sec.p50).text,
                 duration_format(limits->ceiling_sec).text);
    return verdict->judgement[0] != '\0';
}

static bool is_excessive(double request, double p90, double least_excess) {
    return p90 > 0 && request > WASTEFUL_FACTOR * p90 && request - p90 > least_excess;
}

static bool judge_waste(struct assessment *verdict, const struct hr_forecast *forecast,
                        const struct hr_limits *limits) {
    char memory[120] = "", time[120] = "";
    if (forecast->similar_runs < WASTEFUL_RUNS)
        return false;
    if (is_excessive(limits->request_bytes, forecast->peak_bytes.p90, WASTEFUL_BYTES))
        snprintf(memory, sizeof memory, "asks for %s but should need at most %s",
                 size_format(limits->request_bytes).text, size_format(forecast->peak_bytes.p90).text);
    if (is_excessive(limits->request_sec, forecast->runtime_sec.p90, WASTEFUL_SEC))
        snprintf(time, sizeof time, "asks for %s but should take at most %s",
                 duration_format(limits->request_sec).text, duration_format(forecast->runtime_sec.p90).text);
    snprintf(verdict->judgement, sizeof verdict->judgement, "%s%s%s", memory,
             memory[0] && time[0] ? "; " : "", time);
    return verdict->judgement[0] != '\0';
}

struct assessment assessment_of(const struct hr_forecast *forecast, const struct hr_limits *limits) {
    struct assessment verdict = {ASSESSMENT_UNKNOWN};
    if (forecast->similar_runs == 0 || forecast->runtime_sec.p90 <= 0)
        return verdict;
    describe_expectation(&verdict, forecast);
    if (judge_doom(&verdict, forecast, limits))
        verdict.kind = ASSESSMENT_DOOMED;
    else
        verdict.kind = judge_waste(&verdict, forecast, limits) ? ASSESSMENT_WASTEFUL : ASSESSMENT_FITS;
    return verdict;
}
