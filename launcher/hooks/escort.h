/* The process that watches a job as its owner: it learns from the owner's history, adds the run to it, and
 * writes warnings and the closing line to the job's own stderr. */
#pragma once

#include "hooks/mail.h"

/* Call it as the owner. `channel` leads to the warden. Unless `has_output`, stderr is not yet the job's. */
_Noreturn void escort_run(const struct monitor_plan *given, const struct introduction *introduction,
                          int channel, bool has_output);
