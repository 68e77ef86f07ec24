/* On v2 a task that passes memory.high sleeps for up to two seconds, and raising the limit does not wake it.
 * Freezing and thawing does, but it also makes some system calls fail or return short. */
#pragma once

#include "job/probe/probe.h"

/* Wakes the job's sleepers if no thread could tell. Returns false if that is worth trying again shortly. */
bool penalty_end(const struct probe *probe);
