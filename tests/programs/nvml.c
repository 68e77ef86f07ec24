/* A stand-in for libnvidia-ml.so.1, with two devices of 16 GiB. The folder $NVML_STAND_IN drives it:
 *
 *   processes   a line for each: DEVICE PID MIB PERCENT. -1 MiB is memory that the driver will not give.
 *   mig         device 0 is split, and is then seen only through its instance, which has no utilisation
 *   hang, crash each listing does that
 *   loaded      is made by nvmlInit, and has the caller's pid
 *   scans       gains a byte with each listing of device 1 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEVICE_BYTES (UINT64_C(16) << 30)
enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6 };

struct process {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

struct sample {
    unsigned pid;
    uint64_t time;
    unsigned percents[4];
};

static struct device {
    long index;
    int is_instance;
} devices[] = {{0}, {1}, {0, 1}};

static FILE *open_file(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("NVML_STAND_IN"), name);
    return fopen(path, mode);
}

static int has(const char *name) {
    FILE *file = open_file(name, "r");
    return file && fclose(file) == 0;
}

static void append(const char *name, const char *format) {
    FILE *file = open_file(name, "a");
    fprintf(file, format, getpid());
    fclose(file);
}

static unsigned list(const struct device *device, struct process *processes, struct sample *samples) {
    FILE *file = open_file("processes", "r");
    unsigned count = 0;
    for (char line[128], *at; file && count < 16 && (at = fgets(line, sizeof line, file));) {
        long fields[4];
        for (int i = 0; i < 4; i++)
            fields[i] = strtol(at, &at, 10);
        if (fields[0] != device->index)
            continue;
        processes[count] =
            (struct process){(unsigned)fields[1], fields[2] < 0 ? UINT64_MAX : (uint64_t)fields[2] << 20};
        samples[count++] = (struct sample){(unsigned)fields[1], 0, {(unsigned)fields[3]}};
    }
    if (file)
        fclose(file);
    return count;
}

#define EXPORT(name, ...)  \
    int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

EXPORT(nvmlInit_v2, void) {
    append("loaded", "%d\n");
    puts("a library may print");
    return fflush(stdout);
}

EXPORT(nvmlDeviceGetCount_v2, unsigned *count) {
    *count = 2;
    return SUCCESS;
}

EXPORT(nvmlDeviceGetHandleByIndex_v2, unsigned index, struct device **device) {
    *device = &devices[index];
    return SUCCESS;
}

EXPORT(nvmlDeviceGetMigMode, const struct device *device, unsigned *current, unsigned *pending) {
    *current = *pending = device->index == 0 && has("mig");
    return SUCCESS;
}

EXPORT(nvmlDeviceGetMaxMigDeviceCount, const struct device *device, unsigned *count) {
    *count = device->index == 0 ? 7 : 0;
    return SUCCESS;
}

EXPORT(nvmlDeviceGetMigDeviceHandleByIndex, const struct device *device, unsigned index,
       struct device **instance) {
    *instance = &devices[2];
    return device->index == 0 && index == 3 ? SUCCESS : NOT_FOUND;
}

EXPORT(nvmlDeviceGetComputeRunningProcesses_v3, const struct device *device, unsigned *count,
       struct process *processes) {
    if (has("crash"))
        raise(SIGKILL);
    while (has("hang"))
        pause();
    if (device == devices && has("mig"))
        return NO_PERMISSION;
    *count = list(device, processes, (struct sample[16]){0});
    if (device->index == 1)
        append("scans", ".");
    return SUCCESS;
}

EXPORT(nvmlDeviceGetProcessUtilization, const struct device *device, struct sample *samples, unsigned *count,
       uint64_t since) {
    *count = list(device, (struct process[16]){0}, samples);
    return device->is_instance ? NOT_SUPPORTED : *count > 0 && since > 0 ? SUCCESS : NOT_FOUND;
}

EXPORT(nvmlDeviceGetMemoryInfo, const struct device *device, uint64_t total_free_used[3]) {
    struct process processes[16];
    uint64_t used = 0, total = device->is_instance ? DEVICE_BYTES / 4 : DEVICE_BYTES;
    for (unsigned i = list(device, processes, (struct sample[16]){0}); i-- > 0;)
        used += processes[i].bytes == UINT64_MAX ? 0 : processes[i].bytes;
    total_free_used[0] = total, total_free_used[1] = used < total ? total - used : 0,
    total_free_used[2] = used;
    return SUCCESS;
}
