/* The HTML page of `headroom report`. */
#include "os/array.h"
#include "os/cleanup.h"
#include "report/chart.h"
#include "report/report.h"
#include "report/svg.h"
#include <math.h>
#include <string.h>

#define DRAWN_JOBS 6

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>headroom report</title>\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2330;--soft:#5b6575;--paper:#fff;--card:#f4f6f9;--rule:#d9dee6;\n"
    "  --need:#1f66d0;--grant:#13864f;--band:#e8a91c;--bad:#cc3327}\n"
    "@media (prefers-color-scheme:dark){:root{--ink:#e4e8ef;--soft:#9aa5b5;--paper:#13171e;--card:#1c222c;\n"
    "  --rule:#323b49;--need:#69a5ff;--grant:#49c78b;--bad:#ff7b6f}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:64rem;\n"
    "  margin:2rem auto;padding:0 1rem}\n"
    "h1{margin:0} h2{font-size:1.15rem;margin:2.2rem 0 .6rem} p,small{color:var(--soft)}\n"
    ".tiles,.charts{display:grid;gap:.8rem;grid-template-columns:repeat(auto-fit,minmax(9rem,1fr))}\n"
    ".charts{grid-template-columns:repeat(auto-fill,minmax(min(24rem,100%),1fr));margin-top:.8rem}\n"
    ".tiles div,figure{background:var(--card);border-radius:8px;padding:.8rem;margin:0}\n"
    ".tiles b{display:block;font-size:1.7rem} figcaption,.name{overflow-wrap:anywhere} small{display:block}\n"
    ".scroll{overflow-x:auto} table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.3rem .6rem;text-align:left;white-space:nowrap;border-bottom:1px solid var(--rule)}\n"
    "th{font-size:.75rem;color:var(--soft)} .figure{text-align:right} "
    ".name{white-space:normal;min-width:7rem}\n"
    "svg{width:100%;display:block} svg text{fill:var(--soft);font-size:11px} svg path{fill:none}\n"
    ".rule{stroke:var(--rule)} .neighbour{stroke:var(--soft);color:var(--soft);opacity:.7}\n"
    ".need{stroke:var(--need);color:var(--need);stroke-width:2.5;stroke-linejoin:round}\n"
    ".grant{stroke:var(--grant);color:var(--grant);stroke-width:1.5}\n"
    ".ceiling{stroke:var(--bad);color:var(--bad);stroke-dasharray:6 4}\n"
    ".band{color:var(--band)} svg .band{fill:var(--band);opacity:.35}\n"
    ".used{color:var(--need)} .idle{color:var(--band)} .unknown{color:var(--soft)}\n"
    "svg .used,svg .idle,svg .unknown{fill:currentColor} svg .unknown{opacity:.45}\n"
    ".asked{stroke:var(--bad);color:var(--bad);stroke-width:1.5}\n"
    ".device{stroke:var(--need);stroke-width:2;stroke-linecap:round;opacity:.7}\n"
    ".event{fill:var(--ink)} .trouble{fill:var(--bad)} .point{fill:var(--need);opacity:.5}\n"
    "</style></head><body>\n<h1>headroom report</h1>\n";

/* Once a site books its jobs, what that really did comes before the simulation. */
static void put_booking(FILE *out, const struct saving *saving, const char *gain) {
    const char *table = gain ? strstr(gain, "\n\n") : NULL;
    if (saving->booked_runs == 0 && !gain)
        return;
    fputs("<h2>Booking</h2>\n", out);
    if (saving->booked_runs > 0)
        fprintf(out,
                "<p><b>Booking%s freed %s GiB-hours in %.0f run%s.</b> Of those, %.0f had a top-up, and they "
                "were held for %s core-hours in all. Runs that were lost to a lowered request: %.0f.</p>\n",
                saving->booked_runs < saving->runs ? " and submit" : "",
                hours_format(saving->byte_sec / GIB / HOUR_SEC).text, saving->runs,
                plural_ending(saving->runs), saving->topped_up_runs,
                hours_format(saving->held_core_sec / HOUR_SEC).text, saving->lost_runs);
    if (gain)
        fprintf(out, "<p><b>%.*s</b></p>\n", (int)(table ? (size_t)(table - gain) : strlen(gain)), gain);
    if (table)
        fprintf(out, "<pre class='scroll'>%s</pre>\n", table + 2);
    fputs("<h2>Use</h2>\n", out);
}

