/* The charts of the page, as inline SVG. The page's style sheet gives them their colours. */
#pragma once

#include "report/summary.h"
#include <stdio.h>

/* Writes any text so that it stays text, in an element or in a quoted attribute. NULL writes nothing. */
void markup_put_text(FILE *out, const char *text);

struct plot {
    FILE *out;
    double end_sec, top_bytes;
};

/* A run's chart is its axes, then any neighbours, then the run itself, which closes it. */
void svg_put_axes(const struct plot *plot);
void svg_put_neighbour(const struct plot *plot, const struct record *record);
void svg_put_run(const struct plot *plot, const struct record *record);

/* Each run's forecast against its outcome. */
void svg_put_scatter(FILE *out, const struct score *score);
