/* Runs drawn with characters. */
#pragma once

#include "history/record.h"
#include "report/terminal.h"
#include "text/units.h"

/* Need, grant, forecast and ceiling over time, with the events marked below. Nothing without a curve. */
void chart_print(const struct record *record, const struct terminal *terminal);

/* The need from start to end in ten columns; empty without a curve. */
struct phrase chart_sparkline(const struct record *record, const struct terminal *terminal);
