/* A summary for programs, whole and in plain units. */
#pragma once

#include "report/summary.h"
#include <stdio.h>

int summary_print_json(const struct summary *summary, FILE *out);

/* One row for each user and job name. */
void summary_print_csv(const struct summary *summary, FILE *out);

/* The text format of Prometheus, for the node exporter's textfile collector. */
void summary_print_prometheus(const struct summary *summary, FILE *out);
