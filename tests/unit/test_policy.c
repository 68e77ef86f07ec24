#include "unit.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "policy/policy.h"
#include "text/units.h"
#include <string.h>
#include <sys/mman.h>

static void read_text(struct policy_file *book, const char *text, enum policy_file_trust trust) {
    AUTO_CLOSE int fd = memfd_create("policy", MFD_CLOEXEC);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    assert_true(policy_file_read(book, path, trust));
    assert_int_equal(book->problem_count, 0);
}

static void a_users_policy_can_only_tighten(void **state) {
    (void)state;
    CLEANUP(policy_file_destroy) struct policy_file book = {0};
    struct policy policy;
    read_text(&book, "max_memory=2G\nmax_time=2h\non_oom=kill\naction=warn\nseccomp=site\nnotify=site\n",
              TRUST_ANY);
    read_text(&book,
              "max_memory=unlimited\nmax_time=1h\non_oom=continue\naction=observe\nseccomp=contain\n"
              "notify=mine\non_overrun=warn\nmax_swap=1G\n[queue *]\nmax_memory=3G\nseccomp=none\n",
              TRUST_TIGHTEN);
    policy_resolve(&book, &(struct policy_subject){.queue = "any"}, &policy);
    assert_between(policy.of[POLICY_MAX_MEMORY].number, 2 * GIB, 2 * GIB);
    assert_between(policy.of[POLICY_MAX_SWAP].number, 0, 0);
    assert_between(policy.of[POLICY_MAX_TIME].number, 3600, 3600);
    assert_int_equal(policy.of[POLICY_ON_OOM].number, OOM_KILL);
    assert_int_equal(policy.of[POLICY_ACTION].number, ACTION_WARN);
    assert_int_equal(policy.of[POLICY_ON_OVERRUN].number, OVERRUN_WARN);
    assert_int_equal(policy.of[POLICY_SECCOMP].number, PROFILE_SITE | PROFILE_CONTAIN);
    assert_string_equal(policy.of[POLICY_NOTIFY].text, "site");
}

static void swap_has_one_meaning_on_both_versions(void **state) {
    (void)state;
    CLEANUP(policy_file_destroy) struct policy_file book = {0};
    struct policy policy;
    uint64_t bounds[BOUND_COUNT];
    read_text(&book, "max_memory=2G\nmax_swap=1G\n", TRUST_ANY);
    policy_resolve(&book, &(struct policy_subject){0}, &policy);
    policy_bounds(&policy, POLICY_MAX_MEMORY, bounds);
    assert_true(bound_value(1, bounds, CONTROL_SWAP) == 3 * GIB &&
                bound_value(2, bounds, CONTROL_SWAP) == GIB);
    policy_bounds(&policy, POLICY_USER_MAX_MEMORY, bounds);
    assert_true(bounds[CONTROL_SWAP] == UNLIMITED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_users_policy_can_only_tighten),
        cmocka_unit_test(swap_has_one_meaning_on_both_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