static void put_overview(FILE *out, const struct summary *summary) {
    const struct usage *total = &summary->total;
    struct headline gaps[SUMMARY_MAX_GAPS];
    if (total->totals[TOTAL_RUNS] > 0)
        fprintf(out, "<p><b>%s</b></p>\n", summary_opening(summary).text);
    fprintf(out, "<p>%s</p>\n<div class='tiles'>", summary_headline(summary).text);
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        const struct allocated *part = &total->allocated[i];
        const struct allocation_row *row = &allocation_rows[i];
        if (part->measured > 0)
            fprintf(out, "<div><b>%s</b>idle %s<small>of %s allocated</small></div>",
                    hours_format(part->idle / row->hour).text, row->hours,
                    hours_format(part->all / row->hour).text);
        else if (part->all > 0)
            fprintf(out, "<div><b>%s</b>%s allocated<small>their use is not recorded</small></div>",
                    hours_format(part->all / row->hour).text, row->hours);
    }
    if (total->totals[TOTAL_RUNS] > 0)
        fprintf(out, "<div><b>%.0f%%</b>of runs completed</div>",
                100 * total->totals[HR_COMPLETED] / total->totals[TOTAL_RUNS]);
    fputs("</div>\n", out);
    for (size_t i = 0, count = summary_list_gaps(summary, gaps); i < count; i++) {
        markup_put(out, "<p>", gaps[i].text);
        fputs("</p>\n", out);
    }
}

static void put_weeks(FILE *out, const struct summary *summary) {
    const struct allocated *parts = summary->total.allocated;
    if (summary->week_count == 0 ||
        parts[ALLOCATED_CORES].all + parts[ALLOCATED_MEMORY].all + parts[ALLOCATED_GPUS].all == 0)
        return;
    fputs("<h2>Week by week</h2>\n<p>Allocated and <b class='used'>used</b>, <b class='idle'>idle</b>, or of "
          "<b class='unknown'>unknown use</b>.</p>\n<div class='charts'>",
          out);
    for (enum allocation_kind kind = 0; kind < ALLOCATION_KINDS; kind++) {
        if (parts[kind].all == 0)
            continue;
        fprintf(out, "<figure class='weeks'><figcaption><b>%s</b></figcaption>", allocation_rows[kind].hours);
        svg_put_weeks(out, summary, kind);
        fputs("</figure>\n", out);
    }
    fputs("</div>\n", out);
}

static void put_kind(FILE *out, const struct group *job, double monday_sec) {
    static const char *const drivers[] = {"input size", "CPUs", "the number in its name", "run time"};
    enum driver driver = group_driver(job);
    struct hr_request request = group_request(job);
    markup_put(out, "<figure class='kind'><figcaption><b>", job->name);
    markup_put(out, "</b> ", job->user);
    markup_put(out, "<small>peak against ",
               driver == DRIVER_COUNT      ? "date, since nothing recorded explains it"
               : driver < DRIVER_PARAMETER ? drivers[driver]
                                           : job->parameters[driver - DRIVER_PARAMETER]);
    fprintf(out, "</small><small>request to use: <b class='grant'>%s</b></small></figcaption>",
            *amounts_format(&request).text ? amounts_format(&request).text : "not known");
    svg_put_peaks(out, job, driver, monday_sec);
    fputs("</figure>\n", out);
}

/* Their table has just put the jobs that leave most idle first. */
static void put_kinds(FILE *out, const struct summary *summary) {
    const struct groups *jobs = &summary->jobs;
    fputs("<p>Each run's <b class='need'>peak</b> and <b class='asked'>request</b>, and the <b "
          "class='grant'>request to use</b>.</p>\n<div class='charts'>",
          out);
    for (size_t i = 0, drawn = 0; i < jobs->count && drawn < DRAWN_JOBS && jobs->items[i]->idle_share > 0;
         i++) {
        if (jobs->items[i]->recent_count > 1) {
            put_kind(out, jobs->items[i], summary->monday_sec);
            drawn++;
        }
    }
    fputs("</div>\n", out);
}

static void put_table(FILE *out, const struct grid *grid) {
    static const char *const classes[] = {
        [GRID_LEFT] = "", [GRID_RIGHT] = " class='figure'", [GRID_NAME] = " class='name'"};
    fputs("<div class='scroll'><table><tr>", out);
    for (size_t i = 0; i < grid->column_count; i++)
        if (grid_has_values(grid, i))
            fprintf(out, "<th%s>%s</th>", classes[grid->columns[i].alignment], grid->columns[i].title);
    for (size_t row = 0; row < grid_row_count(grid); row++) {
        fputs("</tr>\n<tr>", out);
        for (size_t i = 0; i < grid->column_count; i++) {
            if (!grid_has_values(grid, i))
                continue;
            fprintf(out, "<td%s>", classes[grid->columns[i].alignment]);
            markup_put(out, "", grid->cells[row * grid->column_count + i].text);
            fputs("</td>", out);
        }
    }
    fputs("</tr></table></div>\n", out);
}

