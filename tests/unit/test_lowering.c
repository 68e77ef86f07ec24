/* What root does for a job whose memory limit Slurm has lowered, on a tree of plain files. */
#include "scratch.h"

#include "os/file.h"
#include "privileged/hook_requests.h"
#include "text/units.h"
#include <inttypes.h>
#include <math.h>

static void set_limit(const char *folder, uint64_t bytes) {
    char text[32];
    TEXT_SET(text, "%" PRIu64 "\n", bytes);
    put_file(folder, "memory.max", text);
}

static uint64_t limit_of(const char *folder) {
    char path[PATH_MAX];
    uint64_t bytes = 0;
    TEXT_SET(path, "%s/memory.max", folder);
    file_read_number(AT_FDCWD, path, &bytes);
    return bytes;
}

static void the_grace_counts_from_the_lowered_limit(void **state) {
    struct hook_service service = {&(struct hook_context){.job_id = "1", .extend_command = "true"}, 2};
    struct hook_message all = {HOOK_RAISE, HR_MEMORY, .to = INFINITY};
    const char *job = service.cgroup;
    char step[PATH_MAX];
    TEXT_SET(service.cgroup, "%s/job_1", ((struct scratch *)*state)->root);
    TEXT_SET(step, "%s/step_0", job);
    set_limit(job, 100 * MIB);
    hook_serve(&service, &(struct hook_message){HOOK_SETTINGS, .graces[HR_MEMORY] = 20 * MIB});
    hook_serve(&service, &all);
    assert_int_equal(limit_of(job), 120 * MIB);

    set_limit(job, 50 * MIB);
    set_limit(step, 100 * MIB);
    hook_restore_limit(&service);
    assert_int_equal(limit_of(job), 50 * MIB);
    assert_int_equal(limit_of(step), 100 * MIB);

    hook_serve(&service, &all);
    assert_string_equal(hook_serve(&service, &all).text, "the site allows no more");
    assert_int_equal(limit_of(job), 70 * MIB);
    set_limit(job, 50 * MIB); /* as when a step starts */
    hook_restore_limit(&service);
    assert_int_equal(limit_of(job), 70 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_grace_counts_from_the_lowered_limit, use_local, remove_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
