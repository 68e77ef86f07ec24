#include "cli/commands.h"
#include "cli/selection.h"
#include "report/chart.h"
#include "report/differences.h"

#define DEFAULT_LIMIT 20

struct history_options {
    struct run_selection selection;
    unsigned limit;
    bool all;
};

static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .offset = offsetof(struct history_options, selection), .group = reading_options},
    {"limit", OPTION_COUNT, offsetof(struct history_options, limit), "N",
     "list the latest N runs (default: 20)", 'n'},
    {"all", OPTION_FLAG, offsetof(struct history_options, all), NULL, "list every run"},
    {0},
};

static const struct grid_column columns[] = {
    {"ID", GRID_LEFT},
    {"STARTED", GRID_LEFT, 4},
    {"USER", GRID_NAME, 8},
    {"ACCOUNT", GRID_NAME, 9},
    {"NAME", GRID_NAME},
    {"STATUS", GRID_LEFT, 1},
    {"TIME", GRID_RIGHT, 3},
    {"PEAK", GRID_RIGHT, 2},
    {"REQUEST", GRID_RIGHT, 5},
    {"CORES", GRID_RIGHT, 6},
    {"NEED", GRID_LEFT, 7},
    {"ARGUMENTS", GRID_NAME, 4},
    {0},
};

struct history_table {
    struct terminal terminal;
    struct grid grid;
    struct differences differences;
};

static int add_run(const struct record *record, void *context) {
    struct history_table *listing = context;
    struct grid *grid = &listing->grid;
    const struct hr_run *run = &record->run;
    struct phrase sparkline = chart_sparkline(record, &listing->terminal);
    grid_add_text(grid, run->job.id);
    grid_add_text(grid, date_format(run->job.start_sec).text);
    grid_add_text(grid, run->job.user);
    grid_add_text(grid, hr_job_text(&run->job, HR_ATTR_ACCOUNT));
    grid_add_text(grid, run->job.name);
    grid_add(grid, status_ink(run->status), "%s", outcome_name(record));
    grid_add_duration(grid, run->runtime_sec);
    grid_add_text(grid, peak_format(record).text);
    grid_add_size(grid, outcome_requested_bytes(record));
    if (run->cpu_sec > 0 && run->runtime_sec > 0)
        grid_add(grid, INK_PLAIN, "%.1f", run->cpu_sec / run->runtime_sec);
    else
        grid_add_text(grid, NULL);
    grid_add(grid, INK_BLUE, "%s", sparkline.text[0] ? sparkline.text : "-");
    grid_add_text(grid, NULL);
    differences_add(&listing->differences, &run->job);
    return 0;
}

static int history_main(int argc, char **argv) {
    struct history_options settings = {.limit = DEFAULT_LIMIT};
    char **operands = options_parse(&command_history, argc, argv, &settings);
    if (*operands)
        return options_refuse(&command_history, "to pick a job, write --name %s", *operands);
    struct history_filter filter = selection_filter(&settings.selection);
    struct history_table listing = {terminal_detect(), grid_create(columns)};
    filter.with_events = true;
    filter.newest = settings.all ? 0 : settings.limit;
    int status = selection_visit(&settings.selection, &filter, add_run, &listing);
    differences_fill(&listing.differences, &listing.grid);
    differences_release(&listing.differences);
    if (listing.grid.cell_count > 0)
        grid_print(&listing.grid, &listing.terminal);
    else if (status == EXIT_OK)
        message_print("no runs to list");
    grid_destroy(&listing.grid);
    return status;
}

const struct command command_history = {
    .name = "history",
    .summary = "List the latest runs",
    .options = options,
    .main = history_main,
};
