#include "report/table.h"

#include "os/cleanup.h"
#include <math.h>
#include <string.h>

#define ROW_ADD(row, ...)                                  \
    row_add(row, (const struct table_cell[]){__VA_ARGS__}, \
            COUNT_OF(((const struct table_cell[]){__VA_ARGS__})))

static void row_add(struct table_row *row, const struct table_cell *cells, size_t count) {
    memcpy(row->cells + row->count, cells, count * sizeof *cells);
    row->count += count;
}

static double idle_of(const struct allocated *part) {
    return part->measured > 0 ? part->idle : NAN;
}

static void add_allocated(struct table_row *row, const struct allocated *parts) {
    ROW_ADD(row,
            {"allocated_core_seconds", "CORE-h", 9, CELL_HOURS, parts[ALLOCATED_CORES].all,
             "CPUs times run time, of all runs", .hides_zero = true},
            {"idle_core_seconds", "IDLE CORE-h", 2, CELL_HOURS, idle_of(&parts[ALLOCATED_CORES]),
             "Allocated CPU time known to be unused"},
            {"allocated_byte_seconds", "GiB-h", 10, CELL_GIB_HOURS, parts[ALLOCATED_MEMORY].all,
             "Memory request times run time, of all runs", .hides_zero = true},
            {"idle_byte_seconds", "IDLE GiB-h", 3, CELL_GIB_HOURS, idle_of(&parts[ALLOCATED_MEMORY]),
             "Memory request above the peak times run time, of all runs"},
            {"allocated_gpu_seconds", "GPU-h", 11, CELL_HOURS, parts[ALLOCATED_GPUS].all,
             "GPUs times run time", .hides_zero = true},
            {"idle_gpu_seconds", "IDLE GPU-h", 5, CELL_HOURS, idle_of(&parts[ALLOCATED_GPUS]),
             "Allocated GPU time known to be unused"});
}

void table_fill_usage(const struct usage *usage, struct table_row *row) {
    const double *totals = usage->totals;
    ROW_ADD(
        row, {"runs", "RUNS", 8, CELL_COUNT, totals[TOTAL_RUNS], "Runs that have ended"},
        {"completed_runs", NULL, 0, CELL_COUNT, totals[HR_COMPLETED], "Runs that completed"},
        {"failed_runs", NULL, 0, CELL_COUNT, totals[HR_FAILED], "Runs that failed"},
        {"oom_runs", "OOM", 10, CELL_COUNT, totals[HR_OOM], "Runs that ran out of memory", INK_RED},
        {"timeout_runs", "TIMEOUT", 11, CELL_COUNT, totals[HR_TIMEOUT], "Runs that ran out of time", INK_RED},
        {"cancelled_runs", NULL, 0, CELL_COUNT, totals[HR_CANCELLED], "Runs that were cancelled"},
        {"lost_runs", NULL, 0, CELL_COUNT, totals[HR_LOST], "Runs whose end is not known"},
        {"runtime_seconds", "RUN TIME", 9, CELL_DURATION, totals[TOTAL_RUNTIME_SEC], "Run time of all runs"},
        {"cpu_seconds", NULL, 0, CELL_DURATION, totals[TOTAL_CPU_SEC], "CPU time of all runs"},
        {"allotted_cpu_seconds", NULL, 0, CELL_DURATION, totals[ASKED_CORE_SEC], "CPUs times run time"},
        {"peak_bytes", "PEAK", 4, CELL_SIZE, usage->peak_bytes > 0 ? usage->peak_bytes : NAN,
         "Highest peak memory"},
        {"requested_byte_seconds", NULL, 0, CELL_GIB_HOURS, totals[ASKED_BYTE_SEC],
         "Memory request times run time"},
        {"unused_byte_seconds", "UNUSED GiB-h", 2, CELL_GIB_HOURS, usage_unused_byte_sec(usage),
         "Memory request above the peak, times run time"},
        {"requested_seconds", NULL, 0, CELL_DURATION, totals[ASKED_SEC], "Time requested by completed runs"},
        {"memory_efficiency", "MEMORY", 1, CELL_SHARE, usage_share(usage, USED_BYTE_SEC),
         "Share of the requested memory that the peaks used"},
        {"cpu_efficiency", "CPU", 2, CELL_SHARE, usage_share(usage, USED_CORE_SEC),
         "Share of the allotted CPUs used"},
        {"time_efficiency", "TIME", 3, CELL_SHARE, usage_share(usage, USED_SEC),
         "Share of the requested time used"},
        {"evicted_runs", NULL, 0, CELL_COUNT, totals[TOTAL_EVICTED],
         "Runs that the pool ended to make room"});
    add_allocated(row, usage->allocated);
}

