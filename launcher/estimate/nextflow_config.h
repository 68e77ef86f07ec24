/* A Nextflow config that gives each process the requests to try in turn. */
#pragma once

#include "history/history.h"
#include <stdio.h>

/* Covers the processes that the recipe recorded or a trace listed, and that match `pattern` unless it is
 * NULL. */
int nextflow_config_write(FILE *stream, struct history *history, const char *pattern, struct error *error);
