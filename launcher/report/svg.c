#include "report/svg.h"

#include "os/cleanup.h"
#include "report/chart.h"
#include <math.h>
#include <string.h>
#include <time.h>

#define AXIS_MAX_TICKS 8

/* The scale of a chart, with its ticks at round values. */
struct axis {
    enum hr_unit unit;
    bool is_logarithmic;
    double low, high;
    double ticks[AXIS_MAX_TICKS];
    size_t count;
};

#define MOST_STEPS 5
#define FAR_APART 20
#define DAY_SEC 86400.0

/* The least round value that is at least `value`. */
static double round_up(enum hr_unit unit, double value) {
    static const double clock[] = {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200};
    if (unit == HR_UNIT_BYTES)
        return exp2(ceil(log2(value)));
    for (size_t i = 0; unit == HR_UNIT_SECONDS && value > 0.5 && i < COUNT_OF(clock); i++)
        if (clock[i] >= value)
            return clock[i];
    double whole = unit == HR_UNIT_SECONDS && value > 1 ? DAY_SEC : 1;
    double decade = whole * pow(10, floor(log10(fmax(value / whole, whole > 1 ? 1 : 0)))),
           part = value / decade;
    return decade * (part <= 1 ? 1 : part <= 2 ? 2 : part <= 5 ? 5 : 10);
}

/* From 0 to a round value at or above `high`. */
static struct axis axis_from_zero(enum hr_unit unit, double high) {
    double step = round_up(unit, fmax(high, unit == HR_UNIT_BYTES ? KIB : 0.001) / MOST_STEPS);
    struct axis axis = {unit, .count = 1};
    while ((axis.high < high || axis.count < 2) && axis.count < AXIS_MAX_TICKS) {
        axis.high = step * (double)axis.count;
        axis.ticks[axis.count++] = axis.high;
    }
    return axis;
}

/* Both ends are above 0. It is logarithmic where they are far apart, and else starts at 0. */
static struct axis axis_over(enum hr_unit unit, double low, double high) {
    if (!(high > FAR_APART * low))
        return axis_from_zero(unit, high);
    struct axis axis = {unit, true, low / 1.3, high * 1.3};
    double factor = pow(axis.high / axis.low, 1.0 / (MOST_STEPS + 1));
    for (double tick = round_up(unit, axis.low); tick <= axis.high && axis.count < AXIS_MAX_TICKS;) {
        axis.ticks[axis.count++] = tick;
        tick = round_up(unit, tick * factor);
    }
    return axis;
}

/* Ticks at midnights, a whole number of days or weeks from that at `origin_sec`. */
static struct axis axis_of_dates(double low_sec, double high_sec, double origin_sec) {
    struct axis axis = {HR_UNIT_DATE, false, low_sec, fmax(high_sec, low_sec + 1)};
    double days = ceil((axis.high - low_sec) / DAY_SEC / MOST_STEPS),
           step = DAY_SEC * (days > 3 ? 7 * ceil(days / 7) : days);
    double first = origin_sec + ceil((low_sec - origin_sec) / step) * step;
    if (first > axis.high)
        axis.low = first -= step;
    for (; axis.count < AXIS_MAX_TICKS && first + step * (double)axis.count <= axis.high; axis.count++)
        axis.ticks[axis.count] = first + step * (double)axis.count;
    return axis;
}

/* Where a value lies, from 0 to 1 within the axis. */
static double axis_share(const struct axis *axis, double value) {
    return axis->is_logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                : (value - axis->low) / (axis->high - axis->low);
}

static struct phrase axis_label(const struct axis *axis, double value) {
    static const struct {
        enum hr_unit unit;
        double size;
        const char *suffix;
    } scales[] = {
        {HR_UNIT_BYTES, 0x1p40, " TiB"}, {HR_UNIT_BYTES, GIB, " GiB"},     {HR_UNIT_BYTES, MIB, " MiB"},
        {HR_UNIT_BYTES, KIB, " KiB"},    {HR_UNIT_SECONDS, DAY_SEC, " d"}, {HR_UNIT_SECONDS, 3600, " h"},
        {HR_UNIT_SECONDS, 60, " min"},   {HR_UNIT_SECONDS, 1, " s"},       {HR_UNIT_COUNT, 1e9, "G"},
        {HR_UNIT_COUNT, 1e6, "M"},       {HR_UNIT_COUNT, 1e3, "k"}};
    struct phrase label = {""};
    struct tm date;
    size_t i = 0;
    /* Noon, so that a change of the clocks leaves the day as it is. */
    if (axis->unit == HR_UNIT_DATE && localtime_r(&(time_t){(time_t)(value + DAY_SEC / 2)}, &date))
        strftime(label.text, sizeof label.text, axis->high - axis->low > 300 * DAY_SEC ? "%Y-%m-%d" : "%b %d",
                 &date);
    while (i < COUNT_OF(scales) && (scales[i].unit != axis->unit || value < scales[i].size))
        i++;
    if (axis->unit != HR_UNIT_DATE)
        TEXT_ADD(label.text, "%.4g%s", i < COUNT_OF(scales) ? value / scales[i].size : value,
                 i < COUNT_OF(scales)                         ? scales[i].suffix
                 : axis->unit == HR_UNIT_SECONDS && value > 0 ? " s"
                                                              : "");
    return label;
}

