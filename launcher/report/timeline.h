/* A run's figures at any moment, for the charts in the terminal and on the page. */
#pragma once

#include "report/outcome.h"

double timeline_end_sec(const struct record *record);

/* The highest need between two moments. */
double timeline_need(const struct hr_run *run, double from_sec, double to_sec);

/* The same for a series, which is 0 before its first point. */
double timeline_use(const struct hr_series *series, double from_sec, double to_sec);

/* The memory grant then in force, or 0. */
double timeline_grant(const struct record *record, double t_sec);

/* The forecast then in force, or one of zeros. */
struct hr_outlook timeline_outlook(const struct hr_run *run, double t_sec);

/* A round top for the memory axis. A grant, forecast or ceiling far above the need is left off the chart. */
double timeline_top_bytes(const struct record *record);
