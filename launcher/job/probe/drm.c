/* AMD's and Intel's GPUs, from /proc/PID/fdinfo, as the kernel's "DRM client usage stats" describes it. */
#include "job/probe/gpus.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

#define MAX_CLIENTS 512
#define MAX_ENGINES 16

/* An open device, which several descriptors and processes may share. */
struct drm_client {
    char device[32];
    uint64_t id;
    uint64_t busy[MAX_ENGINES], whole[MAX_ENGINES]; /* in nanoseconds, or in cycles and of so many cycles */
    bool is_seen;
};

struct drm {
    int root_fd;
    struct drm_client clients[MAX_CLIENTS];
    size_t count;
    double span_sec;
    struct gpu_scan *scan;
};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

unsigned gpu_files_of(int root_fd, pid_t pid, void (*visit)(pid_t, const char *, void *), void *context) {
    char path[64];
    unsigned kinds = 0;
    snprintf(path, sizeof path, "proc/%d/fd", pid);
    AUTO_CLOSEDIR DIR *folder = folder_list(root_fd, path, 0);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[32] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        kinds |= starts_with(target, "/dev/nvidia") || starts_with(target, "/dev/dxg") ? GPU_FILE_NVIDIA
                 : starts_with(target, "/dev/dri/")                                    ? GPU_FILE_DRM
                 : starts_with(target, "/dev/kfd")                                     ? GPU_FILE_KFD
                                                                                       : 0;
        if (visit && starts_with(target, "/dev/dri/"))
            visit(pid, entry->d_name, context);
    }
    return kinds;
}

struct drm *drm_open(int root_fd) {
    AUTO_CLOSEDIR DIR *folder = folder_list(root_fd, "dev/dri", 0);
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) && !starts_with(entry->d_name, "renderD"))
        continue;
    struct drm *drm = entry ? calloc(1, sizeof *drm) : NULL;
    if (drm)
        drm->root_fd = root_fd;
    return drm;
}

/* Returns the next line that begins with `start`, or NULL. The first line of an fdinfo is never a DRM key. */
static const char *next_line(const char *line, const char *start) {
    while ((line = strchr(line, '\n')) && !starts_with(++line, start))
        continue;
    return line;
}

static double sum_bytes(const char *text, const char *start) {
    double sum = NAN;
    for (const char *line = text; (line = next_line(line, start)) && strchr(line, ':');) {
        char *unit;
        double number = (double)strtoull(strchr(line, ':') + 1, &unit, 10);
        sum = fmax(sum, 0) + number * (starts_with(unit, " KiB") ? KIB : starts_with(unit, " MiB") ? MIB : 1);
    }
    return sum;
}

/* Only the device's own memory counts, so an integrated GPU has none. Older amdgpu has only the last key. */
static double device_bytes(const char *text) {
    double bytes = fmax(sum_bytes(text, "drm-resident-vram"), sum_bytes(text, "drm-resident-local"));
    return isnan(bytes) ? sum_bytes(text, "drm-memory-vram") : bytes;
}

static uint64_t engine_field(const char *text, const char *start, const char *engine) {
    char key[96];
    snprintf(key, sizeof key, "%s%.*s", start, (int)strcspn(engine, ":"), engine);
    return file_field(text, key);
}

/* The share of its busiest engine since the scan before, or NAN. A counter may go back for a while. */
static double advance_engines(struct drm_client *client, const char *text, double span_sec, bool is_new) {
    const char *start = next_line(text, "drm-total-cycles-") ? "drm-cycles-" : "drm-engine-", *line = text;
    double most = NAN;
    for (size_t i = 0; i < MAX_ENGINES && (line = next_line(line, start));) {
        const char *engine = line + strlen(start);
        if (starts_with(engine, "capacity-"))
            continue;
        uint64_t busy = engine_field(text, start, engine),
                 whole = engine_field(text, "drm-total-cycles-", engine);
        double span = whole > 0 ? (double)whole - (double)client->whole[i] : span_sec * 1e9;
        double engines = fmax((double)engine_field(text, "drm-engine-capacity-", engine), 1);
        most = fmax(most, !is_new && busy > client->busy[i] && span > 0
                              ? (double)(busy - client->busy[i]) / span / engines
                              : 0);
        client->busy[i] = busy > client->busy[i] ? busy : client->busy[i];
        client->whole[i++] = whole;
    }
    return most;
}

