/* What to ask for next time, as options that work where the job ran: `run`'s own, or its scheduler's. */
#pragma once

#include "job/effective_limits.h"

struct advice {
    char options[400]; /* to paste; empty if no option would help */
    char caveat[240];  /* a sentence on limits that no option raises, starting with ". "; or empty */
};

/* Figures that are 0 in `need` are left out. */
struct advice advice_make(const struct effective_limits *effective, const struct hr_request *need);
