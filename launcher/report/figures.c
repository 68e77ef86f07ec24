/* A summary for programs: JSON, CSV and Prometheus, which share one list of figures. */
#include "report/report.h"

#include "text/json.h"
#include <csv.h>
#include <errno.h>
#include <math.h>
#include <string.h>

/* The figures from this one on are all that a week has. */
#define FIRST_ALLOCATED 18
#define FIGURE_COUNT (FIRST_ALLOCATED + 2 * ALLOCATION_KINDS)

static const char *const stages[] = {"start", "halfway"};
static const char *const outcomes[] = {"right", "unfounded", "missed"};

/* Each is a key in JSON, a column in CSV, and a metric. Its value is NAN when not known. */
struct figures {
    struct {
        const char *key, *help;
        double value;
    } at[FIGURE_COUNT];
};

static double idle_of(const struct allocated *part) {
    return part->measured > 0 ? round(part->idle) : NAN;
}

static struct figures figures_of(const struct usage *usage) {
    const struct allocated *parts = usage->allocated;
    return (struct figures){{
        {"runs", "Runs that have ended", usage->totals[TOTAL_RUNS]},
        {"completed_runs", "Runs that completed", usage->totals[HR_COMPLETED]},
        {"failed_runs", "Runs that failed", usage->totals[HR_FAILED]},
        {"oom_runs", "Runs that ran out of memory", usage->totals[HR_OOM]},
        {"timeout_runs", "Runs that ran out of time", usage->totals[HR_TIMEOUT]},
        {"cancelled_runs", "Runs that were cancelled", usage->totals[HR_CANCELLED]},
        {"lost_runs", "Runs whose end is not known", usage->totals[HR_LOST]},
        {"runtime_seconds", "Run time of all runs", usage->totals[TOTAL_RUNTIME_SEC]},
        {"cpu_seconds", "CPU time of all runs", usage->totals[TOTAL_CPU_SEC]},
        {"allotted_cpu_seconds", "CPUs times run time", usage->totals[ASKED_CORE_SEC]},
        {"peak_bytes", "Highest peak memory", usage->peak_bytes > 0 ? usage->peak_bytes : NAN},
        {"requested_byte_seconds", "Memory request times run time", round(usage->totals[ASKED_BYTE_SEC])},
        {"unused_byte_seconds", "Memory request above the peak, times run time",
         round(usage_unused_byte_sec(usage))},
        {"requested_seconds", "Time requested by completed runs", usage->totals[ASKED_SEC]},
        {"memory_efficiency", "Share of the requested memory that the peaks used",
         usage_share(usage, USED_BYTE_SEC)},
        {"cpu_efficiency", "Share of the allotted CPUs used", usage_share(usage, USED_CORE_SEC)},
        {"time_efficiency", "Share of the requested time used", usage_share(usage, USED_SEC)},
        {"evicted_runs", "Runs that the pool ended to make room", usage->totals[TOTAL_EVICTED]},
        {"allocated_core_seconds", "CPUs times run time, of all runs", round(parts[ALLOCATED_CORES].all)},
        {"idle_core_seconds", "Allocated CPU time known to be unused", idle_of(&parts[ALLOCATED_CORES])},
        {"allocated_byte_seconds", "Memory request times run time, of all runs",
         round(parts[ALLOCATED_MEMORY].all)},
        {"idle_byte_seconds", "Memory request above the peak times run time, of all runs",
         idle_of(&parts[ALLOCATED_MEMORY])},
        {"allocated_gpu_seconds", "GPUs times run time", round(parts[ALLOCATED_GPUS].all)},
        {"idle_gpu_seconds", "Allocated GPU time known to be unused", idle_of(&parts[ALLOCATED_GPUS])},
    }};
}

static json_t *key_to_json(const char *text) {
    return json_text(*text ? text : NULL);
}

/* Takes over both, and gives NULL once memory has run out. */
static json_t *with_item(json_t *container, json_t *item) {
    if (json_array_append_new(container, item) == 0)
        return container;
    json_decref(container);
    return NULL;
}

static json_t *saving_to_json(const struct saving *saving) {
    return json_pack("{so so so so so so so}", "runs", json_number(round(saving->runs)), "freed_byte_seconds",
                     json_number(round(saving->byte_sec)), "freed_seconds", json_number(round(saving->sec)),
                     "saved_runs", json_number(round(saving->kept_runs)), "saved_core_seconds",
                     json_number(round(saving->kept_core_sec)), "lost_runs",
                     json_number(round(saving->lost_runs)), "lost_core_seconds",
                     json_number(round(saving->lost_core_sec)));
}

static json_t *savings_to_json(const struct summary *summary) {
    return json_pack("{so so so so}", "resized", saving_to_json(&summary->resized), "rescued",
                     saving_to_json(&summary->rescued), "possible", saving_to_json(&summary->possible),
                     "sampled_runs",
                     json_number(summary->sampled_runs ? (double)summary->sampled_runs : NAN));
}

