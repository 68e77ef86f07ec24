/* The readers of /proc and cgroup files, with the input standing for every file. Seeds: tests/fuzz/kernel */
#include "records.h"

#include "job/probe/probe.h"
#include "os/folder.h"
#include <string.h>

#define INPUT_FD 900

static const char *const files[] = {"memory.stat", "memory.events", "memory.pressure",
                                    "memory.peak", "memory.max",    "memory.oom_control",
                                    "cpu.stat",    "cpu.max",       "cgroup.procs"};

static struct cgroup_place make_place(void) {
    struct cgroup_place place = {.in = {{"build-fuzz/cgroup"}}};
    place.in[0].mount_length = strlen(place.in[0].path);
    place.in[CONTROLLER_CPU] = place.in[0];
    folder_create(place.in[0].path, 0700);
    AUTO_CLOSE int folder_fd = open(place.in[0].path, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (symlinkat("/proc/self/fd/900", folder_fd, files[i]) < 0 &&
            faccessat(folder_fd, files[i], F_OK, 0) < 0)
            abort();
    return place;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = strndup((const char *)data, size);
    AUTO_CLOSE int fd = memory_file_create(data, size).fd;
    char path[CGROUP_PATH_MAX];
    uint64_t bounds[BOUND_COUNT];
    dup2(fd, INPUT_FD);
    process_stat_parse(text, &(struct process_stat){0});
    hierarchy_parse_membership(text, "memory", path);
    hierarchy_parse_membership(text, "", path);
    struct cgroup_place place = make_place();
    for (place.version = 1; place.version <= 2; place.version++) {
        CLEANUP(probe_destroy) struct probe probe;
        probe_init(&probe, getpid(), false);
        hierarchy_read_bounds(&place, bounds);
        if (probe_use_cgroup(&probe, &place, NULL, SCOPE_CGROUP) == 0)
            probe_sample(&probe, true);
    }
    return 0;
}
