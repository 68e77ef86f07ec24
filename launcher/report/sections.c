/* The sentences and tables of a report, which the terminal and the page share. */
#include "os/cleanup.h"
#include "report/report.h"
#include <math.h>
#include <string.h>

struct phrase hours_format(double hours) {
    struct phrase digits, grouped = {""};
    int length = snprintf(digits.text, sizeof digits.text, "%.*f", fabs(hours) < 9.995 && hours != 0 ? 2 : 0,
                          fabs(hours));
    if (hours < 0)
        TEXT_ADD(grouped.text, "-");
    for (int i = 0; i < length && i < 60; i++)
        TEXT_ADD(grouped.text, i > 0 && (length - i) % 3 == 0 && fabs(hours) >= 10 ? ",%c" : "%c",
                 digits.text[i]);
    return grouped;
}

/* Such as "freed 26 GiB-hours of memory". Raised requests can outweigh lowered ones. */
static void add_gain(struct headline *line, const struct saving *saving, bool is_simulated) {
    static const char *const verbs[2][2] = {{"freed", "reserved another"},
                                            {"would have freed", "would have reserved another"}};
    TEXT_ADD(line->text, " %s %s GiB-hours of memory", verbs[is_simulated][saving->byte_sec < 0],
             hours_format(fabs(saving->byte_sec) / GIB / HOUR_SEC).text);
    if (saving->sec > 0)
        TEXT_ADD(line->text, ", %s %s hours off time limits", is_simulated ? "taken" : "took",
                 hours_format(saving->sec / HOUR_SEC).text);
    if (saving->kept_runs > 0)
        TEXT_ADD(line->text, ", kept %.0f run%s from failing", saving->kept_runs,
                 plural_ending(saving->kept_runs));
    if (saving->lost_runs > 0)
        TEXT_ADD(line->text, ", and cost %s core-hours in %.0f run%s that %s cut short",
                 hours_format(saving->lost_core_sec / HOUR_SEC).text, saving->lost_runs,
                 plural_ending(saving->lost_runs),
                 is_simulated             ? "would have been"
                 : saving->lost_runs == 1 ? "was"
                                          : "were");
    else
        TEXT_ADD(line->text, ", and cut no run short");
    if (saving->held_core_sec > 0)
        TEXT_ADD(line->text, ", though booked jobs waited %s core-hours for more memory",
                 hours_format(saving->held_core_sec / HOUR_SEC).text);
}

/* Every figure is one of the table of savings. */
struct headline summary_opening(const struct summary *summary) {
    const struct saving *did = &summary->resized, *rescued = &summary->rescued, *would = &summary->possible;
    struct headline line = {""};
    if (did->runs > 0) {
        TEXT_ADD(line.text, "Changing the requests of %.0f run%s", did->runs, plural_ending(did->runs));
        add_gain(&line, did, false);
    } else if (would->runs > 0) {
        TEXT_ADD(line.text, "No request was changed; in a replay%s, changing those of %.0f run%s",
                 summary->sampled_runs ? " of the costliest runs" : "", would->runs,
                 plural_ending(would->runs));
        add_gain(&line, would, true);
    } else {
        TEXT_ADD(line.text, "No request was changed, and a replay finds none to change yet");
    }
    if (rescued->runs > 0) {
        TEXT_ADD(line.text, "; raising the limits of %.0f running job%s", rescued->runs,
                 plural_ending(rescued->runs));
        TEXT_ADD(line.text, " kept %.0f from failing, which saved %s core-hours", rescued->kept_runs,
                 hours_format(rescued->kept_core_sec / HOUR_SEC).text);
    }
    TEXT_ADD(line.text, ".");
    return line;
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

size_t summary_list_gaps(const struct summary *summary, struct headline gaps[SUMMARY_MAX_GAPS]) {
    static const char *const uses[ALLOCATION_KINDS] = {"CPU time", "peak memory", "GPU utilisation"};
    static const char *const requests[ALLOCATION_KINDS] = {"number of CPUs", "memory request", "GPUs"};
    size_t count = 0;
    memset(gaps, 0, SUMMARY_MAX_GAPS * sizeof *gaps);
    if (summary->history_gap)
        text_add(gaps[count++].text, sizeof gaps->text, "Runs are missing: %s.", summary->history_gap);
    if (summary->running_count > 0)
        text_add(gaps[count++].text, sizeof gaps->text, "Still running, and not counted: %zu.",
                 summary->running_count);
    if (summary->sampled_runs > 0)
        text_add(gaps[count++].text, sizeof gaps->text,
                 "What right-sizing would do covers only the %zu costliest runs, with %s of the GiB-hours: "
                 "raise --sample for more.",
                 summary->sampled_runs, percent_format(summary->sampled_share).text);
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        const struct allocated *part = &summary->total.allocated[i];
        size_t unmeasured = summary->unmeasured_counts[i], unallocated = summary->unallocated_counts[i];
        if (unallocated > 0 && part->all > 0)
            text_add(gaps[count++].text, sizeof gaps->text, "The %s leave out %zu run%s with no %s.",
                     allocation_rows[i].hours, unallocated, unallocated == 1 ? "" : "s", requests[i]);
        if (unmeasured > 0 && part->measured == 0)
            text_add(gaps[count++].text, sizeof gaps->text,
                     "No run has a record of %s, so the idle %s are not known.", uses[i],
                     allocation_rows[i].hours);
        else if (unmeasured > 0)
            text_add(gaps[count++].text, sizeof gaps->text,
                     "The idle %s leave out %zu run%s with no whole record of %s, or %s of the %s.",
                     allocation_rows[i].hours, unmeasured, unmeasured == 1 ? "" : "s", uses[i],
                     percent_format(1 - part->measured / part->all).text, allocation_rows[i].hours);
    }
    return count;
}