static void add_job_names(struct table_row *row, const struct group *job) {
    ROW_ADD(row, {"user", "USER", 6, CELL_NAME, .text = job->user},
            {"name", "NAME", 0, CELL_NAME, .text = job->name});
}

void table_fill_job(const struct group *job, struct table_row *row) {
    add_job_names(row, job);
    table_fill_usage(&job->usage, row);
}

static void fill_job(const struct report_table *table, size_t index, struct table_row *row) {
    table_fill_job(table->groups->items[index], row);
}

/* The row of a name, a user, an account or a QOS. A lone account or QOS would only repeat the
 * totals to people, and so would a lone user with no name. */
static void fill_group(const struct report_table *table, size_t index, struct table_row *row) {
    const struct summary *summary = table->summary;
    const struct group *group = table->groups->items[index];
    if (table->groups == &summary->users)
        ROW_ADD(row, {"user", "USER", 0, CELL_NAME, .text = group->user});
    else if (table->groups == &summary->accounts)
        ROW_ADD(row, {"account", "ACCOUNT", 0, CELL_NAME, .text = group->name});
    else if (table->groups == &summary->qos)
        ROW_ADD(row, {"qos", "QOS", 0, CELL_NAME, .text = group->name});
    else
        ROW_ADD(row, {"name", "NAME", 0, CELL_NAME, .text = group->name});
    row->is_blank = !table->if_empty && table->groups->count == 1 && (table->key || !*group->user);
    table_fill_usage(&group->usage, row);
}

static bool has_allocation(const struct group *group) {
    for (size_t i = 0; i < ALLOCATION_KINDS; i++)
        if (group->usage.allocated[i].all > 0)
            return true;
    return false;
}

static bool leaves_idle(const struct group *job) {
    return job->idle_share > 0;
}

static void fill_costly(const struct report_table *table, size_t index, struct table_row *row) {
    const struct group *job = table->groups->items[index];
    const struct hr_request enough = group_request(job);
    row->texts[0] = amounts_format(&job->last_request);
    row->texts[1] = amounts_format(&enough);
    table_fill_job(job, row);
    ROW_ADD(row, {NULL, "ASKS FOR", 7, CELL_TEXT, .text = row->texts[0].text},
            {NULL, "REQUEST TO USE", 1, CELL_TEXT, .text = row->texts[1].text});
}

static bool asks_too_much(const struct group *job) {
    return group_enough_bytes(job) > 0;
}

static void fill_waste(const struct report_table *table, size_t index, struct table_row *row) {
    const struct group *job = table->groups->items[index];
    table_fill_job(job, row);
    ROW_ADD(row, {"request_bytes", "ASKS FOR", 0, CELL_SIZE, (double)job->last_request.memory_bytes},
            {"enough_bytes", "ENOUGH", 0, CELL_SIZE, ceil(group_enough_bytes(job)), .ink = INK_GREEN});
}

static bool has_jumped(const struct group *job) {
    return job->jump.runs > 0;
}

static void fill_jump(const struct report_table *table, size_t index, struct table_row *row) {
    const struct group *job = table->groups->items[index];
    add_job_names(row, job);
    ROW_ADD(row, {"before_bytes", "BEFORE", 0, CELL_SIZE, job->jump.before_bytes},
            {"after_bytes", "NOW", 0, CELL_SIZE, job->jump.after_bytes, .ink = INK_YELLOW},
            {"since", "SINCE", 1, CELL_DATE, job->jump.since_sec},
            {"runs", "RUNS", 8, CELL_COUNT, (double)job->jump.runs},
            {"input_ratio", "INPUT", 2, CELL_RATIO, job->jump.input_ratio});
}

static void fill_week(const struct report_table *table, size_t index, struct table_row *row) {
    ROW_ADD(row, {"start", NULL, 0, CELL_DATE, table->summary->weeks[index].start_sec});
    add_allocated(row, table->summary->weeks[index].allocated);
}

