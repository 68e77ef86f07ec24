#include "report/timeline.h"

#include "os/cleanup.h"
#include "report/axis.h"
#include <math.h>

#define FAR_ABOVE 4

double timeline_end_sec(const struct record *record) {
    const struct hr_run *run = &record->run;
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

double timeline_use(const struct hr_series *series, double from_sec, double to_sec) {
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
