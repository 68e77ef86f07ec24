#include "report/sections.h"

#include "os/cleanup.h"
#include "report/account.h"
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

static bool has_room(struct section *section, size_t most_rows) {
    bool room = grid_row_count(&section->grid) < most_rows;
    section->left_out += !room;
    return room;
}

static void add_usage(struct section *section, const struct groups *groups, bool by_name, size_t most_rows) {
    struct grid *grid = &section->grid;
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = groups->items[i];
        const struct usage *usage = &group->usage;
        if (!has_room(section, most_rows))
            continue;
        grid_add_text(grid, by_name ? group->name : group->user);
        grid_add(grid, INK_PLAIN, "%zu", usage->runs);
        grid_add(grid, usage->by_status[HR_OOM] ? INK_RED : INK_PLAIN, "%zu", usage->by_status[HR_OOM]);
        grid_add(grid, usage->by_status[HR_TIMEOUT] ? INK_RED : INK_PLAIN, "%zu",
                 usage->by_status[HR_TIMEOUT]);
        grid_add_duration(grid, usage->runtime_sec);
        grid_add_size(grid, usage->peak_bytes);
        grid_add_share(grid, pair_share(usage->memory_byte_sec));
        grid_add_share(grid, pair_share(usage->cpu_core_sec));
        grid_add_share(grid, pair_share(usage->time_sec));
    }
}

static void fill_names(struct section *section, const struct summary *summary, size_t most_rows) {
    add_usage(section, &summary->names, true, most_rows);
}

static void fill_users(struct section *section, const struct summary *summary, size_t most_rows) {
    add_usage(section, &summary->users, false, most_rows);
}

static void fill_waste(struct section *section, const struct summary *summary, size_t most_rows) {
    struct grid *grid = &section->grid;
    for (size_t i = 0; i < summary->jobs.count; i++) {
        const struct group *job = summary->jobs.items[i];
        double unused = usage_unused_byte_sec(&job->usage) / GIB / 3600;
        if (group_enough_bytes(job) == 0 || !has_room(section, most_rows))
            continue;
        grid_add_text(grid, job->name);
        grid_add_text(grid, job->user);
        grid_add(grid, INK_PLAIN, "%zu", job->usage.runs);
        grid_add_size(grid, job->last_request_bytes);
        grid_add_size(grid, job->usage.peak_bytes);
        grid_add(grid, INK_GREEN, "%s", size_format(group_enough_bytes(job)).text);
        grid_add(grid, INK_PLAIN, "%.*f", unused < 10 ? 2 : 0, unused);
    }
}

static void fill_jumps(struct section *section, const struct summary *summary, size_t most_rows) {
    struct grid *grid = &section->grid;
    for (size_t i = 0; i < summary->jobs.count; i++) {
        const struct group *job = summary->jobs.items[i];
        if (job->jump.runs == 0 || !has_room(section, most_rows))
            continue;
        grid_add_text(grid, job->name);
        grid_add_text(grid, job->user);
        grid_add_size(grid, job->jump.before_bytes);
        grid_add(grid, INK_YELLOW, "%s", size_format(job->jump.after_bytes).text);
        grid_add_text(grid, date_format(job->jump.since_sec).text);
        grid_add(grid, INK_PLAIN, "%zu", job->jump.runs);
        grid_add(grid, INK_PLAIN, isnan(job->jump.input_ratio) ? "-" : "x%.1f", job->jump.input_ratio);
    }
}

static void fill_forecasts(struct section *section, const struct summary *summary, size_t most_rows) {
    (void)most_rows;
    for (int i = 0; i < QUANTITY_COUNT * STAGE_COUNT; i++) {
        const struct score *score = &summary->scores[i / STAGE_COUNT][i % STAGE_COUNT];
        if (score->runs == 0)
            continue;
        grid_add(&section->grid, INK_PLAIN, "%s, %s", i / STAGE_COUNT == QUANTITY_PEAK ? "peak" : "run time",
                 i % STAGE_COUNT == STAGE_START ? "at the start" : "halfway");
        grid_add(&section->grid, INK_PLAIN, "%zu", score->runs);
        grid_add_share(&section->grid, score_median_error(score));
        grid_add_share(&section->grid, score_cover(score));
    }
}

static void fill_warnings(struct section *section, const struct summary *summary, size_t most_rows) {
    (void)most_rows;
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        const struct warnings *warnings = &summary->warnings[quantity];
        if (warnings->right + warnings->unfounded + warnings->missed == 0)
            continue;
        grid_add_text(&section->grid, quantity == QUANTITY_PEAK ? "memory" : "time");
        grid_add(&section->grid, INK_PLAIN, "%zu", warnings->right);
        grid_add(&section->grid, INK_PLAIN, "%zu", warnings->unfounded);
        grid_add(&section->grid, INK_PLAIN, "%zu", warnings->missed);
    }
}

struct section section_create(const struct summary *summary, enum section_kind kind, size_t most_rows) {
    static const struct {
        const char *title, *if_empty;
        const struct grid_column *columns;
        void (*fill)(struct section *section, const struct summary *summary, size_t most_rows);
    } kinds[SECTION_COUNT] = {
        {"Share of the request used, by job name", "No runs.", name_columns, fill_names},
        {"Share of the request used, by user", "No runs.", user_columns, fill_users},
        {"Worst over-requesters of memory", "No job asks for more than twice its peak.", waste_columns,
         fill_waste},
        {"Jobs whose need has jumped", "None.", jump_columns, fill_jumps},
        {"How well the forecasts held", "No completed run had a forecast.", forecast_columns, fill_forecasts},
        {"Warnings", "None was given or missed.", warning_columns, fill_warnings},
    };
    struct section section = {kinds[kind].title, kinds[kind].if_empty, grid_create(kinds[kind].columns)};
    kinds[kind].fill(&section, summary, most_rows);
    return section;
}

void section_destroy(struct section *section) {
    grid_destroy(&section->grid);
}

struct headline summary_headline(const struct summary *summary) {
    struct headline line = {"No runs have ended."};
    const struct usage *total = &summary->total;
    if (total->runs == 0)
        return line;
    snprintf(line.text, sizeof line.text, "%zu run%s from %s to %s", total->runs, total->runs == 1 ? "" : "s",
             date_format(summary->first_sec).text, date_format(summary->last_sec).text);
    const char *joint = ":";
    for (enum hr_status status = 0; status <= HR_LOST; status++) {
        if (total->by_status[status] > 0) {
            TEXT_ADD(line.text, "%s %zu %s", joint, total->by_status[status], hr_status_name(status));
            joint = ",";
        }
    }
    if (total->evicted > 0)
        TEXT_ADD(line.text, "%s %zu evicted", joint, total->evicted);
    return line;
}

void summary_print_text(const struct summary *summary, size_t most_rows, const struct terminal *terminal) {
    terminal_put_wrapped(terminal, summary_headline(summary).text, 0);
    for (enum section_kind kind = 0; kind < SECTION_COUNT && summary->total.runs > 0; kind++) {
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