static void fill_saving(const struct report_table *table, size_t index, struct table_row *row) {
    const struct summary *summary = table->summary;
    const struct saving *savings[] = {&summary->resized, &summary->rescued, &summary->possible},
                        *saving = savings[index];
    const char *keys[] = {"resized", "rescued", "possible"},
               *titles[] = {"right-sizing did", "rescue did",
                            summary->sampled_runs ? "right-sizing would, in part" : "right-sizing would"};
    row->key = keys[index];
    row->is_blank = saving->runs == 0;
    ROW_ADD(row, {NULL, "CHANGE", 0, CELL_NAME, .text = titles[index]},
            {"runs", "RUNS", 4, CELL_COUNT, saving->runs},
            {"freed_byte_seconds", "GiB-h FREED", 0, CELL_GIB_HOURS, saving->byte_sec},
            {"freed_seconds", "WALLTIME h FREED", 6, CELL_HOURS, saving->sec},
            {"saved_runs", "KEPT FROM FAILING", 3, CELL_COUNT, saving->kept_runs},
            {"saved_core_seconds", "CORE-h KEPT", 2, CELL_HOURS, saving->kept_core_sec},
            {"lost_runs", "CUT SHORT", 5, CELL_COUNT, saving->lost_runs},
            {"lost_core_seconds", "CORE-h LOST", 1, CELL_HOURS, saving->lost_core_sec});
}

static void fill_score(const struct report_table *table, size_t index, struct table_row *row) {
    const struct score *score = &table->summary->scores[index];
    const struct quantity quantity = quantity_of(score->resource);
    snprintf(row->texts[0].text, sizeof row->texts[0].text, "%s, %s", quantity.noun,
             score->is_halfway ? "halfway" : "at the start");
    row->is_blank = score->runs == 0;
    ROW_ADD(row, {NULL, "FORECAST", 0, CELL_NAME, .text = row->texts[0].text},
            {"quantity", NULL, 0, CELL_TEXT, .text = quantity.key},
            {"stage", NULL, 0, CELL_TEXT, .text = score->is_halfway ? "halfway" : "start"},
            {"runs", "RUNS", 2, CELL_COUNT, (double)score->runs},
            {"median_error", "MEDIAN ERROR", 1, CELL_SHARE, score_median_error(score),
             "Median relative error of the p50"},
            {"p90_cover", "WITHIN P90", 0, CELL_SHARE, share_of((double)score->covered, (double)score->runs),
             "Share of runs within the p90"});
}

static void fill_warnings(const struct report_table *table, size_t index, struct table_row *row) {
    const struct warning_counts *counts = &table->summary->warnings[index];
    row->key = hr_resource_describe(index)->name;
    row->is_blank = counts->right + counts->unfounded + counts->missed == 0;
    ROW_ADD(row, {NULL, "LIMIT", 0, CELL_TEXT, .text = hr_resource_describe(index)->noun},
            {"right", "WARNED, HIT", 0, CELL_COUNT, counts->right},
            {"unfounded", "WARNED, COMPLETED", 2, CELL_COUNT, counts->unfounded},
            {"missed", "HIT UNWARNED", 1, CELL_COUNT, counts->missed});
}

#define IDLE_TITLES "|RUNS|CORE-h|IDLE CORE-h|GiB-h|IDLE GiB-h|GPU-h|IDLE GPU-h"
#define SHARE_TITLES "|RUNS|OOM|TIMEOUT|RUN TIME|PEAK|MEMORY|CPU|TIME"

struct report_table table_open(const struct summary *summary, enum table_number number) {
    struct report_table table = (struct report_table[TABLE_COUNT]){
        {NULL, "Hours allocated and left idle, by user", "USER" IDLE_TITLES, NULL, fill_group,
         &summary->users, group_by_idle_share, has_allocation},
        {"accounts", "Hours allocated and left idle, by account", "ACCOUNT" IDLE_TITLES, NULL, fill_group,
         &summary->accounts, group_by_idle_share},
        {"qos", "Hours allocated and left idle, by QOS", "QOS" IDLE_TITLES, NULL, fill_group, &summary->qos,
         group_by_idle_share},
        {"savings", "What changing requests saved and cost", NULL, NULL, fill_saving, .count = 3},
        {NULL, "The kinds of job that leave most idle",
         "NAME|USER|RUNS|IDLE CORE-h|IDLE GiB-h|IDLE GPU-h|ASKS FOR|REQUEST TO USE", NULL, fill_costly,
         &summary->jobs, group_by_idle_share, leaves_idle},
        {"names", "Share of the request used, by job name", "NAME" SHARE_TITLES, "No runs.", fill_group,
         &summary->names, group_by_runtime},
        {"users", "Share of the request used, by user", "USER" SHARE_TITLES, "No runs.", fill_group,
         &summary->users, group_by_runtime},
        {"over_requesters", "Worst over-requesters of memory",
         "NAME|USER|RUNS|ASKS FOR|PEAK|ENOUGH|UNUSED GiB-h", "No job asks for more than twice its peak.",
         fill_waste, &summary->jobs, group_by_unused_memory, asks_too_much},
        {"jumps", "Jobs whose need has jumped", "NAME|USER|BEFORE|NOW|SINCE|RUNS|INPUT", "None.", fill_jump,
         &summary->jobs, group_by_unused_memory, has_jumped},
        {"forecasts", "How well the forecasts held", NULL, "No completed run had a forecast.", fill_score,
         .count = SCORE_COUNT},
        {"warnings", "Warnings", NULL, "None was given or missed.", fill_warnings, .count = SCORED_RESOURCES},
        {"weeks", .fill = fill_week, .count = summary->week_count},
        {.fill = fill_job, &summary->jobs, group_by_unused_memory},
    }[number];
    table.summary = summary;
    table.count = table.groups ? table.groups->count : table.count;
    return table;
}