/* clang-format off */
#define USAGE_COLUMNS \
    {"RUNS", GRID_RIGHT}, {"OOM", GRID_RIGHT, 5}, {"TIMEOUT", GRID_RIGHT, 6}, {"RUN TIME", GRID_RIGHT, 4}, \
    {"PEAK", GRID_RIGHT, 7}, {"MEMORY", GRID_RIGHT, 1}, {"CPU", GRID_RIGHT, 2}, {"TIME", GRID_RIGHT, 3}, {0}
#define IDLE_COLUMNS \
    {"RUNS", GRID_RIGHT, 7}, {"CORE-h", GRID_RIGHT, 4}, {"IDLE CORE-h", GRID_RIGHT}, {"GiB-h", GRID_RIGHT, 5}, \
    {"IDLE GiB-h", GRID_RIGHT, 1}, {"GPU-h", GRID_RIGHT, 6}, {"IDLE GPU-h", GRID_RIGHT, 2}, {0}
/* clang-format on */

static const struct grid_column idle_user_columns[] = {{"USER", GRID_NAME}, IDLE_COLUMNS};
static const struct grid_column idle_account_columns[] = {{"ACCOUNT", GRID_NAME}, IDLE_COLUMNS};
static const struct grid_column idle_qos_columns[] = {{"QOS", GRID_NAME}, IDLE_COLUMNS};
static const struct grid_column saving_columns[] = {
    {"CHANGE", GRID_NAME},
    {"RUNS", GRID_RIGHT, 4},
    {"GiB-h FREED", GRID_RIGHT},
    {"WALLTIME h FREED", GRID_RIGHT, 6},
    {"KEPT FROM FAILING", GRID_RIGHT, 3},
    {"CORE-h KEPT", GRID_RIGHT, 2},
    {"CUT SHORT", GRID_RIGHT, 5},
    {"CORE-h LOST", GRID_RIGHT, 1},
    {0},
};
static const struct grid_column costliest_columns[] = {
    {"NAME", GRID_NAME},
    {"USER", GRID_NAME, 4},
    {"RUNS", GRID_RIGHT, 7},
    {"IDLE CORE-h", GRID_RIGHT, 2},
    {"IDLE GiB-h", GRID_RIGHT, 3},
    {"IDLE GPU-h", GRID_RIGHT, 5},
    {"ASKS FOR", GRID_LEFT, 6},
    {"REQUEST TO USE", GRID_LEFT, 1},
    {0},
};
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
    {"LIMIT", GRID_LEFT},
    {"WARNED, HIT", GRID_RIGHT},
    {"WARNED, COMPLETED", GRID_RIGHT, 2},
    {"HIT UNWARNED", GRID_RIGHT, 1},
    {0},
};

static void add_hours(struct grid *grid, bool is_known, double hours) {
    grid_add_text(grid, is_known ? hours_format(hours).text : NULL);
}

static void add_idle(struct grid *grid, const char *key, const struct usage *usage) {
    grid_add_text(grid, key);
    grid_add(grid, INK_PLAIN, "%.0f", usage->totals[TOTAL_RUNS]);
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        const struct allocated *part = &usage->allocated[i];
        add_hours(grid, part->all > 0, part->all / allocation_rows[i].hour);
        add_hours(grid, part->measured > 0, part->idle / allocation_rows[i].hour);
    }
}

static void add_saving(struct grid *grid, const char *title, const struct saving *saving) {
    if (saving->runs == 0)
        return;
    grid_add_text(grid, title);
    grid_add(grid, INK_PLAIN, "%.0f", saving->runs);
    add_hours(grid, true, saving->byte_sec / GIB / HOUR_SEC);
    add_hours(grid, true, saving->sec / HOUR_SEC);
    grid_add(grid, INK_PLAIN, "%.0f", saving->kept_runs);
    add_hours(grid, true, saving->kept_core_sec / HOUR_SEC);
    grid_add(grid, INK_PLAIN, "%.0f", saving->lost_runs);
    add_hours(grid, true, saving->lost_core_sec / HOUR_SEC);
}

