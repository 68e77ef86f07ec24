/* A job's use of GPUs, as the supervisor has it from the watcher. Nothing here waits, or calls a driver. */
#pragma once

#include "job/probe/gpu_scan.h"

/* Starts as {0}. */
struct gpus {
    double given;      /* on this node, by the scheduler or the environment */
    double room_bytes; /* under a memory limit that the watcher would share with the job; 0 for no limit */
    bool is_off, has_devices;
    pid_t watcher;
    int channel;
    double look_due_sec, heard_sec;    /* on the monotonic clock */
    char devices[GPU_MAX_DEVICES][32]; /* in the order in which the job came to use them */
    size_t count;
    double cost_mark_sec, busy_sec;
    bool has_memory;
    bool lacks_busy; /* for some of the run, so that what is known of the rest would mislead */
    enum gpu_trouble trouble;
};

/* What the reports since the sample before add up to. */
struct gpu_period {
    double span_sec, busy_sec[GPU_MAX_DEVICES];
    double bytes[GPU_MAX_DEVICES];
    double fullest_bytes, room_bytes; /* as of the latest */
};

/* The GPUs that the environment leaves a job of `allocated`, which is 0 if no scheduler gave any. */
double gpus_given(double allocated);

/* Returns whether gpus_look is due, which takes the job's processes and adds any watcher to `excluded`. */
bool gpus_read(struct gpus *gpus, struct gpu_period *period);
void gpus_look(struct gpus *gpus, const struct pid_list *pids, struct pid_list *excluded);
void gpus_stop(struct gpus *gpus);