/* Only amdgpu shows its free memory. */
static double free_bytes(const struct drm *drm, const char *device) {
    uint64_t figures[2];
    for (int i = 0; i < 2; i++) {
        char path[128];
        snprintf(path, sizeof path, "sys/bus/pci/devices/%s/mem_info_vram_%s", device, i ? "used" : "total");
        if (file_read_number(drm->root_fd, path, &figures[i]) < 0)
            return NAN;
    }
    return fmax((double)figures[0] - (double)figures[1], 0);
}

static double add_known(double sum, double more) {
    return isnan(sum) ? more : sum + fmax(more, 0);
}

static void add_to_device(struct drm *drm, const char *device, double bytes, double busy_share) {
    struct gpu_scan *scan = drm->scan;
    struct gpu_use *use = scan->uses;
    while (use < scan->uses + scan->count && strcmp(use->device, device) != 0)
        use++;
    if (use == scan->uses + GPU_MAX_DEVICES)
        return;
    if (use == scan->uses + scan->count) {
        scan->uses[scan->count++] = (struct gpu_use){"", NAN, free_bytes(drm, device), NAN};
        snprintf(use->device, sizeof use->device, "%s", device);
    }
    use->bytes = add_known(use->bytes, bytes);
    use->busy_share = add_known(use->busy_share, busy_share);
    use->busy_share = use->busy_share > 1 ? 1 : use->busy_share;
}

static void read_descriptor(pid_t pid, const char *fd, void *context) {
    struct drm *drm = context;
    struct drm_client found = {"drm"}, *client = drm->clients;
    char path[320], text[8192];
    snprintf(path, sizeof path, "proc/%d/fdinfo/%s", pid, fd);
    if (file_read(drm->root_fd, path, text, sizeof text) <= 0)
        return;
    if (!file_find_field(text, "drm-client-id", &found.id)) {
        drm->scan->trouble = GPU_HIDDEN;
        return;
    }
    if (next_line(text, "drm-pdev:"))
        sscanf(next_line(text, "drm-pdev:"), "drm-pdev: %31[0-9a-fA-F:.]", found.device);
    while (client < drm->clients + drm->count &&
           (client->id != found.id || strcmp(client->device, found.device) != 0))
        client++;
    bool is_new = client == drm->clients + drm->count;
    if (is_new && drm->count < MAX_CLIENTS)
        drm->clients[drm->count++] = found;
    else if (is_new || client->is_seen)
        return;
    client->is_seen = true;
    add_to_device(drm, client->device, device_bytes(text),
                  advance_engines(client, text, drm->span_sec, is_new));
}

void drm_scan(struct drm *drm, const struct pid_list *pids, double span_sec, struct gpu_scan *scan) {
    size_t before = scan->count, kept = 0;
    unsigned kinds = 0;
    enum gpu_trouble trouble = scan->trouble;
    drm->span_sec = span_sec;
    drm->scan = scan;
    for (size_t i = 0; i < pids->count; i++)
        kinds |= gpu_files_of(drm->root_fd, pids->pids[i], read_descriptor, drm);
    /* NVIDIA's DRM files have no figures, and ROCm's work goes through KFD, where no engine counts it. */
    scan->trouble = scan->count > 0 || kinds & GPU_FILE_NVIDIA ? trouble : scan->trouble;
    for (size_t i = before; kinds & GPU_FILE_KFD && i < scan->count; i++)
        scan->uses[i].busy_share = NAN;
    scan->has_devices |= !(kinds & GPU_FILE_NVIDIA);
    for (size_t i = 0; i < drm->count; i++) {
        if (drm->clients[i].is_seen) {
            drm->clients[kept] = drm->clients[i];
            drm->clients[kept++].is_seen = false;
        }
    }
    drm->count = kept;
}
