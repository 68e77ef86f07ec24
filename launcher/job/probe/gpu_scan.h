/* One look at what a job's processes do on each GPU. It calls into drivers, which may hang, so only the
 * watcher (gpu_watcher.h) takes one. */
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
