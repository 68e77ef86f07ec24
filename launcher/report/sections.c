#include "report/report.h"

#include "os/cleanup.h"
#include <math.h>

/* clang-format off */
#define USAGE_COLUMNS \
    {"RUNS", GRID_RIGHT}, {"OOM", GRID_RIGHT, 5}, {"TIMEOUT", GRID_RIGHT, 6}, {"RUN TIME", GRID_RIGHT, 4}, \
    {"PEAK", GRID_RIGHT, 7}, {"MEMORY", GRID_RIGHT, 1}, {"CPU", GRID_RIGHT, 2}, {"TIME", GRID_RIGHT, 3}, {0}
/* clang-format on */

static const struct grid_column name_columns[] = {{"NAME", GRID_NAME}, USAGE_COLUMNS};
static const struct grid_column user_columns[] = {{"USER", GRID_NAME}, USAGE_COLUMNS};
static const struct grid_column waste_columns[] = {
    {"NAME", GRID_NAME},
    {"USER", GRID_NAME, 3},
    {"RUNS", GRID_RIGHT, 4},
    {"ASKS FOR", GRID_RIGHT},
    {"PEAK", GRID_RIGHT, 2},
    {"ENOUGH", GRID_RIGHT},
    {"UNUSED GiB-h", GRID_RIGHT, 1},
    {0},
};
static const struct grid_column jump_columns[] = {
    {"NAME", GRID_NAME},     {"USER", GRID_NAME, 3},  {"BEFORE", GRID_RIGHT},   {"NOW", GRID_RIGHT},
    {"SINCE", GRID_LEFT, 1}, {"RUNS", GRID_RIGHT, 4}, {"INPUT", GRID_RIGHT, 2}, {0},
};
static const struct grid_column forecast_columns[] = {
    {"FORECAST", GRID_NAME},
    {"RUNS", GRID_RIGHT, 2},
    {"MEDIAN ERROR", GRID_RIGHT, 1},
    {"WITHIN P90", GRID_RIGHT},
    {0},
};
static const struct grid_column warning_columns[] = {
    {"CEILING", GRID_LEFT},
    {"WARNED, HIT", GRID_RIGHT},
    {"WARNED, COMPLETED", GRID_RIGHT, 2},
    {"HIT UNWARNED", GRID_RIGHT, 1},
    {0},
};

static void add_usage(struct grid *grid, const char *key, const struct usage *usage) {
    const double *totals = usage->totals;
    grid_add_text(grid, key);
    grid_add(grid, INK_PLAIN, "%.0f", totals[TOTAL_RUNS]);
    grid_add(grid, totals[HR_OOM] > 0 ? INK_RED : INK_PLAIN, "%.0f", totals[HR_OOM]);
    grid_add(grid, totals[HR_TIMEOUT] > 0 ? INK_RED : INK_PLAIN, "%.0f", totals[HR_TIMEOUT]);
    grid_add_duration(grid, totals[TOTAL_RUNTIME_SEC]);
    grid_add_size(grid, usage->peak_bytes);
    grid_add_share(grid, usage_share(usage, USED_BYTE_SEC));
    grid_add_share(grid, usage_share(usage, USED_CORE_SEC));
    grid_add_share(grid, usage_share(usage, USED_SEC));
}

static void add_waste(struct grid *grid, const struct group *job) {
    double unused = usage_unused_byte_sec(&job->usage) / GIB / 3600;
    grid_add_text(grid, job->name);
    grid_add_text(grid, job->user);
    grid_add(grid, INK_PLAIN, "%.0f", job->usage.totals[TOTAL_RUNS]);
    grid_add_size(grid, job->last_request_bytes);
    grid_add_size(grid, job->usage.peak_bytes);
    grid_add(grid, INK_GREEN, "%s", size_format(group_enough_bytes(job)).text);
    grid_add(grid, INK_PLAIN, "%.*f", unused < 10 ? 2 : 0, unused);
}

static void add_jump(struct grid *grid, const struct group *job) {
    grid_add_text(grid, job->name);
    grid_add_text(grid, job->user);
    grid_add_size(grid, job->jump.before_bytes);
    grid_add(grid, INK_YELLOW, "%s", size_format(job->jump.after_bytes).text);
    grid_add_text(grid, date_format(job->jump.since_sec).text);
    grid_add(grid, INK_PLAIN, "%zu", job->jump.runs);
    grid_add(grid, INK_PLAIN, isnan(job->jump.input_ratio) ? "-" : "x%.1f", job->jump.input_ratio);
}

