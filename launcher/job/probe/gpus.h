/* A job's use of GPUs. Drivers may hang, and a thread that hung in one would keep the supervisor from
 * exiting. So only a separate process, the watcher, calls them: it is sent the job's pids, and sends back a
 * report after each scan. The supervisor never waits for it. */
#pragma once

#include "os/process.h"

/* Two series for each, and those of GPU time and of processes, fit in a run. */
#define GPU_MAX_DEVICES 15

struct gpu_use {
    char device[32];
    double bytes, room_bytes; /* the job's, and what is free; NAN where the driver does not say */
    double busy_share;        /* since the scan before, 0 to 1; NAN likewise */
};

enum gpu_trouble { GPU_SEEN, GPU_NO_LIBRARY, GPU_HIDDEN, GPU_STALLED, GPU_NO_ROOM };

/* One look at what a job's processes do on each GPU. */
struct gpu_scan {
    struct gpu_use uses[GPU_MAX_DEVICES]; /* only of the devices that the job is on */
    size_t count;
    bool has_devices; /* some driver answered, so a job that is on no device is idle */
    enum gpu_trouble trouble;
};

/* Both return NULL where the machine has no such driver. `root_fd` is the folder that has proc and sys. */
struct nvml *nvml_open(void);
struct drm *drm_open(int root_fd);

/* `span_sec` is the time since the scan before. */
void nvml_scan(struct nvml *nvml, const struct pid_list *pids, double span_sec, struct gpu_scan *scan);
void drm_scan(struct drm *drm, const struct pid_list *pids, double span_sec, struct gpu_scan *scan);

/* Which kinds of GPU device a process has open. This asks no driver. `visit` may be NULL, and is given the
 * name of each DRM descriptor. */
enum { GPU_FILE_NVIDIA = 1, GPU_FILE_DRM = 2, GPU_FILE_KFD = 4 };
unsigned gpu_files_of(int root_fd, pid_t pid, void (*visit)(pid_t pid, const char *fd, void *context),
                      void *context);

/* The argument with which headroom runs as the watcher. */
#define GPU_WATCHER_STAGE "--watch-gpus"

_Noreturn void gpu_watcher_main(void);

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
