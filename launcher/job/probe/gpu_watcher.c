#include "job/probe/gpu_watcher.h"

#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/folder.h"
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define LEAST_GAP_SEC 0.1
#define MOST_GAP_SEC 1.0
#define SCANS_IN_AGE 20
/* The share of a core that scanning may take. */
#define SHARE 0.005

/* The library may print, and must hold no pipe of the job's open if it hangs. Returns the socket. */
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
