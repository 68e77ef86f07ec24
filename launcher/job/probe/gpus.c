#include "job/probe/gpus.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define GPU_WATCHER_MAX_PIDS 16384

struct gpu_report {
    double span_sec; /* since the report before */
    struct gpu_scan scan;
};

#define LEAST_GAP_SEC 0.1
#define MOST_GAP_SEC 1.0
#define SCANS_IN_AGE 20
/* The share of a core that scanning may take. */
#define SHARE 0.005

/* A job that ends sooner than this has not used a GPU, so it is spared the look. */
#define FIRST_LOOK_SEC 0.2
/* The share of a core for listing the job's processes, and for looking at what they have open. */
#define LOOK_SHARE 0.001
#define STALL_SEC 60.0
/* The watcher must not be what tips a job over its scheduler's limit. */
#define WATCHER_BYTES (64 * MIB)

/* The watcher's stdout is its socket, which this returns. Everything else goes to /dev/null, since a driver's
 * library may print, and a watcher that hangs must not keep a pipe of the job's open. */
static int detach(void) {
    int channel = fcntl(STDOUT_FILENO, F_DUPFD, STDERR_FILENO + 1);
    descriptors_keep_only(&channel, 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(open("/dev/null", O_RDWR), fd);
    prctl(PR_SET_NAME, "hr-gpus");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    file_write(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
    return channel;
}

/* Takes the latest list, and waits for the first. */
static void receive_pids(int channel, struct pid_list *pids) {
    ssize_t size;
    while ((size = recv(channel, pids->pids, GPU_WATCHER_MAX_PIDS * sizeof *pids->pids,
                        pids->count ? MSG_DONTWAIT : 0)) > 0)
        pids->count = (size_t)size / sizeof *pids->pids;
    if (size == 0 || (errno != EAGAIN && errno != EINTR))
        _exit(0);
}

static bool any_uses_nvidia(int root_fd, const struct pid_list *pids) {
    for (size_t i = 0; i < pids->count; i++)
        if (gpu_files_of(root_fd, pids->pids[i], NULL, NULL) & GPU_FILE_NVIDIA)
            return true;
    return false;
}

_Noreturn void gpu_watcher_main(void) {
    pid_t storage[GPU_WATCHER_MAX_PIDS];
    struct pid_list pids = {storage};
    int channel = detach(), root_fd = folder_open(AT_FDCWD, "/");
    double start_sec = clock_monotonic_sec(), last_sec = start_sec;
    struct nvml *nvml = nvml_open();
    struct drm *drm = drm_open(root_fd);
    if (!nvml && !drm && access("/dev/nvidiactl", F_OK) < 0)
        _exit(0);
    for (;;) {
        receive_pids(channel, &pids);
        double cost_sec = -clock_thread_sec();
        struct gpu_report report = {clock_monotonic_sec() - last_sec};
        last_sec += report.span_sec;
        if (nvml)
            nvml_scan(nvml, &pids, report.span_sec, &report.scan);
        else if (any_uses_nvidia(root_fd, &pids))
            report.scan.trouble = GPU_NO_LIBRARY;
        if (drm)
            drm_scan(drm, &pids, report.span_sec, &report.scan);
        send(channel, &report, sizeof report, MSG_NOSIGNAL);
        cost_sec += clock_thread_sec();
        clock_sleep(fmin(fmax(fmin(fmax((last_sec - start_sec) / SCANS_IN_AGE, LEAST_GAP_SEC), MOST_GAP_SEC),
                              cost_sec / SHARE),
                         10 * MOST_GAP_SEC));
    }
}

double gpus_given(double allocated) {
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                        "ZE_AFFINITY_MASK"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *list = getenv(names[i]);
        double count = 0;
        /* The list ends at a word that is no index or UUID, such as -1 or NoDevFiles. */
        for (const char *at = list; at && *at && strchr("0123456789GM", *at); at += strspn(at, ", "))
            count++, at += strcspn(at, ",");
        if (list)
            return allocated > 0 ? fmin(count, allocated) : count;
    }
    return allocated;
}

void gpus_stop(struct gpus *gpus) {
    if (gpus->watcher > 0) {
        /* While its end is open it lives, and the pid is still its own. */
        struct pollfd end = {gpus->channel};
        if (poll(&end, 1, 0) == 0)
            kill(gpus->watcher, SIGKILL);
        close(gpus->channel);
    }
    gpus->watcher = 0;
    gpus->is_off = true;
}

static void start_watcher(struct gpus *gpus, struct pid_list *excluded) {
    int ends[2];
    gpus->is_off = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0;
    if (gpus->is_off)
        return;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = spawn_aside((char *[]){"/proc/self/exe", GPU_WATCHER_STAGE, NULL}, NULL, theirs);
    if ((gpus->is_off = pid < 0))
        return;
    pid_list_add(excluded, pid);
    gpus->watcher = pid;
    gpus->channel = fd_take(&ours);
    gpus->heard_sec = clock_monotonic_sec();
}

static bool machine_has_gpus(int root_fd) {
    AUTO_FREE struct drm *drm = drm_open(root_fd);
    return drm || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

/* A job that was given no GPU is watched only once it opens one. */
static bool wants_watcher(struct gpus *gpus, const struct pid_list *pids) {
    AUTO_CLOSE int root_fd = folder_open(AT_FDCWD, "/");
    if (gpus->given > 0)
        return true;
    gpus->is_off = !gpus->has_devices && !(gpus->has_devices = machine_has_gpus(root_fd));
    for (size_t i = 0; !gpus->is_off && i < pids->count; i++)
        if (gpu_files_of(root_fd, pids->pids[i], NULL, NULL))
            return true;
    return false;
}

void gpus_look(struct gpus *gpus, const struct pid_list *pids, struct pid_list *excluded) {
    bool starts = !gpus->watcher && wants_watcher(gpus, pids);
    gpus->look_due_sec = clock_monotonic_sec() + (clock_thread_sec() - gpus->cost_mark_sec) / LOOK_SHARE;
    if (starts && (gpus->room_bytes == 0 || gpus->room_bytes > 2 * WATCHER_BYTES))
        start_watcher(gpus, excluded);
    else if (starts && gpus->has_devices)
        gpus->trouble = GPU_NO_ROOM;
    if (gpus->watcher && pids->count > 0)
        send(gpus->channel, pids->pids, MIN(pids->count, GPU_WATCHER_MAX_PIDS) * sizeof *pids->pids,
             MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void add_use(struct gpus *gpus, struct gpu_period *period, const struct gpu_use *use,
                    double span_sec) {
    size_t at = 0;
    while (at < gpus->count && strcmp(gpus->devices[at], use->device) != 0)
        at++;
    if (at == GPU_MAX_DEVICES)
        return;
    gpus->count += at == gpus->count;
    memcpy(gpus->devices[at], use->device, sizeof use->device);
    gpus->lacks_busy |= isnan(use->busy_share);
    gpus->has_memory |= !isnan(use->bytes);
    period->busy_sec[at] += fmax(use->busy_share, 0) * span_sec;
    gpus->busy_sec += fmax(use->busy_share, 0) * span_sec;
    period->bytes[at] = fmax(period->bytes[at], use->bytes);
    period->room_bytes = fmin(period->room_bytes, use->room_bytes);
    period->fullest_bytes = fmax(period->fullest_bytes, use->bytes);
}

static void add_report(struct gpus *gpus, struct gpu_period *period, const struct gpu_report *report) {
    const struct gpu_scan *scan = &report->scan;
    period->room_bytes = period->fullest_bytes = NAN;
    for (size_t i = 0; i < scan->count && i < GPU_MAX_DEVICES; i++)
        add_use(gpus, period, &scan->uses[i], report->span_sec);
    /* Once the driver has shown the job's processes, those that it hides are somebody else's. */
    if (scan->trouble && gpus->count == 0)
        gpus->trouble = scan->trouble;
    else if (scan->count > 0 || gpus->count > 0 || (scan->has_devices && gpus->given > 0))
        period->span_sec += report->span_sec;
    gpus->lacks_busy |= gpus->trouble != GPU_SEEN;
    gpus->has_devices = true;
}

static void receive_reports(struct gpus *gpus, struct gpu_period *period, double now_sec) {
    struct gpu_report report;
    ssize_t size;
    while ((size = recv(gpus->channel, &report, sizeof report, MSG_DONTWAIT)) == sizeof report) {
        add_report(gpus, period, &report);
        gpus->heard_sec = now_sec;
    }
    bool has_died = size >= 0 || errno != EAGAIN,
         is_tight = gpus->room_bytes > 0 && gpus->room_bytes < WATCHER_BYTES;
    if (!has_died && !is_tight && now_sec - gpus->heard_sec < STALL_SEC)
        return;
    /* On a machine with no GPU the watcher ends at once. */
    if (gpus->has_devices || !has_died)
        gpus->trouble = is_tight ? GPU_NO_ROOM : GPU_STALLED;
    gpus->lacks_busy = true;
    gpus_stop(gpus);
}

bool gpus_read(struct gpus *gpus, struct gpu_period *period) {
    *period = (struct gpu_period){0};
    if (gpus->is_off)
        return false;
    double now_sec = clock_monotonic_sec();
    if (gpus->look_due_sec == 0)
        gpus->look_due_sec = now_sec + FIRST_LOOK_SEC;
    if (gpus->watcher)
        receive_reports(gpus, period, now_sec);
    if (gpus->is_off || now_sec < gpus->look_due_sec)
        return false;
    gpus->cost_mark_sec = clock_thread_sec();
    return true;
}