static json_t *gaps_to_json(const struct summary *summary) {
    struct headline gaps[SUMMARY_MAX_GAPS];
    json_t *list = json_array();
    for (size_t i = 0, count = summary_list_gaps(summary, gaps); i < count; i++)
        list = with_item(list, json_text(gaps[i].text));
    return list;
}

static json_t *waste_to_json(const struct group *job) {
    if (group_enough_bytes(job) == 0)
        return json_null();
    return json_pack("{so so so so}", "name", key_to_json(job->name), "user", key_to_json(job->user),
                     "request_bytes", json_number(job->last_request_bytes), "enough_bytes",
                     json_number(ceil(group_enough_bytes(job))));
}

static json_t *jump_to_json(const struct group *job) {
    if (job->jump.runs == 0)
        return json_null();
    return json_pack("{so so so so so so so}", "name", key_to_json(job->name), "user", key_to_json(job->user),
                     "before_bytes", json_number(job->jump.before_bytes), "after_bytes",
                     json_number(job->jump.after_bytes), "since", json_number(job->jump.since_sec), "runs",
                     json_number((double)job->jump.runs), "input_ratio", json_number(job->jump.input_ratio));
}

static json_t *forecasts_to_json(const struct summary *summary) {
    json_t *list = json_array();
    for (const struct score *score = summary->scores; score < summary->scores + SCORE_COUNT; score++) {
        list = with_item(list,
                         json_pack("{ss ss so so so}", "quantity", quantity_of(score->resource).key, "stage",
                                   stages[score->is_halfway], "runs", json_number((double)score->runs),
                                   "median_error", json_number(score_median_error(score)), "p90_cover",
                                   json_number(score_cover(score))));
    }
    return list;
}

static json_t *warnings_to_json(const size_t *counts) {
    return json_pack("{sI sI sI}", outcomes[0], (json_int_t)counts[0], outcomes[1], (json_int_t)counts[1],
                     outcomes[2], (json_int_t)counts[2]);
}

/* These take over `value`. Errors of the stream are left for whoever closes it. */
static bool put_flagged(FILE *out, const char *before, json_t *value, size_t flags) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15) | flags);
    json_decref(value);
    if (text)
        fprintf(out, "%s%s", before, text);
    return text != NULL;
}

static bool put_json(FILE *out, const char *before, json_t *value) {
    return put_flagged(out, before, value, 0);
}

/* Writes an object with the members of `value`, and the figures from `first` on. The figures are printed
 * directly, since a site has millions and making each a JSON value would take several times as long. */
static bool put_with_figures(FILE *out, json_t *value, const struct usage *usage, size_t first) {
    struct figures figures = figures_of(usage);
    bool has_members = json_object_size(value) > 0;
    if (!put_flagged(out, "{", value, JSON_EMBED))
        return false;
    for (size_t i = first; i < FIGURE_COUNT; i++) {
        double number = figures.at[i].value;
        fprintf(out, "%s\"%s\":", has_members || i > first ? "," : "", figures.at[i].key);
        if (number == floor(number) && fabs(number) < 0x1p63)
            fprintf(out, "%lld", (long long)number);
        else
            fprintf(out, isfinite(number) ? "%.15g" : "null", number);
    }
    fputc('}', out);
    return true;
}

/* One item at a time: as a tree, a list would take ten times the memory of the summary. An item starts with
 * the group's name under `name_key`, or with what `to_json` gives, which is null for a group that is not to
 * be listed. */
static bool put_json_list(FILE *out, const char *key, const struct groups *groups, const char *name_key,
                          json_t *(*to_json)(const struct group *), size_t first_figure) {
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0, listed = 0; i < groups->count; i++) {
        const struct group *group = groups->items[i];
        json_t *item = to_json
                           ? to_json(group)
                           : json_pack("{so}", name_key,
                                       key_to_json(text_is(name_key, "user") ? group->user : group->name));
        if (json_is_null(item))
            continue;
        fputs(listed++ > 0 ? "," : "", out);
        if (!put_with_figures(out, item, &group->usage, first_figure))
            return false;
    }
    fputc(']', out);
    return true;
}

static bool put_weeks(FILE *out, const struct summary *summary) {
    fputs(",\"weeks\":[", out);
    for (size_t i = 0; i < summary->week_count; i++) {
        const struct week *week = &summary->weeks[i];
        struct usage usage = {0};
        allocated_add(usage.allocated, week->allocated, 1);
        fputs(i > 0 ? "," : "", out);
        if (!put_with_figures(out, json_pack("{so}", "start", json_number(week->start_sec)), &usage,
                              FIRST_ALLOCATED))
            return false;
    }
    fputc(']', out);
    return true;
}