static void put_scatters(FILE *out, const struct summary *summary) {
    fputs("<div class='charts'>", out);
    for (const struct score *score = summary->scores; score < summary->scores + SCORE_COUNT; score++) {
        if (score->runs == 0 || score->is_halfway)
            continue;
        fprintf(out,
                "<figure><figcaption><b>%s</b><small>outcome (up) against the forecast at the start "
                "(across)</small></figcaption>",
                quantity_of(score->resource).title);
        svg_put_scatter(out, score);
        fputs("</figure>\n", out);
    }
    fputs("</div>\n", out);
}

static void put_section(const struct report_output *page, enum table_number number) {
    const struct report_table table = table_open(page->summary, number);
    CLEANUP(section_release) struct section section;
    if (!section_fill(&section, &table, page->most_rows))
        return;
    fprintf(page->out, "<h2>%s</h2>\n", table.title);
    if (section.grid.cell_count == 0) {
        fprintf(page->out, "<p>%s</p>\n", table.if_empty);
        return;
    }
    put_table(page->out, &section.grid);
    if (section.left_out > 0)
        fprintf(page->out, "<p>and %zu more</p>\n", section.left_out);
    if (number == TABLE_COSTLIEST)
        put_kinds(page->out, page->summary);
    if (number == TABLE_FORECASTS)
        put_scatters(page->out, page->summary);
}

static void put_caption(FILE *out, const struct record *record) {
    const struct hr_run *run = &record->run;
    markup_put(out, "<figcaption><b>", run->job.name);
    markup_put(out, "</b><small>", run->job.id);
    fprintf(out, ", %s: %s after %s, peak ", date_format(run->job.start_sec).text, outcome_name(record),
            duration_format(run->runtime_sec).text);
    markup_put(out, "", peak_format(record).text);
    fputs("</small></figcaption>", out);
}

static int draw_run(const struct record *record, void *context) {
    const struct report_output *page = context;
    CLEANUP(workload_clear) struct workload neighbours = {0};
    int result = 0;
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i] && result == 0; i++)
        result = history_each(page->history, &(struct history_filter){.id = record->neighbours[i]},
                              workload_add, &neighbours, page->error);
    fputs("<figure class='run'>", page->out);
    put_caption(page->out, record);
    svg_put_run(page->out, record, &neighbours);
    for (enum hr_resource resource = HR_GPU_MEMORY; resource <= HR_GPU; resource++) {
        if (hr_run_use(&record->run, resource) > 0) {
            fprintf(page->out, "<small>%s of each device</small>", hr_resource_describe(resource)->noun);
            svg_put_series(page->out, &record->run, resource);
        }
    }
    fputs("</figure>\n", page->out);
    return result;
}

static int by_latest_curve(const void *left, const void *right) {
    return ORDER((*(struct group *const *)right)->drawable_sec, (*(struct group *const *)left)->drawable_sec);
}

/* The latest run of each of the jobs that ran last. */
static size_t pick_runs(const struct groups *jobs, const char *ids[DRAWN_JOBS]) {
    size_t count = 0;
    groups_sort(jobs, by_latest_curve);
    for (size_t i = 0; i < jobs->count && count < DRAWN_JOBS; i++)
        if (jobs->items[i]->drawable_id)
            ids[count++] = jobs->items[i]->drawable_id;
    return count;
}

static int put_runs(const struct report_output *page) {
    const char *ids[DRAWN_JOBS] = {page->run_id};
    size_t count = page->run_id ? 1 : pick_runs(&page->summary->jobs, ids);
    int result = 0;
    if (count == 0)
        return 0;
    fputs("<h2>Runs over the runs they were matched with</h2>\n<p><b class='need'>need</b>, "
          "<b class='neighbour'>matched runs</b>, <b class='grant'>reserved</b>, <b class='band'>forecast "
          "peak, "
          "p50 to p90</b>, "
          "<b class='ceiling'>limit</b>. Point at a dot for its event.</p>\n<div class='charts'>",
          page->out);
    for (size_t i = 0; i < count && result == 0; i++)
        result = history_each(page->history, &(struct history_filter){.id = ids[i], .with_events = true},
                              draw_run, (void *)page, page->error);
    fputs("</div>\n", page->out);
    return result;
}

int page_print(const struct report_output *page) {
    fputs(head, page->out);
    put_booking(page->out, &page->summary->resized, page->gain);
    put_overview(page->out, page->summary);
    put_weeks(page->out, page->summary);
    int result = 0;
    for (enum table_number number = 0; number < TABLE_COUNT; number++) {
        if (number == TABLE_NAMES)
            result = put_runs(page);
        put_section(page, number);
    }
    fputs("</body></html>\n", page->out);
    return result;
}
