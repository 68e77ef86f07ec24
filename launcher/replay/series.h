/* A replayed job's grants and forecasts over time, as one line of JSON. */
#pragma once

#include "replay/engine.h"
#include <stdio.h>

int series_write(FILE *stream, const struct replayed *job);