#define WIDTH 480
#define HEIGHT 250
#define LEFT 62
#define RIGHT 456
#define TOP 14
#define BOTTOM 214
#define STEPS 197 /* two units each */

/* A neighbour that ran far longer or larger is cut off, so that the run itself stays readable. */
#define MOST_STRETCH 3

void markup_put(FILE *out, const char *markup, const char *text) {
    AUTO_FREE char *copy = text ? strdup(text) : NULL;
    fputs(markup, out);
    for (const char *at = copy ? text_make_printable(copy) : ""; *at; at++)
        fprintf(out, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
}

/* A chart whose frame has been written. */
struct plot {
    FILE *out;
    struct axis across, up;
};

/* A value beyond its axis is drawn at the edge. */
static double x_at(const struct plot *plot, double value) {
    return LEFT + fmin(fmax(axis_share(&plot->across, value), 0), 1) * (RIGHT - LEFT);
}

static double y_at(const struct plot *plot, double value) {
    return BOTTOM - fmin(fmax(axis_share(&plot->up, value), 0), 1) * (BOTTOM - TOP);
}

static void put_level(const struct plot *plot, const char *class, double value) {
    fprintf(plot->out, "<path class='%s' d='M%d %.1fH%d'/>", class, LEFT, y_at(plot, value), RIGHT);
}

static void put_point(const struct plot *plot, double across, double up) {
    fprintf(plot->out, "<circle class='point' cx='%.1f' cy='%.1f' r='2.5'/>", x_at(plot, across),
            y_at(plot, up));
}

static struct plot plot_open(FILE *out, const char *description, struct axis across, struct axis up) {
    struct plot plot = {out, across, up};
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>", WIDTH, HEIGHT, description);
    for (const double *tick = up.ticks; tick < up.ticks + up.count; tick++) {
        put_level(&plot, "rule", *tick);
        fprintf(out, "<text x='%d' y='%.1f' text-anchor='end'>%s</text>", LEFT - 6, y_at(&plot, *tick) + 4,
                axis_label(&up, *tick).text);
    }
    fprintf(out, "<path class='rule' d='M%d %dH%d'/>", LEFT, BOTTOM, RIGHT);
    for (const double *tick = across.ticks; tick < across.ticks + across.count; tick++)
        fprintf(out,
                "<path class='rule' d='M%.1f %dv5'/><text x='%.1f' y='%d' text-anchor='middle'>%s</text>",
                x_at(&plot, *tick), BOTTOM, x_at(&plot, *tick), BOTTOM + 20, axis_label(&across, *tick).text);
    return plot;
}

/* Leaves the path's element open. */
static void put_need(const struct plot *plot, const char *class, const struct hr_run *run) {
    fprintf(plot->out, "<path class='%s' d='M%d %d", class, LEFT, BOTTOM);
    for (size_t i = 0; i < run->curve_count; i++)
        fprintf(plot->out, "L%.1f %.1f", x_at(plot, run->curve[i].t_sec),
                y_at(plot, (double)run->curve[i].need_bytes));
    fprintf(plot->out, "H%.1f'>", x_at(plot, timeline_end_sec(run)));
}

static void put_band(const struct plot *plot, const struct hr_run *run) {
    for (size_t i = 0; i < run->outlook_count; i++) {
        const struct hr_outlook *outlook = &run->outlooks[i];
        double until_sec = i + 1 < run->outlook_count ? outlook[1].t_sec : timeline_end_sec(run);
        double x = x_at(plot, outlook->t_sec), y = y_at(plot, outlook->peak_p90_bytes);
        if (outlook->peak_p90_bytes > 0 && outlook->peak_p50_bytes <= plot->up.high)
            fprintf(plot->out, "<path class='band' d='M%.1f %.1fH%.1fV%.1fH%.1fZ'/>", x, y,
                    x_at(plot, until_sec), fmax(y_at(plot, outlook->peak_p50_bytes), y + 1.5), x);
    }
}

static void put_grant(const struct plot *plot, const struct record *record) {
    double step_sec = plot->across.high / STEPS;
    bool drawing = false;
    fputs("<path class='grant' d='", plot->out);
    for (int step = 0; step < STEPS && step * step_sec < timeline_end_sec(&record->run); step++) {
        double bytes = timeline_grant(record, (step + 1) * step_sec);
        bool visible = bytes > 0 && bytes <= plot->up.high;
        if (visible)
            fprintf(plot->out, "%c%.0f %.1fh2", drawing ? 'L' : 'M', x_at(plot, step * step_sec),
                    y_at(plot, bytes));
        drawing = visible;
    }
    fputs("'/>", plot->out);
}

static void put_event(const struct plot *plot, const struct event *event) {
    fprintf(plot->out, "<circle class='%s' cx='%.1f' cy='%d' r='4'><title>%s",
            event_is_trouble(event) ? "trouble" : "event", x_at(plot, event->t_sec), BOTTOM,
            elapsed_format(event->t_sec).text);
    markup_put(plot->out, " ", event->kind);
    markup_put(plot->out, ": ", event->reason);
    fputs("</title></circle>", plot->out);
}

void svg_put_run(FILE *out, const struct record *record, const struct workload *neighbours) {
    double own_sec = timeline_end_sec(&record->run), own_bytes = timeline_top_bytes(record);
    double end_sec = own_sec, top_bytes = own_bytes, limit_bytes = (double)record->limits.ceiling_bytes;
    for (size_t i = 0; i < neighbours->count; i++) {
        end_sec = fmax(end_sec, timeline_end_sec(neighbours->runs[i]));
        top_bytes = fmax(top_bytes, timeline_need(neighbours->runs[i], 0, INFINITY));
    }
    const struct plot plot = plot_open(
        out, "Memory over time", axis_from_zero(HR_UNIT_SECONDS, fmin(end_sec, MOST_STRETCH * own_sec)),
        axis_from_zero(HR_UNIT_BYTES, fmin(top_bytes, MOST_STRETCH * own_bytes)));
    for (size_t i = 0; i < neighbours->count; i++) {
        if (neighbours->runs[i]->curve_count == 0)
            continue;
        put_need(&plot, "neighbour", neighbours->runs[i]);
        markup_put(out, "<title>", neighbours->runs[i]->job.id);
        fprintf(out, ": %s</title></path>", hr_status_name(neighbours->runs[i]->status));
    }
    put_band(&plot, &record->run);
    put_grant(&plot, record);
    if (limit_bytes > 0 && limit_bytes <= plot.up.high)
        put_level(&plot, "ceiling", limit_bytes);
    put_need(&plot, "need", &record->run);
    fputs("</path>", out);
    for (size_t i = 0; i < record->event_count; i++)
        put_event(&plot, &record->events[i]);
    fputs("</svg>", out);
}

void svg_put_series(FILE *out, const struct hr_run *run, enum hr_resource resource) {
    const struct hr_resource_row *about = hr_resource_describe(resource);
    const struct plot plot =
        plot_open(out, about->noun, axis_from_zero(HR_UNIT_SECONDS, timeline_end_sec(run)),
                  axis_from_zero(about->unit, resource == HR_GPU ? 1 : hr_run_use(run, resource)));
    for (const struct hr_series *series = run->series; series < run->series + run->series_count; series++) {
        if (series->resource != resource)
            continue;
        fputs("<path class='device' d='", out);
        for (size_t i = 0; i < series->count; i++)
            fprintf(out, "%c%.1f %.1f", i ? 'L' : 'M', x_at(&plot, series->points[i].t_sec),
                    y_at(&plot, series->points[i].value));
        fprintf(out, "h0'><title>device %u</title></path>", series->device);
    }
    fputs("</svg>", out);
}

void svg_put_scatter(FILE *out, const struct score *score) {
    size_t count = score->runs < SUMMARY_POINTS ? score->runs : SUMMARY_POINTS;
    double low = INFINITY, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, fmin(score->points[i].forecast, score->points[i].actual));
        high = fmax(high, fmax(score->points[i].forecast, score->points[i].actual));
    }
    const struct axis axis = axis_over(hr_resource_describe(score->resource)->unit, low, high);
    const struct plot plot = plot_open(out, "Outcome against forecast", axis, axis);
    fprintf(out, "<path class='neighbour' d='M%d %dL%d %d'/>", LEFT, BOTTOM, RIGHT, TOP);
    for (size_t i = 0; i < count; i++)
        put_point(&plot, score->points[i].forecast, score->points[i].actual);
    fputs("</svg>", out);
}