int summary_print_json(const struct summary *summary, FILE *out) {
    fputs("{\"total\":", out);
    if (!put_with_figures(out, json_object(), &summary->total, 0) ||
        !put_json_list(out, "names", &summary->names, "name", NULL, 0) ||
        !put_json_list(out, "users", &summary->users, "user", NULL, 0) ||
        !put_json_list(out, "accounts", &summary->accounts, "account", NULL, 0) ||
        !put_json_list(out, "qos", &summary->qos, "qos", NULL, 0) || !put_weeks(out, summary) ||
        !put_json(out, ",\"savings\":", savings_to_json(summary)) ||
        !put_json(out, ",\"missing\":", gaps_to_json(summary)) ||
        !put_json_list(out, "over_requesters", &summary->jobs, NULL, waste_to_json, 0) ||
        !put_json_list(out, "jumps", &summary->jobs, NULL, jump_to_json, FIGURE_COUNT) ||
        !put_json(out, ",\"forecasts\":", forecasts_to_json(summary)) ||
        !put_json(out, ",\"warnings\":",
                  json_pack("{so so}", "memory", warnings_to_json(summary->warnings[HR_MEMORY]), "time",
                            warnings_to_json(summary->warnings[HR_TIME]))))
        return -ENOMEM;
    fputs("}\n", out);
    return 0;
}

/* A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first. */
static void put_csv_text(FILE *out, const char *text) {
    char cell[1100];
    char first = text[strspn(text, " ")];
    int length = snprintf(cell, sizeof cell, "%s%s", first && strchr("=+-@", first) ? "'" : "", text);
    csv_fwrite(out, cell, (size_t)length);
}

void summary_print_csv(const struct summary *summary, FILE *out) {
    struct figures figures = figures_of(&summary->total);
    fputs("user,name", out);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        fprintf(out, ",%s", figures.at[i].key);
    for (size_t row = 0; row < summary->jobs.count; row++) {
        const struct group *job = summary->jobs.items[row];
        figures = figures_of(&job->usage);
        fputc('\n', out);
        put_csv_text(out, job->user);
        fputc(',', out);
        put_csv_text(out, job->name);
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            fprintf(out, isnan(figures.at[i].value) ? "," : ",%.15g", figures.at[i].value);
    }
    fputc('\n', out);
}

static void put_label(FILE *out, const char *before, const char *text) {
    fprintf(out, "%s=\"", before);
    for (; *text; text++)
        fprintf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    fputc('"', out);
}

/* All are gauges, since forgetting runs lowers them. */
static void put_family(FILE *out, const char *key, const char *help) {
    fprintf(out, "# HELP headroom_%s %s.\n# TYPE headroom_%s gauge\n", key, help, key);
}

static void put_job_metric(FILE *out, const char *key, const struct group *job, bool is_account,
                           double value) {
    if (isnan(value))
        return;
    fprintf(out, "headroom_%s", key);
    if (!is_account)
        put_label(out, "{user", job->user);
    put_label(out, is_account ? "{account" : ",name", job->name);
    fprintf(out, "} %.15g\n", value);
}

static void put_figure(FILE *out, const struct groups *groups, bool is_account, size_t figure) {
    struct figures figures = figures_of(&(struct usage){0});
    struct phrase key = {""};
    TEXT_ADD(key.text, "%s%s", is_account ? "account_" : "", figures.at[figure].key);
    put_family(out, key.text, figures.at[figure].help);
    for (size_t i = 0; i < groups->count; i++)
        put_job_metric(out, key.text, groups->items[i], is_account,
                       figures_of(&groups->items[i]->usage).at[figure].value);
}

static void put_scores(FILE *out, const struct summary *summary, const char *key, const char *help,
                       double (*measure)(const struct score *)) {
    put_family(out, key, help);
    for (const struct score *score = summary->scores; score < summary->scores + SCORE_COUNT; score++) {
        double value = measure(score);
        if (!isnan(value))
            fprintf(out, "headroom_%s{quantity=\"%s\",stage=\"%s\"} %.15g\n", key,
                    quantity_of(score->resource).key, stages[score->is_halfway], value);
    }
}

void summary_print_prometheus(const struct summary *summary, FILE *out) {
    struct group *const *jobs = summary->jobs.items;
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        put_figure(out, &summary->jobs, false, i);
    for (size_t i = FIRST_ALLOCATED; i < FIGURE_COUNT; i++)
        put_figure(out, &summary->accounts, true, i);
    put_family(out, "jump_ratio", "Peak memory after a recent jump, over that before it");
    for (size_t row = 0; row < summary->jobs.count; row++)
        put_job_metric(out, "jump_ratio", jobs[row], false,
                       share_of(jobs[row]->jump.after_bytes, jobs[row]->jump.before_bytes));
    put_scores(out, summary, "forecast_median_error", "Median relative error of the p50", score_median_error);
    put_scores(out, summary, "forecast_p90_cover", "Share of runs within the p90", score_cover);
    put_family(out, "warnings", "Runs by how their warning, or the lack of one, turned out");
    for (enum hr_resource resource = 0; resource < SCORED_RESOURCES; resource++)
        for (size_t i = 0; i < WARNING_OUTCOME_COUNT; i++)
            fprintf(out, "headroom_warnings{resource=\"%s\",outcome=\"%s\"} %zu\n",
                    hr_resource_describe(resource)->name, outcomes[i], summary->warnings[resource][i]);
}
