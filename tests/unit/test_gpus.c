/* DRM's fdinfo, from a made-up /proc, and the GPUs that the environment gives a job. */
#include "job/probe/gpus.h"
#include "scratch.h"
#include "text/units.h"
#include <math.h>

static void open_file(const struct scratch *scratch, int pid, const char *fd, const char *target,
                      const char *info) {
    char path[128], text[1024];
    snprintf(path, sizeof path, "%s/proc/%d/fdinfo", scratch->root, pid);
    snprintf(text, sizeof text, "pos:\t0\nflags:\t0100002\n%s", info);
    put_file(path, fd, text);
    snprintf(path, sizeof path, "%s/proc/%d/fd", scratch->root, pid);
    assert_int_equal(folder_create(path, 0700), 0);
    TEXT_ADD(path, "/%s", fd);
    unlink(path);
    assert_int_equal(symlink(target, path), 0);
}

static void put_below(const struct scratch *scratch, const char *folder, const char *name, const char *text) {
    char path[128];
    snprintf(path, sizeof path, "%s/%s", scratch->root, folder);
    put_file(path, name, text);
}

static struct gpu_scan scan_of(struct drm *drm) {
    struct gpu_scan scan = {0};
    drm_scan(drm, &(struct pid_list){(pid_t[]){10, 11}, 2}, 2, &scan);
    return scan;
}

#define RENDER "/dev/dri/renderD128"
#define AMD "drm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\n"
#define XE                                                                                  \
    "drm-driver:\txe\ndrm-client-id:\t7\ndrm-pdev:\t0000:04:00.0\ndrm-resident-system:\t9 " \
    "MiB\ndrm-resident-vram0:\t1 MiB\ndrm-resident-vram1:\t2 MiB\n"

static void each_client_counts_once_on_its_device(void **state) {
    const struct scratch *scratch = *state;
    AUTO_CLOSE int root_fd = folder_open(AT_FDCWD, scratch->root);
    assert_null(drm_open(root_fd));
    put_below(scratch, "dev/dri", "renderD128", "");
    put_below(scratch, "sys/bus/pci/devices/0000:03:00.0", "mem_info_vram_total", "8000\n");
    put_below(scratch, "sys/bus/pci/devices/0000:03:00.0", "mem_info_vram_used", "7000\n");
    AUTO_FREE struct drm *drm = drm_open(root_fd);
    assert_true(scan_of(drm).has_devices && scan_of(drm).count == 0);

    const char *shared = AMD "drm-client-id:\t7\ndrm-memory-vram:\t4 KiB\ndrm-resident-vram:\t4 "
                             "KiB\ndrm-engine-gfx:\t5000000000 ns\n";
    open_file(scratch, 10, "3", RENDER, shared);
    open_file(scratch, 10, "4", RENDER, shared);
    open_file(scratch, 10, "5", "/tmp/other", AMD "drm-client-id:\t9\ndrm-memory-vram:\t1 MiB\n");
    open_file(scratch, 11, "3", RENDER,
              AMD "drm-client-id:\t8\ndrm-memory-vram:\t100\ndrm-memory-gtt:\t9 MiB\n");
    open_file(scratch, 11, "4", RENDER,
              XE "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t1000\ndrm-engine-capacity-ccs:\t4\n");
    struct gpu_scan scan = scan_of(drm);
    assert_int_equal(scan.count, 2);
    assert_true(scan.uses[0].bytes == 4196 && scan.uses[0].room_bytes == 1000 &&
                scan.uses[0].busy_share == 0);
    assert_true(scan.uses[1].bytes == 3 * MIB && isnan(scan.uses[1].room_bytes));

    shared = AMD "drm-client-id:\t7\ndrm-engine-gfx:\t6000000000 ns\n";
    open_file(scratch, 10, "3", RENDER, shared);
    open_file(scratch, 10, "4", RENDER, shared);
    open_file(scratch, 11, "4", RENDER,
              XE "drm-cycles-ccs:\t1100\ndrm-total-cycles-ccs:\t2000\ndrm-engine-capacity-ccs:\t4\n");
    scan = scan_of(drm);
    assert_true(scan.uses[0].busy_share == 0.5 && scan.uses[1].busy_share == 0.25);

    open_file(scratch, 11, "6", "/dev/kfd", "");
    assert_true(isnan(scan_of(drm).uses[0].busy_share));
}

static void a_driver_without_figures_hides_the_job(void **state) {
    const struct scratch *scratch = *state;
    AUTO_CLOSE int root_fd = folder_open(AT_FDCWD, scratch->root);
    put_below(scratch, "dev/dri", "renderD128", "");
    AUTO_FREE struct drm *drm = drm_open(root_fd);
    open_file(scratch, 10, "3", RENDER, "");
    assert_int_equal(scan_of(drm).trouble, GPU_HIDDEN);
    open_file(scratch, 10, "4", "/dev/nvidia0", "");
    assert_true(scan_of(drm).trouble == GPU_SEEN && !scan_of(drm).has_devices);
    assert_int_equal(gpu_files_of(root_fd, 10, NULL, NULL), GPU_FILE_NVIDIA | GPU_FILE_DRM);
}

static void the_environment_narrows_what_was_allocated(void **state) {
    static const struct {
        const char *list;
        double allocated, given;
    } cases[] = {{"0,2, 3", 0, 3},
                 {"1", 4, 1},
                 {"0,1", 1, 1},
                 {"", 2, 0},
                 {"0,-1,2", 0, 1},
                 {"NoDevFiles", 0, 0},
                 {"GPU-8a1b,MIG-77c2", 0, 2}};
    (void)state;
    clearenv();
    assert_true(gpus_given(2) == 2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("CUDA_VISIBLE_DEVICES", cases[i].list, 1);
        assert_between(gpus_given(cases[i].allocated), cases[i].given, cases[i].given);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_client_counts_once_on_its_device, use_local, remove_scratch),
        cmocka_unit_test_setup_teardown(a_driver_without_figures_hides_the_job, use_local, remove_scratch),
        cmocka_unit_test(the_environment_narrows_what_was_allocated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
