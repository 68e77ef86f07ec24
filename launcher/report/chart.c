#include "report/chart.h"

#include "os/cleanup.h"
#include <math.h>
#include <string.h>

#define FAR_ABOVE 4

double timeline_end_sec(const struct hr_run *run) {
    return fmax(fmax(run->runtime_sec, run->curve_count ? run->curve[run->curve_count - 1].t_sec : 0), 0.001);
}

/* A sample covers the time since the one before. */
double timeline_need(const struct hr_run *run, double from_sec, double to_sec) {
    double need = 0;
    for (size_t i = 0; i < run->curve_count; i++) {
        bool last = i + 1 == run->curve_count;
        if (run->curve[i].t_sec > from_sec || from_sec == 0 || last)
            need = fmax(need, (double)run->curve[i].need_bytes);
        if (run->curve[i].t_sec >= to_sec)
            break;
    }
    return need;
}

/* The same for a series, which is 0 before its first point. */
static double timeline_use(const struct hr_series *series, double from_sec, double to_sec) {
    double use = 0;
    for (size_t i = 0; i < series->count && series->points[i > 0 ? i - 1 : 0].t_sec <= to_sec; i++)
        if (series->points[i].t_sec > from_sec || i + 1 == series->count)
            use = fmax(use, series->points[i].value);
    return use;
}

struct hr_outlook timeline_outlook(const struct hr_run *run, double t_sec) {
    struct hr_outlook outlook = {0};
    for (size_t i = 0; i < run->outlook_count && run->outlooks[i].t_sec <= t_sec; i++)
        outlook = run->outlooks[i];
    return outlook;
}

double timeline_grant(const struct record *record, double t_sec) {
    struct hr_outlook outlook = timeline_outlook(&record->run, t_sec);
    double grant = (double)outlook.grant_bytes;
    if (text_is(record->mode,
                "scheduler")) /* The scheduler reserves the job's request, whatever is forecast. */
        return 0;
    for (size_t i = 0; i < record->event_count; i++) {
        const struct event *event = &record->events[i];
        if (!text_is(event->resource, "memory") ||
            !(text_is(event->kind, "raise") || text_is(event->kind, "lower")))
            continue;
        if (event->t_sec > t_sec)
            return grant > 0 ? grant : event->from;
        if (event->t_sec >= outlook.t_sec || grant == 0)
            grant = event->to;
    }
    return grant;
}

double timeline_top_bytes(const struct record *record) {
    const struct hr_run *run = &record->run;
    double need = fmax((double)run->peak_bytes, timeline_need(run, 0, INFINITY)), top = need;
    for (size_t i = 0; i <= run->outlook_count + record->event_count; i++) {
        double t_sec = i < run->outlook_count   ? run->outlooks[i].t_sec
                       : i > run->outlook_count ? record->events[i - run->outlook_count - 1].t_sec
                                                : 0;
        double levels[] = {timeline_grant(record, t_sec), timeline_outlook(run, t_sec).peak_p90_bytes,
                           (double)record->limits.ceiling_bytes};
        for (size_t j = 0; j < COUNT_OF(levels); j++)
            top = levels[j] <= FAR_ABOVE * need ? fmax(top, levels[j]) : top;
    }
    return size_round_up(top);
}

#define ROWS 12
#define LABEL_WIDTH 8
#define DEFAULT_COLUMNS 80
#define MOST_COLUMNS 120
#define SPARKLINE_COLUMNS 10

enum layer { LAYER_NEED, LAYER_GRANT, LAYER_FORECAST, LAYER_CEILING, LAYER_COUNT };

static const struct {
    const char *title, *glyph, *letter;
    enum ink ink;
} layers[LAYER_COUNT] = {
    {"need", "█", "#", INK_BLUE},
    {"reserved", "─", "-", INK_GREEN},
    {"forecast peak, p50 to p90", "░", "/", INK_YELLOW},
    {"limit", "═", "=", INK_RED},
};

struct chart {
    const struct record *record;
    const struct terminal *terminal;
    int width;
    double end_sec, top_bytes;
    bool drawn[LAYER_COUNT];
    enum ink ink;
};

static void put(struct chart *chart, enum ink ink, const char *text) {
    if (ink != chart->ink)
        fputs(terminal_ink(chart->terminal, ink), chart->terminal->out);
    chart->ink = ink;
    fputs(text, chart->terminal->out);
}

static void put_layer(struct chart *chart, enum layer layer) {
    chart->drawn[layer] = true;
    put(chart, layers[layer].ink, chart->terminal->unicode ? layers[layer].glyph : layers[layer].letter);
}

/* Rows count from 0 at the bottom, and nothing lies in row -1. */
static double row_of(const struct chart *chart, double bytes) {
    return ceil(bytes / chart->top_bytes * ROWS - 1e-9) - 1;
}

static void put_cell(struct chart *chart, int row, int column) {
    const struct record *record = chart->record;
    double from_sec = chart->end_sec * column / chart->width,
           to_sec = chart->end_sec * (column + 1) / chart->width;
    double filled = timeline_need(&record->run, from_sec, to_sec) / chart->top_bytes * ROWS - row;
    struct hr_outlook outlook = timeline_outlook(&record->run, to_sec);
    bool has_grant = row_of(chart, timeline_grant(record, to_sec)) == row;
    if (filled > (has_grant ? 0.5 : row > 0 ? 1.0 / 16 : 0)) {
        chart->drawn[LAYER_NEED] = true;
        put(chart, layers[LAYER_NEED].ink,
            terminal_block(chart->terminal, (int)fmax(round(fmin(filled, 1) * 8), 1)));
    } else if (row_of(chart, (double)record->limits.ceiling_bytes) == row) {
        put_layer(chart, LAYER_CEILING);
    } else if (has_grant) {
        put_layer(chart, LAYER_GRANT);
    } else if (row >= row_of(chart, outlook.peak_p50_bytes) && row <= row_of(chart, outlook.peak_p90_bytes)) {
        put_layer(chart, LAYER_FORECAST);
    } else {
        put(chart, chart->ink, " ");
    }
}

