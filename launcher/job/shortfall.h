/* The one decision to get a batch job more than its scheduler's limit. There are two ways to do that: a
 * top-up raises the limit in place, and requeuing starts the job again. A booking is no limit, so the node
 * tops that up by use alone, with no forecast. */
#pragma once

#include "job/sampler.h"

enum remedy { REMEDY_TOP_UP, REMEDY_REQUEUE };

/* How long before its time limit a job needs the remedy. */
double shortfall_lead_sec(enum remedy remedy, double limit_sec);

/* Whether the forecast calls for the remedy now. `most` is all that the remedy can give. */
bool shortfall_is_due(const struct sampler *sampler, enum remedy remedy, enum hr_resource resource,
                      double limit, double most);
