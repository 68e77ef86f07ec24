/* What to say of a job whose runtime reported that it ran out of memory. */
#pragma once

#include "monitor/messages.h"
#include <headroom/output.h>

/* Names what ran out, and the option to raise. `command` may be NULL. */
struct line memory_error_explain(const struct hr_memory_error *error, const char *command);

/* The least memory with which the job can get further. */
double memory_error_need_bytes(const struct hr_memory_error *error, const struct record *record);
