/* One run over time: its figures at any moment, its chart in the terminal, and its text (details.c). */
#pragma once

#include "report/outcome.h"

double timeline_end_sec(const struct hr_run *run);

/* The highest need between two moments. */
double timeline_need(const struct hr_run *run, double from_sec, double to_sec);

/* The memory grant then in force, or 0. */
double timeline_grant(const struct record *record, double t_sec);

/* The forecast then in force, or one of zeros. */
struct hr_outlook timeline_outlook(const struct hr_run *run, double t_sec);

/* A round top for the memory axis. A grant, forecast or ceiling far above the need is left off the chart. */
double timeline_top_bytes(const struct record *record);

/* One run: its facts, its chart, and every decision with its reason. */
void details_print(const struct record *record, const struct terminal *terminal);

/* Draws the need, grant, forecast and limit over time, and marks the events. A run with no curve has none. */
void chart_print(const struct record *record, const struct terminal *terminal);

/* The need from start to end in ten columns; "-" without a curve. */
struct phrase chart_sparkline(const struct record *record, const struct terminal *terminal);