static void put_week(const struct plot *plot, const struct week *week, enum allocation_kind kind) {
    static const char *const classes[] = {"used", "idle", "unknown"};
    const struct allocated *part = &week->allocated[kind];
    const double hour = allocation_rows[kind].hour;
    const double tops[] = {0, (part->measured - part->idle) / hour, part->measured / hour, part->all / hour};
    double left = x_at(plot, week->start_sec + 0.08 * WEEK_SEC),
           right = x_at(plot, week->start_sec + 0.92 * WEEK_SEC);
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (tops[i + 1] > tops[i])
            fprintf(plot->out,
                    "<path class='%s' d='M%.1f %.1fV%.1fH%.1fV%.1fZ'><title>week of %s: %s %s</title></path>",
                    classes[i], left, y_at(plot, tops[i]), y_at(plot, tops[i + 1]), right,
                    y_at(plot, tops[i]), axis_label(&plot->across, week->start_sec).text,
                    hours_format(tops[i + 1] - tops[i]).text, classes[i]);
}

void svg_put_weeks(FILE *out, const struct summary *summary, enum allocation_kind kind) {
    const struct week *weeks = summary->weeks, *end = weeks + summary->week_count;
    double most = 0, end_sec = fmax(end[-1].start_sec + WEEK_SEC, weeks->start_sec + 4 * WEEK_SEC);
    for (const struct week *week = weeks; week < end; week++)
        most = fmax(most, week->allocated[kind].all / allocation_rows[kind].hour);
    const struct plot plot = plot_open(out, allocation_rows[kind].hours,
                                       axis_of_dates(weeks->start_sec, end_sec, weeks->start_sec),
                                       axis_from_zero(HR_UNIT_COUNT, most));
    for (const struct week *week = weeks; week < end; week++)
        put_week(&plot, week, kind);
    fputs("</svg>", out);
}

