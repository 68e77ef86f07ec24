/* Carries a job's arguments, environment and process state past the setuid helper, in a memfd. */
#pragma once

#include "job/launch.h"

/* Puts the channel and the memfd on their fixed descriptors, moving aside any that the job inherits there. */
int exec_state_pack(const struct launch *launch, int channel);

/* Puts everything back as it was, and returns the channel. What it fills in lasts until the next exec. */
int exec_state_unpack(struct launch *launch);