static void put_margin(struct chart *chart, const char *label, const char *glyph, const char *letter) {
    put(chart, INK_DIM, "");
    fprintf(chart->terminal->out, "%*s %s", LABEL_WIDTH, label, chart->terminal->unicode ? glyph : letter);
}

static void put_row(struct chart *chart, int row) {
    bool labelled = (row + 1) % (ROWS / 4) == 0;
    struct phrase label = size_format(chart->top_bytes * (row + 1) / ROWS);
    put_margin(chart, labelled ? label.text : "", labelled ? "┤" : "│", labelled ? "+" : "|");
    for (int column = 0; column < chart->width; column++)
        put_cell(chart, row, column);
    put(chart, INK_PLAIN, "\n");
}

/* Of the events in one column, trouble shows before the rest. */
static const struct event *event_at(const struct chart *chart, int column) {
    const struct event *found = NULL;
    for (size_t i = 0; i < chart->record->event_count; i++) {
        const struct event *event = &chart->record->events[i];
        if (fmin(floor(event->t_sec / chart->end_sec * chart->width), chart->width - 1) == column &&
            (!found || event_is_trouble(event)))
            found = event;
    }
    return found;
}

static void put_axis(struct chart *chart) {
    put_margin(chart, "", "└", "+");
    for (int column = 0; column < chart->width; column++) {
        const struct event *event = event_at(chart, column);
        if (event)
            put(chart, event_is_trouble(event) ? INK_RED : INK_BOLD, (char[]){event_letter(event), '\0'});
        else
            put(chart, INK_DIM, chart->terminal->unicode ? "─" : "-");
    }
    put(chart, INK_DIM, "\n");
    struct phrase middle = duration_format(chart->end_sec / 2), end = duration_format(chart->end_sec);
    int half = chart->width < 36 ? 0 : (chart->width + (int)strlen(middle.text)) / 2;
    fprintf(chart->terminal->out, "%*s%*s%*s", LABEL_WIDTH + 2, "0", half, half ? middle.text : "",
            chart->width - half, end.text);
    put(chart, INK_PLAIN, "\n");
}

static void put_legend(struct chart *chart) {
    int used = 0, room = chart->width + LABEL_WIDTH + 2;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        int width = (int)fmin((double)strlen(layers[layer].title), room - 4);
        if (!chart->drawn[layer])
            continue;
        if (used + width + 4 > room) {
            put(chart, INK_PLAIN, "\n");
            used = 0;
        }
        put(chart, INK_PLAIN, "  ");
        put_layer(chart, layer);
        put(chart, INK_PLAIN, " ");
        used += 3 + fprintf(chart->terminal->out, "%.*s", width, layers[layer].title) + 1;
    }
    put(chart, INK_PLAIN, "\n");
}

/* One line on the chart's time axis. Its top is all of a device's time, or else the peak of the fullest. */
static void put_series(struct chart *chart, const struct hr_series *series) {
    double peak = hr_series_peak(series),
           top = series->resource == HR_GPU ? 1 : hr_run_use(&chart->record->run, series->resource);
    struct phrase label = amount_format(series->resource, peak);
    if (series->resource == HR_GPU)
        snprintf(label.text, sizeof label.text, "%.0f%%", 100 * peak);
    put(chart, INK_DIM, "");
    fprintf(chart->terminal->out, "%*s GPU %u %s\n", LABEL_WIDTH + 1, "", series->device,
            series->resource == HR_GPU ? "busy" : "memory");
    put_margin(chart, label.text, "┤", "+");
    for (int column = 0; column < chart->width; column++) {
        double value = timeline_use(series, chart->end_sec * column / chart->width,
                                    chart->end_sec * (column + 1) / chart->width);
        put(chart, INK_BLUE,
            value > 0 ? terminal_block(chart->terminal, (int)fmin(ceil(8 * value / top), 8)) : " ");
    }
    put(chart, INK_PLAIN, "\n");
}

void chart_print(const struct record *record, const struct terminal *terminal) {
    int columns = terminal->columns == 0 ? DEFAULT_COLUMNS : (int)fmin(terminal->columns, MOST_COLUMNS);
    struct chart chart = {record, terminal, columns - LABEL_WIDTH - 2, timeline_end_sec(&record->run),
                          timeline_top_bytes(record)};
    if (record->run.curve_count == 0)
        return;
    put(&chart, INK_PLAIN, "\n");
    for (int row = ROWS; row-- > 0;)
        put_row(&chart, row);
    put_axis(&chart);
    put_legend(&chart);
    for (const struct hr_series *series = record->run.series;
         series < record->run.series + record->run.series_count; series++)
        if (series->resource == HR_GPU || series->resource == HR_GPU_MEMORY)
            put_series(&chart, series);
}

struct phrase chart_sparkline(const struct record *record, const struct terminal *terminal) {
    struct phrase line = {"-"};
    double step_sec = timeline_end_sec(&record->run) / SPARKLINE_COLUMNS,
           top = timeline_need(&record->run, 0, INFINITY);
    char *end = line.text;
    for (int column = 0; column < SPARKLINE_COLUMNS && top > 0; column++) {
        double need = timeline_need(&record->run, column * step_sec, (column + 1) * step_sec);
        end = stpcpy(end, terminal_block(terminal, 1 + (int)round(7 * need / top)));
    }
    return line;
}
