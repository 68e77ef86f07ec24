/* The table of running jobs, those most at risk first. */
#pragma once

#include "report/terminal.h"
#include "text/message.h"

/* Prints at most `most_lines` lines; 0 is no limit. */
int live_print(const struct terminal *terminal, int most_lines, struct error *error);
