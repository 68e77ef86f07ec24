#include "cli/commands.h"
#include "cli/selection.h"
#include "report/chart.h"
#include "report/differences.h"
#include <ctype.h>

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

struct history_table {
    struct terminal terminal;
    struct grid grid;
    struct differences differences;
    bool needs_ids; /* some run has no job by which `show` could find it */
};

static int add_run(const struct record *record, void *context) {
    struct history_table *listing = context;
    struct grid *grid = &listing->grid;
    const struct hr_run *run = &record->run;
    bool is_changed =
        hr_job_number(&run->job, HR_ATTR_OWNER_MEMORY) + hr_job_number(&run->job, HR_ATTR_OWNER_TIME) > 0;
    listing->needs_ids |= !scheduler_id(record);
    grid_add_text(grid, run->job.id);
    grid_add_text(grid, scheduler_id(record));
    grid_add_text(grid, date_format(run->job.start_sec).text);
    grid_add_text(grid, run->job.user);
    grid_add_text(grid, hr_job_text(&run->job, HR_ATTR_ACCOUNT));
    grid_add_text(grid, run->job.name);
    grid_add(grid, status_ink(run->status), "%s", outcome_name(record));
    grid_add_text(grid, attempt_format(record).text);
    grid_add_duration(grid, run->runtime_sec);
    grid_add_text(grid, peak_format(record).text);
    grid_add_text(grid, asked_format(record).text);
    grid_add_text(
        grid,
        is_changed
            ? amounts_format(&(struct hr_request){run->job.requested_bytes, run->job.requested_sec}).text
            : NULL);
    grid_add(grid, INK_PLAIN, run->cpu_sec > 0 && run->runtime_sec > 0 ? "%.1f" : "-",
             hr_run_use(run, HR_CPU));
    grid_add(grid, INK_BLUE, "%s", chart_sparkline(record, &listing->terminal).text);
    grid_add_text(grid, NULL);
    differences_add(&listing->differences, &run->job);
    return 0;
}

static int history_main(int argc, char **argv) {
    struct history_options settings = {.limit = DEFAULT_LIMIT};
    char **operands = options_parse(&command_history, argc, argv, &settings);
    if (*operands)
        return options_refuse(&command_history,
                              isdigit((unsigned char)**operands) ? "for one job, use 'headroom show %s'"
                                                                 : "to pick a job, write --name %s",
                              *operands);
    struct grid_column columns[] = {
        {"ID", GRID_LEFT},           {"JOB", GRID_LEFT},
        {"STARTED", GRID_LEFT, 7},   {"USER", GRID_NAME, 11},
        {"ACCOUNT", GRID_NAME, 12},  {"NAME", GRID_NAME},
        {"STATUS", GRID_LEFT, 1},    {"ATTEMPT", GRID_RIGHT, 5},
        {"TIME", GRID_RIGHT, 3},     {"PEAK", GRID_RIGHT, 2},
        {"REQUEST", GRID_LEFT, 4},   {"RESERVED", GRID_LEFT, 6},
        {"CORES", GRID_RIGHT, 9},    {"NEED", GRID_LEFT, 10},
        {"ARGUMENTS", GRID_NAME, 8}, {0},
    };
    struct history_filter filter = selection_filter(&settings.selection);
    struct history_table listing = {terminal_detect(), grid_create(columns)};
    filter.with_events = true;
    filter.newest = settings.all ? 0 : settings.limit;
    int status = selection_visit(&settings.selection, &filter, add_run, &listing);
    columns[0].expendable = listing.needs_ids ? 0 : 13;
    differences_fill(&listing.differences, &listing.grid);
    differences_release(&listing.differences);
    if (listing.grid.cell_count > 0)
        grid_print(&listing.grid, &listing.terminal);
    else if (status == EXIT_OK)
        message_print(selection_is_narrowed(&settings.selection) || settings.selection.site
                          ? "no runs to list"
                          : "no runs to list yet. 'headroom show JOB' adds your Slurm jobs of the last 30 "
                            "days, and 'headroom run' measures any command");
    grid_destroy(&listing.grid);
    return status;
}

const struct command command_history = {
    .name = "history",
    .summary = "List the latest runs",
    .options = options,
    .main = history_main,
};
