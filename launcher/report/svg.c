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

void markup_put(FILE *out, const char *markup, const char *text) {
    AUTO_FREE char *copy = text ? strdup(text) : NULL;
    fputs(markup, out);
    for (const char *at = copy ? text_make_printable(copy) : ""; *at; at++)
        fprintf(out, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
}

static double x_at(double share) {
    return LEFT + fmin(fmax(share, 0), 1) * (RIGHT - LEFT);
}

static double y_at(double share) {
    return BOTTOM - fmin(fmax(share, 0), 1) * (BOTTOM - TOP);
}

static void put_frame(FILE *out, const char *description, const struct axis *across, const struct axis *up) {
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>", WIDTH, HEIGHT, description);
    for (size_t i = 0; i < up->count; i++) {
        double y = y_at(axis_share(up, up->ticks[i]));
        fprintf(out, "<path class='rule' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>",
                LEFT, y, RIGHT, LEFT - 6, y + 4, axis_label(up, up->ticks[i]).text);
    }
    fprintf(out, "<path class='rule' d='M%d %dH%d'/>", LEFT, BOTTOM, RIGHT);
    for (size_t i = 0; i < across->count; i++) {
        double x = x_at(axis_share(across, across->ticks[i]));
        fprintf(out,
                "<path class='rule' d='M%.1f %dv5'/><text x='%.1f' y='%d' text-anchor='middle'>%s</text>", x,
                BOTTOM, x, BOTTOM + 20, axis_label(across, across->ticks[i]).text);
    }
}

void svg_put_axes(struct plot *plot) {
    struct axis across = axis_from_zero(HR_UNIT_SECONDS, plot->end_sec),
                up = axis_from_zero(HR_UNIT_BYTES, plot->top_bytes);
    plot->end_sec = across.high;
    plot->top_bytes = up.high;
    put_frame(plot->out, "Memory over time", &across, &up);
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
    markup_put(plot->out, "'><title>", record->run.job.id);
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
    markup_put(plot->out, "", event->kind);
    markup_put(plot->out, ": ", event->reason);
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

void svg_put_series(FILE *out, const struct record *record, enum hr_resource resource) {
    const struct hr_run *run = &record->run;
    struct axis across = axis_from_zero(HR_UNIT_SECONDS, timeline_end_sec(record));
    struct axis up = axis_from_zero(hr_resource_describe(resource)->unit,
                                    resource == HR_GPU ? 1 : hr_run_use(run, resource));
    put_frame(out, hr_resource_describe(resource)->noun, &across, &up);
    for (const struct hr_series *series = run->series; series < run->series + run->series_count; series++) {
        if (series->resource != resource)
            continue;
        fputs("<path class='device' d='", out);
        for (size_t i = 0; i < series->count; i++)
            fprintf(out, "%c%.1f %.1f", i ? 'L' : 'M', x_at(axis_share(&across, series->points[i].t_sec)),
                    y_at(axis_share(&up, series->points[i].value)));
        fprintf(out, "h0'><title>device %u</title></path>", series->device);
    }
    fputs("</svg>", out);
}

static void put_point(FILE *out, const char *class, double across_share, double up_share) {
    fprintf(out, "<circle class='%s' cx='%.1f' cy='%.1f' r='2.5'/>", class, x_at(across_share),
            y_at(up_share));
}

void svg_put_scatter(FILE *out, const struct score *score) {
    size_t count = score->runs < SUMMARY_POINTS ? score->runs : SUMMARY_POINTS;
    double low = INFINITY, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, fmin(score->points[i].forecast, score->points[i].actual));
        high = fmax(high, fmax(score->points[i].forecast, score->points[i].actual));
    }
    struct axis axis = axis_over(hr_resource_describe(score->resource)->unit, low, high);
    put_frame(out, "Outcome against forecast", &axis, &axis);
    fprintf(out, "<path class='neighbour' d='M%d %dL%d %d'/>", LEFT, BOTTOM, RIGHT, TOP);
    for (size_t i = 0; i < count; i++)
        put_point(out, "point", axis_share(&axis, score->points[i].forecast),
                  axis_share(&axis, score->points[i].actual));
    fputs("</svg>", out);
}

