/* The charts of the page, as inline SVG. The page's style sheet gives them their colours. */
#pragma once

#include "history/trace.h"
#include "report/summary.h"
#include <stdio.h>

/* Writes markup as it is, and then any text so that it stays text. The text may be NULL. */
void markup_put(FILE *out, const char *markup, const char *text);

/* A run over the runs that it was matched with. */
void svg_put_run(FILE *out, const struct record *record, const struct workload *neighbours);

/* Each run's forecast against its outcome. */
void svg_put_scatter(FILE *out, const struct score *score);

/* A line for each device. */
void svg_put_series(FILE *out, const struct hr_run *run, enum hr_resource resource);

/* A bar for each week, of which there is at least one. */
void svg_put_weeks(FILE *out, const struct summary *summary, enum allocation_kind kind);

/* A job's peaks and requests against a driver, or against the date for DRIVER_COUNT. It has at least one. */
void svg_put_peaks(FILE *out, const struct group *job, enum driver driver, double monday_sec);
