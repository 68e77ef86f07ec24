#include "report/svg.h"

#include "os/cleanup.h"
#include "report/timeline.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

#define WIDTH 480
#define HEIGHT 250
#define LEFT 62
#define RIGHT 456
#define TOP 14
#define BOTTOM 214
#define TICKS 4
#define STEPS 197 /* two units each */

void markup_put_text(FILE *out, const char *text) {
    AUTO_FREE char *copy = text ? strdup(text) : NULL;
    for (const char *at = copy ? text_make_printable(copy) : ""; *at; at++)
        fprintf(out, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
}

static double x_at(double share) {
    return LEFT + fmin(fmax(share, 0), 1) * (RIGHT - LEFT);
}

static double y_at(double share) {
    return BOTTOM - fmin(fmax(share, 0), 1) * (BOTTOM - TOP);
}

static void put_frame(FILE *out, const char *description, const struct phrase *across,
                      const struct phrase *up) {
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>", WIDTH, HEIGHT, description);
    for (int i = 0; i <= TICKS; i++) {
        double x = x_at((double)i / TICKS), y = y_at((double)i / TICKS);
        fprintf(out, "<path class='rule' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>",
                LEFT, y, RIGHT, LEFT - 6, y + 4, up[i].text);
        fprintf(out, "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>", x, BOTTOM + 20, across[i].text);
    }
}

void svg_put_axes(const struct plot *plot) {
    struct phrase across[TICKS + 1] = {{"0"}}, up[TICKS + 1] = {{"0"}};
    for (int i = 1; i <= TICKS; i++) {
        across[i] = duration_format(plot->end_sec * i / TICKS);
        up[i] = size_format(plot->top_bytes * i / TICKS);
    }
    put_frame(plot->out, "Memory over time", across, up);
}

static void put_need(const struct plot *plot, const struct record *record) {
    const struct hr_run *run = &record->run;
    fprintf(plot->out, "M%d %d", LEFT, BOTTOM);
    for (size_t i = 0; i < run->curve_count; i++)
        fprintf(plot->out, "L%.1f %.1f", x_at(run->curve[i].t_sec / plot->end_sec),
                y_at((double)run->curve[i].need_bytes / plot->top_bytes));
    fprintf(plot->out, "H%.1f", x_at(timeline_end_sec(record) / plot->end_sec));
}

void svg_put_neighbour(const struct plot *plot, const struct record *record) {
    fputs("<path class='neighbour' d='", plot->out);
    put_need(plot, record);
    fputs("'><title>", plot->out);
    markup_put_text(plot->out, record->run.job.id);
    fprintf(plot->out, ": %s</title></path>", hr_status_name(record->run.status));
}

static void put_band(const struct plot *plot, const struct record *record) {
    const struct hr_run *run = &record->run;
    for (size_t i = 0; i < run->outlook_count; i++) {
        const struct hr_outlook *outlook = &run->outlooks[i];
        double until_sec = i + 1 < run->outlook_count ? outlook[1].t_sec : timeline_end_sec(record);
        double x = x_at(outlook->t_sec / plot->end_sec), y = y_at(outlook->peak_p90_bytes / plot->top_bytes);
        if (outlook->peak_p90_bytes > 0 && outlook->peak_p50_bytes <= plot->top_bytes)
            fprintf(plot->out, "<path class='band' d='M%.1f %.1fH%.1fV%.1fH%.1fZ'/>", x, y,
                    x_at(until_sec / plot->end_sec),
                    fmax(y_at(outlook->peak_p50_bytes / plot->top_bytes), y + 1.5), x);
    }
}

static void put_grant(const struct plot *plot, const struct record *record) {
    bool drawing = false;
    fputs("<path class='grant' d='", plot->out);
    for (int step = 0; step < STEPS && plot->end_sec * step / STEPS < timeline_end_sec(record); step++) {
        double share = timeline_grant(record, plot->end_sec * (step + 1) / STEPS) / plot->top_bytes;
        bool visible = share > 0 && share <= 1;
        if (visible)
            fprintf(plot->out, "%c%.0f %.1fh2", drawing ? 'L' : 'M', x_at((double)step / STEPS), y_at(share));
        drawing = visible;
    }
    fputs("'/>", plot->out);
}

static void put_event(const struct plot *plot, const struct event *event) {
    fprintf(plot->out, "<circle class='%s' cx='%.1f' cy='%d' r='4'><title>%s ",
            event_is_trouble(event) ? "trouble" : "event", x_at(event->t_sec / plot->end_sec), BOTTOM,
            elapsed_format(event->t_sec).text);
    markup_put_text(plot->out, event->kind);
    fputs(": ", plot->out);
    markup_put_text(plot->out, event->reason);
    fputs("</title></circle>", plot->out);
}

void svg_put_run(const struct plot *plot, const struct record *record) {
    double ceiling = (double)record->limits.ceiling_bytes / plot->top_bytes;
    put_band(plot, record);
    put_grant(plot, record);
    if (ceiling > 0 && ceiling <= 1)
        fprintf(plot->out, "<path class='ceiling' d='M%d %.1fH%d'/>", LEFT, y_at(ceiling), RIGHT);
    fputs("<path class='need' d='", plot->out);
    put_need(plot, record);
    fputs("'/>", plot->out);
    for (size_t i = 0; i < record->event_count; i++)
        put_event(plot, &record->events[i]);
    fputs("</svg>", plot->out);
}

void svg_put_scatter(FILE *out, const struct score *score) {
    size_t count = score->runs < SUMMARY_POINTS ? score->runs : SUMMARY_POINTS;
    double low = INFINITY, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, fmin(score->points[i].forecast, score->points[i].actual) / 1.2);
        high = fmax(high, fmax(score->points[i].forecast, score->points[i].actual) * 1.2);
    }
    struct phrase ticks[TICKS + 1];
    for (int i = 0; i <= TICKS; i++)
        ticks[i] = amount_format(score->resource, low * pow(high / low, (double)i / TICKS));
    put_frame(out, "Outcome against forecast", ticks, ticks);
    fprintf(out, "<path class='neighbour' d='M%d %dL%d %d'/>", LEFT, BOTTOM, RIGHT, TOP);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "<circle class='point' cx='%.1f' cy='%.1f' r='2.5'/>",
                x_at(log(score->points[i].forecast / low) / log(high / low)),
                y_at(log(score->points[i].actual / low) / log(high / low)));
    fputs("</svg>", out);
}
