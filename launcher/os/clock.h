/* The two clocks: one for durations, one for dates. */
#pragma once

/* Never steps, so every duration comes from here. */
double clock_monotonic_sec(void);

double clock_epoch_sec(void);

void clock_sleep(double duration_sec);