static double position_of(const struct recent_run *run, enum driver driver) {
    return driver == DRIVER_COUNT ? run->start_sec : run->drivers[driver];
}

static struct axis axis_of_driver(const struct group *job, enum driver driver, double monday_sec) {
    double low = INFINITY, high = 0;
    for (const struct recent_run *run = job->recent; run < job->recent + job->recent_count; run++) {
        low = position_of(run, driver) > 0 ? fmin(low, position_of(run, driver)) : low;
        high = fmax(high, position_of(run, driver));
    }
    low = fmin(low, high);
    double margin = (high - low) / 25 + 1;
    enum hr_unit unit = driver == DRIVER_INPUT     ? HR_UNIT_BYTES
                        : driver == DRIVER_RUNTIME ? HR_UNIT_SECONDS
                                                   : HR_UNIT_COUNT;
    return driver == DRIVER_COUNT ? axis_of_dates(low - margin, high + margin, monday_sec)
                                  : axis_over(unit, low, high);
}

void svg_put_peaks(FILE *out, const struct group *job, enum driver driver, double monday_sec) {
    const struct recent_run *runs = job->recent, *end = runs + job->recent_count;
    double enough = (double)group_request(job).memory_bytes;
    double least = INFINITY, most = fmax(enough, (double)job->last_request.memory_bytes);
    for (const struct recent_run *run = runs; run < end; run++) {
        least = fmin(least, run->peak_bytes);
        most = fmax(most, fmaxf(run->peak_bytes, run->request_bytes));
    }
    const struct plot plot =
        plot_open(out, "Peak memory of each run", axis_of_driver(job, driver, monday_sec),
                  axis_over(HR_UNIT_BYTES, least, most));
    if (enough > 0)
        put_level(&plot, "grant", enough);
    for (const struct recent_run *run = runs; run < end; run++) {
        if (!(position_of(run, driver) > 0))
            continue;
        if (run->request_bytes > 0)
            fprintf(out, "<path class='asked' d='M%.1f %.1fh8'/>", x_at(&plot, position_of(run, driver)) - 4,
                    y_at(&plot, run->request_bytes));
        put_point(&plot, position_of(run, driver), run->peak_bytes);
    }
    fputs("</svg>", out);
}