void svg_put_weeks(FILE *out, const struct summary *summary, enum allocation_kind kind) {
    static const char *const classes[] = {"used", "idle", "unknown"};
    const struct week *weeks = summary->weeks, *end = weeks + summary->week_count;
    double hour = allocation_rows[kind].hour, most = 0;
    for (const struct week *week = weeks; week < end; week++)
        most = fmax(most, week->allocated[kind].all / hour);
    struct axis across =
        axis_of_dates(weeks->start_sec, fmax(end[-1].start_sec + WEEK_SEC, weeks->start_sec + 4 * WEEK_SEC),
                      weeks->start_sec);
    struct axis up = axis_from_zero(HR_UNIT_COUNT, most);
    put_frame(out, allocation_rows[kind].hours, &across, &up);
    for (const struct week *week = weeks; week < end; week++) {
        const struct allocated *part = &week->allocated[kind];
        const double tops[] = {0, (part->measured - part->idle) / hour, part->measured / hour,
                               part->all / hour};
        for (size_t i = 0; i < COUNT_OF(classes); i++)
            if (tops[i + 1] > tops[i])
                fprintf(
                    out,
                    "<path class='%s' d='M%.1f %.1fV%.1fH%.1fV%.1fZ'><title>week of %s: %s %s</title></path>",
                    classes[i], x_at(axis_share(&across, week->start_sec + 0.08 * WEEK_SEC)),
                    y_at(axis_share(&up, tops[i])), y_at(axis_share(&up, tops[i + 1])),
                    x_at(axis_share(&across, week->start_sec + 0.92 * WEEK_SEC)),
                    y_at(axis_share(&up, tops[i])), axis_label(&across, week->start_sec).text,
                    hours_format(tops[i + 1] - tops[i]).text, classes[i]);
    }
    fputs("</svg>", out);
}

static double position_of(const struct recent_run *run, enum driver driver) {
    return driver == DRIVER_COUNT ? run->start_sec : run->drivers[driver];
}

void svg_put_peaks(FILE *out, const struct group *job, enum driver driver, double monday_sec) {
    const struct recent_run *runs = job->recent, *end = runs + job->recent_count;
    double enough = (double)group_request(job).memory_bytes, low = INFINITY, high = 0;
    double least = INFINITY, most = fmax(enough, (double)job->last_request.memory_bytes);
    for (const struct recent_run *run = runs; run < end; run++) {
        low = position_of(run, driver) > 0 ? fmin(low, position_of(run, driver)) : low;
        high = fmax(high, position_of(run, driver));
        least = fmin(least, run->peak_bytes);
        most = fmax(most, fmaxf(run->peak_bytes, run->request_bytes));
    }
    low = fmin(low, high);
    double margin = (high - low) / 25 + 1;
    struct axis across = driver == DRIVER_COUNT ? axis_of_dates(low - margin, high + margin, monday_sec)
                                                : axis_over(driver == DRIVER_INPUT     ? HR_UNIT_BYTES
                                                            : driver == DRIVER_RUNTIME ? HR_UNIT_SECONDS
                                                                                       : HR_UNIT_COUNT,
                                                            low, high);
    struct axis up = axis_over(HR_UNIT_BYTES, least, most);
    put_frame(out, "Peak memory of each run", &across, &up);
    if (enough > 0)
        fprintf(out, "<path class='grant' d='M%d %.1fH%d'/>", LEFT, y_at(axis_share(&up, enough)), RIGHT);
    for (const struct recent_run *run = runs; run < end; run++) {
        if (!(position_of(run, driver) > 0))
            continue;
        double share = axis_share(&across, position_of(run, driver));
        if (run->request_bytes > 0)
            fprintf(out, "<path class='asked' d='M%.1f %.1fh8'/>", x_at(share) - 4,
                    y_at(axis_share(&up, run->request_bytes)));
        put_point(out, "point", share, axis_share(&up, run->peak_bytes));
    }
    fputs("</svg>", out);
}
