/* One run in words: its facts, its chart, and every decision with its reason. */
#pragma once

#include "history/record.h"
#include "report/terminal.h"
#include "text/units.h"

void account_print(const struct record *record, const struct terminal *terminal);

/* "2024-12-31 23:59", in the local time zone. */
struct phrase date_format(double epoch_sec);

enum ink status_ink(enum hr_status status);

/* The peak, marked with ">" if the run did not get to the end and with "~" if it is an estimate. */
struct phrase peak_format(const struct record *record);
