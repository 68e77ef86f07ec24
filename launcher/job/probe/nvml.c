/* NVIDIA's management library, loaded on use. The declarations follow its API reference. */
#include "job/probe/gpus.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#define MAX_HANDLES 128
#define MAX_PROCESSES 4096

/* The driver samples utilisation as seldom as this. */
#define SAMPLE_PERIOD_SEC 1.0
/* A device that runs nothing still holds some memory for its driver. */
#define UNEXPLAINED_BYTES (2 * GIB)

enum { NVML_SUCCESS = 0, NVML_NOT_FOUND = 6 };
#define NOT_AVAILABLE UINT64_MAX

/* The unsuffixed calls fill in only the first two fields. */
struct process_info {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

struct utilisation_sample {
    unsigned pid;
    uint64_t epoch_usec;
    unsigned compute_percent, memory_percent, encoder_percent, decoder_percent;
};

struct memory_info {
    uint64_t total, free, used;
};

enum { LIST_COMPUTE, LIST_GRAPHICS, LIST_MPS, LIST_COUNT };

struct nvml {
    struct {
        int (*call)(void *device, unsigned *count, void *infos);
        size_t info_size;
    } lists[LIST_COUNT];
    int (*get_memory)(void *device, struct memory_info *memory);
    int (*get_samples)(void *device, struct utilisation_sample *samples, unsigned *count,
                       uint64_t since_usec);
    int (*get_rates)(void *device, unsigned percents[2]);
    void *handles[MAX_HANDLES];
    size_t handle_count;
    unsigned hidden_scans; /* in a row */
    struct process_info infos[MAX_PROCESSES];
    struct utilisation_sample samples[MAX_PROCESSES];
};

static bool find(void *library, const char *name, void *function) {
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol;
}

/* Some drivers' _v3 has a longer structure than the reference gives, so _v2 comes first. */
static void find_lists(struct nvml *nvml, void *library) {
    static const char *const kinds[] = {"Compute", "Graphics", "MPSCompute"}, *const suffixes[] = {"_v2",
                                                                                                   "_v3", ""};
    for (size_t kind = 0; kind < LIST_COUNT; kind++) {
        for (size_t i = 0; i < COUNT_OF(suffixes) && !nvml->lists[kind].call; i++) {
            char name[64];
            snprintf(name, sizeof name, "nvmlDeviceGet%sRunningProcesses%s", kinds[kind], suffixes[i]);
            find(library, name, &nvml->lists[kind].call);
            nvml->lists[kind].info_size =
                *suffixes[i] ? sizeof *nvml->infos : offsetof(struct process_info, gpu_instance);
        }
    }
}

/* Under MIG only the instances' handles show processes. */
static void add_handles(struct nvml *nvml, void *library, void *device) {
    int (*get_mode)(void *, unsigned *, unsigned *), (*get_most)(void *, unsigned *),
        (*get_instance)(void *, unsigned, void **) = NULL;
    unsigned is_mig = 0, pending, most = 0;
    if (find(library, "nvmlDeviceGetMigMode", &get_mode) &&
        get_mode(device, &is_mig, &pending) == NVML_SUCCESS && is_mig &&
        find(library, "nvmlDeviceGetMaxMigDeviceCount", &get_most) &&
        find(library, "nvmlDeviceGetMigDeviceHandleByIndex", &get_instance))
        get_most(device, &most);
    if (most == 0 && nvml->handle_count < MAX_HANDLES)
        nvml->handles[nvml->handle_count++] = device;
    for (unsigned i = 0; i < most && nvml->handle_count < MAX_HANDLES; i++)
        nvml->handle_count += get_instance(device, i, &nvml->handles[nvml->handle_count]) == NVML_SUCCESS;
}

struct nvml *nvml_open(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device;
    int (*init)(void), (*get_count)(unsigned *), (*get_device)(unsigned, void **);
    unsigned count;
    if (!library || !find(library, "nvmlInit_v2", &init) ||
        !find(library, "nvmlDeviceGetCount_v2", &get_count) ||
        !find(library, "nvmlDeviceGetHandleByIndex_v2", &get_device) || init() != NVML_SUCCESS ||
        get_count(&count) != NVML_SUCCESS)
        return NULL;
    struct nvml *nvml = calloc(1, sizeof *nvml);
    if (!nvml)
        return NULL;
    find_lists(nvml, library);
    find(library, "nvmlDeviceGetMemoryInfo", &nvml->get_memory);
    find(library, "nvmlDeviceGetProcessUtilization", &nvml->get_samples);
    find(library, "nvmlDeviceGetUtilizationRates", &nvml->get_rates);
    for (unsigned i = 0; i < count && i < MAX_HANDLES; i++)
        if (get_device(i, &device) == NVML_SUCCESS)
            add_handles(nvml, library, device);
    return nvml;
}

/* The processes on one device. */
struct occupants {
    struct pid_list own;
    double own_bytes;
    size_t others;
    bool uses_mps, is_obscured;
};

/* In a pid namespace an older driver gives the host's pids, which name no process here. */
static void add_occupant(struct occupants *occupants, const struct pid_list *pids, pid_t pid,
                         uint64_t bytes) {
    if (!pid_list_has(pids, pid)) {
        occupants->others++;
        occupants->is_obscured |= pid <= 0 || (kill(pid, 0) < 0 && errno == ESRCH);
    } else if (!pid_list_has(&occupants->own, pid)) { /* a process may be in two lists */
        pid_list_add(&occupants->own, pid);
        occupants->own_bytes += bytes == NOT_AVAILABLE ? NAN : (double)bytes;
    }
}

static void list_occupants(struct nvml *nvml, void *device, const struct pid_list *pids,
                           struct occupants *occupants) {
    for (size_t kind = 0; kind < LIST_COUNT; kind++) {
        unsigned count = MAX_PROCESSES;
        size_t before = occupants->own.count;
        if (!nvml->lists[kind].call || nvml->lists[kind].call(device, &count, nvml->infos) != NVML_SUCCESS) {
            occupants->is_obscured |= kind == LIST_COMPUTE;
            continue;
        }
        for (size_t i = 0; i < count && i < MAX_PROCESSES; i++) {
            struct process_info info;
            memcpy(&info, (char *)nvml->infos + i * nvml->lists[kind].info_size, nvml->lists[kind].info_size);
            add_occupant(occupants, pids, (pid_t)info.pid, info.bytes);
        }
        occupants->uses_mps |= kind == LIST_MPS && occupants->own.count > before;
    }
}

static double mean_percent(const struct utilisation_sample *samples, size_t count, pid_t pid) {
    double sum = 0, own = 0;
    for (size_t i = 0; i < count; i++) {
        own += samples[i].pid == (unsigned)pid;
        sum += samples[i].pid == (unsigned)pid
                   ? fmax(samples[i].compute_percent,
                          fmax(samples[i].encoder_percent, samples[i].decoder_percent))
                   : 0;
    }
    return sum / fmax(own, 1);
}

/* The driver has no figure for each process under MIG, and under MPS it credits the work to its server. A job
 * that is alone on the device then gets the figure of the whole device, if there is one. */
static double busy_share(struct nvml *nvml, void *device, const struct occupants *occupants,
                         double span_sec) {
    unsigned count = MAX_PROCESSES, percents[2];
    uint64_t since_usec = (uint64_t)((clock_epoch_sec() - fmax(span_sec, SAMPLE_PERIOD_SEC)) * 1e6);
    int result = nvml->get_samples && !occupants->uses_mps
                     ? nvml->get_samples(device, nvml->samples, &count, since_usec)
                     : -1;
    double percent = 0;
    for (size_t i = 0; result == NVML_SUCCESS && count <= MAX_PROCESSES && i < occupants->own.count; i++)
        percent += mean_percent(nvml->samples, count, occupants->own.pids[i]);
    if (percent == 0 && occupants->others == 0 && nvml->get_rates &&
        nvml->get_rates(device, percents) == NVML_SUCCESS)
        percent = percents[0];
    else if (result != NVML_SUCCESS && result != NVML_NOT_FOUND)
        return NAN;
    return fmin(percent / 100, 1);
}

/* Returns whether the device may have processes that cannot be told apart. */
static bool scan_device(struct nvml *nvml, size_t index, const struct pid_list *pids, double span_sec,
                        struct gpu_scan *scan) {
    struct occupants occupants = {0};
    struct memory_info memory = {0};
    void *device = nvml->handles[index];
    list_occupants(nvml, device, pids, &occupants);
    bool has_memory = nvml->get_memory && nvml->get_memory(device, &memory) == NVML_SUCCESS;
    if (occupants.own.count > 0 && scan->count < GPU_MAX_DEVICES) {
        struct gpu_use *use = &scan->uses[scan->count++];
        *use = (struct gpu_use){"", occupants.own_bytes, has_memory ? (double)memory.free : NAN,
                                busy_share(nvml, device, &occupants, span_sec)};
        snprintf(use->device, sizeof use->device, "nvml %zu", index);
    }
    pid_list_free(&occupants.own);
    return occupants.is_obscured || (occupants.others == 0 && has_memory && memory.used > UNEXPLAINED_BYTES);
}

void nvml_scan(struct nvml *nvml, const struct pid_list *pids, double span_sec, struct gpu_scan *scan) {
    size_t before = scan->count;
    bool is_obscured = false;
    for (size_t i = 0; i < nvml->handle_count; i++)
        is_obscured |= scan_device(nvml, i, pids, span_sec, scan);
    /* A process that is just starting or ending looks the same for a moment. */
    nvml->hidden_scans = is_obscured && scan->count == before ? nvml->hidden_scans + 1 : 0;
    scan->has_devices |= nvml->handle_count > 0 && nvml->hidden_scans == 0;
    if (nvml->hidden_scans >= 3)
        scan->trouble = GPU_HIDDEN;
}
