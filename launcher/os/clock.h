/* Clocks for durations, dates, ages and costs. */
#pragma once

/* Never steps, so every duration comes from here. */
double clock_monotonic_sec(void);

double clock_epoch_sec(void);

/* Since the boot, as the kernel dates processes. */
double clock_boot_sec(void);

/* The processor time that the calling thread has used. */
double clock_thread_sec(void);

void clock_sleep(double duration_sec);