static void add_costly(struct grid *grid, const struct group *job) {
    const struct hr_request asked = {(uint64_t)job->last_request_bytes, job->last_request_sec,
                                     job->last_cpus},
                            enough = group_request(job);
    grid_add_text(grid, job->name);
    grid_add_text(grid, job->user);
    grid_add(grid, INK_PLAIN, "%.0f", job->usage.totals[TOTAL_RUNS]);
    for (size_t i = 0; i < ALLOCATION_KINDS; i++)
        add_hours(grid, job->usage.allocated[i].measured > 0,
                  job->usage.allocated[i].idle / allocation_rows[i].hour);
    grid_add_text(grid, amounts_format(&asked).text);
    grid_add_text(grid, amounts_format(&enough).text);
}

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
    grid_add_text(grid, job->name);
    grid_add_text(grid, job->user);
    grid_add(grid, INK_PLAIN, "%.0f", job->usage.totals[TOTAL_RUNS]);
    grid_add_size(grid, job->last_request_bytes);
    grid_add_size(grid, job->usage.peak_bytes);
    grid_add(grid, INK_GREEN, "%s", size_format(group_enough_bytes(job)).text);
    add_hours(grid, true, usage_unused_byte_sec(&job->usage) / GIB / HOUR_SEC);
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

static void add_groups(struct section *section, enum section_kind kind, const struct groups *groups,
                       size_t most_rows) {
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = groups->items[i];
        const char *key = kind == SECTION_IDLE_USERS || kind == SECTION_USERS ? group->user : group->name;
        if (kind <= SECTION_IDLE_QOS && (*key || groups->count > 1) && has_room(section, most_rows))
            add_idle(&section->grid, key, &group->usage);
        if (kind == SECTION_COSTLIEST && group->idle_share > 0 && has_room(section, most_rows))
            add_costly(&section->grid, group);
        if ((kind == SECTION_NAMES || kind == SECTION_USERS) && has_room(section, most_rows))
            add_usage(&section->grid, key, &group->usage);
        if (kind == SECTION_WASTE && group_enough_bytes(group) > 0 && has_room(section, most_rows))
            add_waste(&section->grid, group);
        if (kind == SECTION_JUMPS && group->jump.runs > 0 && has_room(section, most_rows))
            add_jump(&section->grid, group);
    }
}

static void add_rows(struct section *section, const struct summary *summary, enum section_kind kind,
                     size_t most_rows) {
    const struct groups *const lists[SECTION_COUNT] = {
        [SECTION_IDLE_USERS] = &summary->idlest_users,
        [SECTION_IDLE_ACCOUNTS] = &summary->accounts,
        [SECTION_IDLE_QOS] = &summary->qos,
        [SECTION_COSTLIEST] = &summary->idlest_jobs,
        [SECTION_NAMES] = &summary->names,
        [SECTION_USERS] = &summary->users,
        [SECTION_WASTE] = &summary->jobs,
        [SECTION_JUMPS] = &summary->jobs,
    };
    bool has_total = kind == SECTION_IDLE_USERS && lists[kind]->count > 1;
    if (has_total)
        add_idle(&section->grid, "(all)", &summary->total);
    if (lists[kind])
        add_groups(section, kind, lists[kind], most_rows + has_total);
    if (kind == SECTION_SAVINGS) {
        add_saving(&section->grid, "right-sizing did", &summary->resized);
        add_saving(&section->grid, "rescue did", &summary->rescued);
        add_saving(&section->grid,
                   summary->sampled_runs ? "right-sizing would, in part" : "right-sizing would",
                   &summary->possible);
    }
    for (int i = 0; kind == SECTION_FORECASTS && i < SCORE_COUNT; i++)
        if (summary->scores[i].runs > 0)
            add_score(&section->grid, &summary->scores[i]);
    for (enum hr_resource resource = 0; kind == SECTION_WARNINGS && resource < SCORED_RESOURCES; resource++)
        add_warnings(&section->grid, resource, summary->warnings[resource]);
}

struct section section_create(const struct summary *summary, enum section_kind kind, size_t most_rows) {
    struct section section = (struct section[SECTION_COUNT]){
        {"Hours allocated and left idle, by user", NULL, grid_create(idle_user_columns)},
        {"Hours allocated and left idle, by account", NULL, grid_create(idle_account_columns)},
        {"Hours allocated and left idle, by QOS", NULL, grid_create(idle_qos_columns)},
        {"What changing requests saved and cost", NULL, grid_create(saving_columns)},
        {"The kinds of job that leave most idle", NULL, grid_create(costliest_columns)},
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

void summary_print_text(const struct summary *summary, size_t most_rows, const struct terminal *terminal) {
    struct headline gaps[SUMMARY_MAX_GAPS];
    if (summary->total.totals[TOTAL_RUNS] > 0)
        terminal_put_wrapped(terminal, summary_opening(summary).text, 0);
    terminal_put_wrapped(terminal, summary_headline(summary).text, 0);
    for (size_t i = 0, count = summary_list_gaps(summary, gaps); i < count; i++)
        terminal_put_wrapped(terminal, gaps[i].text, 0);
    for (enum section_kind kind = 0; kind < SECTION_COUNT && summary->total.totals[TOTAL_RUNS] > 0; kind++) {
        CLEANUP(section_destroy) struct section section = section_create(summary, kind, most_rows);
        if (grid_row_count(&section.grid) == 0 && !section.if_empty)
            continue;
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