static void add_score(struct grid *grid, const struct score *score) {
    grid_add(grid, INK_PLAIN, "%s, %s", quantity_of(score->resource).noun,
             score->is_halfway ? "halfway" : "at the start");
    grid_add(grid, INK_PLAIN, "%zu", score->runs);
    grid_add_share(grid, score_median_error(score));
    grid_add_share(grid, score_cover(score));
}

static void add_warnings(struct grid *grid, enum hr_resource resource, const size_t *counts) {
    if (counts[WARNING_RIGHT] + counts[WARNING_UNFOUNDED] + counts[WARNING_MISSED] == 0)
        return;
    grid_add_text(grid, hr_resource_describe(resource)->noun);
    for (size_t i = 0; i < WARNING_OUTCOME_COUNT; i++)
        grid_add(grid, INK_PLAIN, "%zu", counts[i]);
}

static bool has_room(struct section *section, size_t most_rows) {
    bool room = grid_row_count(&section->grid) < most_rows;
    section->left_out += !room;
    return room;
}

static void add_rows(struct section *section, const struct summary *summary, enum section_kind kind,
                     size_t most_rows) {
    const struct groups *groups = kind == SECTION_NAMES   ? &summary->names
                                  : kind == SECTION_USERS ? &summary->users
                                                          : &summary->jobs;
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = groups->items[i];
        if (kind <= SECTION_USERS && has_room(section, most_rows))
            add_usage(&section->grid, kind == SECTION_NAMES ? group->name : group->user, &group->usage);
        if (kind == SECTION_WASTE && group_enough_bytes(group) > 0 && has_room(section, most_rows))
            add_waste(&section->grid, group);
        if (kind == SECTION_JUMPS && group->jump.runs > 0 && has_room(section, most_rows))
            add_jump(&section->grid, group);
    }
    for (int i = 0; kind == SECTION_FORECASTS && i < SCORE_COUNT; i++)
        if (summary->scores[i].runs > 0)
            add_score(&section->grid, &summary->scores[i]);
    for (enum hr_resource resource = 0; kind == SECTION_WARNINGS && resource < SCORED_RESOURCES; resource++)
        add_warnings(&section->grid, resource, summary->warnings[resource]);
}

struct section section_create(const struct summary *summary, enum section_kind kind, size_t most_rows) {
    struct section section = (struct section[SECTION_COUNT]){
        {"Share of the request used, by job name", "No runs.", grid_create(name_columns)},
        {"Share of the request used, by user", "No runs.", grid_create(user_columns)},
        {"Worst over-requesters of memory", "No job asks for more than twice its peak.",
         grid_create(waste_columns)},
        {"Jobs whose need has jumped", "None.", grid_create(jump_columns)},
        {"How well the forecasts held", "No completed run had a forecast.", grid_create(forecast_columns)},
        {"Warnings", "None was given or missed.", grid_create(warning_columns)},
    }[kind];
    add_rows(&section, summary, kind, most_rows);
    return section;
}

void section_destroy(struct section *section) {
    grid_destroy(&section->grid);
}

struct headline summary_headline(const struct summary *summary) {
    struct headline line = {"No runs have ended."};
    const double *totals = summary->total.totals;
    const char *joint = ":";
    if (totals[TOTAL_RUNS] > 0)
        snprintf(line.text, sizeof line.text, "%.0f run%s from %s to %s", totals[TOTAL_RUNS],
                 totals[TOTAL_RUNS] == 1 ? "" : "s", date_format(summary->first_sec).text,
                 date_format(summary->last_sec).text);
    for (int status = 0; status <= TOTAL_EVICTED; status++) {
        if (totals[status] > 0) {
            TEXT_ADD(line.text, "%s %.0f %s", joint, totals[status],
                     status == TOTAL_EVICTED ? "evicted" : hr_status_name(status));
            joint = ",";
        }
    }
    return line;
}

void summary_print_text(const struct summary *summary, size_t most_rows, const struct terminal *terminal) {
    terminal_put_wrapped(terminal, summary_headline(summary).text, 0);
    for (enum section_kind kind = 0; kind < SECTION_COUNT && summary->total.totals[TOTAL_RUNS] > 0; kind++) {
        CLEANUP(section_destroy) struct section section = section_create(summary, kind, most_rows);
        fprintf(terminal->out, "\n%s", terminal_ink(terminal, INK_MAGENTA));
        terminal_put_wrapped(terminal, section.title, 0);
        fputs(terminal_ink(terminal, INK_PLAIN), terminal->out);
        if (grid_row_count(&section.grid) > 0)
            grid_print(&section.grid, terminal);
        else
            terminal_put_wrapped(terminal, section.if_empty, 0);
        if (section.left_out > 0)
            fprintf(terminal->out, "and %zu more\n", section.left_out);
    }
}