static bool is_listed(const struct report_table *table, size_t index) {
    return !table->groups || !table->lists || table->lists(table->groups->items[index]);
}

bool table_next(const struct report_table *table, size_t *index, struct table_row *row) {
    if (*index == 0 && table->groups)
        groups_sort(table->groups, table->order);
    while (*index < table->count && !is_listed(table, *index))
        ++*index;
    if (*index == table->count)
        return false;
    row->count = 0;
    row->key = NULL;
    row->is_blank = false;
    table->fill(table, (*index)++, row);
    return true;
}

static void add_cell(struct grid *grid, const struct table_cell *cell) {
    double value = cell->value;
    enum ink ink = value > 0 ? cell->ink : INK_PLAIN;
    if (cell->form <= CELL_TEXT)
        grid_add_text(grid, cell->text);
    else if (isnan(value) || (value == 0 && cell->hides_zero))
        grid_add_text(grid, NULL);
    else if (cell->form == CELL_DATE)
        grid_add_text(grid, date_format(value).text);
    else if (cell->form == CELL_SIZE)
        grid_add(grid, ink, "%s", size_format(value).text);
    else if (cell->form == CELL_DURATION)
        grid_add_duration(grid, value);
    else if (cell->form == CELL_SHARE)
        grid_add_share(grid, value);
    else if (cell->form >= CELL_HOURS)
        grid_add_text(grid, hours_format(value / HOUR_SEC / (cell->form == CELL_HOURS ? 1 : GIB)).text);
    else
        grid_add(grid, ink, cell->form == CELL_RATIO ? "x%.1f" : "%.0f", value);
}

/* The first column never goes, however narrow the terminal is. */
static void add_column(struct section *section, size_t column, const struct table_cell *cell) {
    enum grid_alignment alignment = cell->form == CELL_NAME   ? GRID_NAME
                                    : cell->form <= CELL_DATE ? GRID_LEFT
                                                              : GRID_RIGHT;
    section->columns[column] = (struct grid_column){cell->title, alignment, column ? cell->expendable : 0};
    section->grid.column_count = column + 1;
    add_cell(&section->grid, cell);
}

static void add_row(struct section *section, const char *shown, const struct table_row *row) {
    size_t column = 0;
    do {
        size_t length = shown ? strcspn(shown, "|") : 0;
        for (const struct table_cell *cell = row->cells; cell < row->cells + row->count; cell++)
            if (cell->title && (!shown || (strncmp(cell->title, shown, length) == 0 && !cell->title[length])))
                add_column(section, column++, cell);
        shown = shown && shown[length] ? shown + length + 1 : NULL;
    } while (shown);
}

bool section_fill(struct section *section, const struct report_table *table, size_t most_rows) {
    struct table_row row = {0};
    size_t index = 0;
    *section = (struct section){.grid = {section->columns}};
    if (!table->title || table->summary->total.totals[TOTAL_RUNS] == 0)
        return false;
    if (table->groups == &table->summary->users && !table->key && table->count > 1) {
        table_fill_job(&(struct group){"(all)", .usage = table->summary->total}, &row);
        add_row(section, table->shown, &row);
    }
    for (size_t rows = 0; (rows < most_rows || !table->groups) && table_next(table, &index, &row); rows++)
        if (!row.is_blank)
            add_row(section, table->shown, &row);
    for (; index < table->count; index++)
        section->left_out += is_listed(table, index);
    return section->grid.cell_count > 0 || table->if_empty;
}

void section_release(struct section *section) {
    grid_destroy(&section->grid);
}
