/* Runs in the terminal: as text (details.c) and as charts (chart.c). */
#pragma once

#include "report/outcome.h"

/* One run: its facts, its chart, and every decision with its reason. */
void details_print(const struct record *record, const struct terminal *terminal);

/* Need, grant, forecast and ceiling over time, with the events marked below. Nothing without a curve. */
void chart_print(const struct record *record, const struct terminal *terminal);

/* The need from start to end in ten columns; "-" without a curve. */
struct phrase chart_sparkline(const struct record *record, const struct terminal *terminal);
