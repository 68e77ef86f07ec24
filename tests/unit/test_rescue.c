/* The bounds on a rescue, on a tree of plain files. tests/guest/test_slurm.py has the real thing. */
#include "scratch.h"

#include "hooks/plea.h"
#include "hooks/rescue.h"
#include "os/file.h"
#include "text/units.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct node {
    void *scratch;
    const char *folder;
    struct cgroup_place place;
    struct ticket ticket;
    struct policy policy;
    struct rescuer rescuer;
};

static void put(const struct node *node, const char *cgroup, const char *file, uint64_t number) {
    char folder[256], text[32];
    snprintf(folder, sizeof folder, "%s/%s", node->folder, cgroup);
    snprintf(text, sizeof text, "%" PRIu64 "\n", number);
    put_file(folder, file, text);
}

static uint64_t limit_of(const struct node *node, const char *cgroup) {
    char path[256];
    uint64_t bytes = 0;
    snprintf(path, sizeof path, "%s/%s/memory.max", node->folder, cgroup);
    file_read_number(AT_FDCWD, path, &bytes);
    return bytes;
}

static int set_up(void **state) {
    struct node *node = *state = calloc(1, sizeof *node);
    *node = (struct node){.place.version = 2, .ticket.syntax = SYNTAX_SLURM};
    use_local(&node->scratch);
    node->folder = ((struct scratch *)node->scratch)->root;
    snprintf(node->place.in[CONTROLLER_MEMORY].path, CGROUP_PATH_MAX, "%s/job_1", node->folder);
    node->policy.of[POLICY_RESCUE_MEMORY].number = 20 * MIB;
    node->rescuer = (struct rescuer){&node->ticket, &node->policy, &node->place};
    put(node, "job_1", "memory.max", 100 * MIB);
    put(node, "job_1/step_batch/user", "memory.max", 100 * MIB);
    put(node, "job_1/step_0/user", "memory.max", 50 * MIB);
    return 0;
}

static int tear_down(void **state) {
    AUTO_FREE struct node *node = *state;
    return remove_scratch(&node->scratch);
}

static struct rescue plead(struct node *node, double bytes) {
    return rescuer_rule(&node->rescuer, &(struct rescue){HR_MEMORY, .to = bytes});
}

static void never_passes_the_grace_however_often_asked(void **state) {
    struct node *node = *state;
    assert_between(plead(node, 110 * MIB).to, 110 * MIB, 110 * MIB);
    assert_between(plead(node, INFINITY).to, 120 * MIB, 120 * MIB);
    assert_string_equal(plead(node, NAN).refusal, "the site allows no more");
    assert_string_equal(plead(node, -1).refusal, "the site allows no more");
    assert_int_equal(limit_of(node, "job_1/step_batch/user"), 120 * MIB);
    assert_int_equal(limit_of(node, "job_1/step_0/user"), 50 * MIB);
    put(node, "job_1", "memory.max", 100 * MIB);
    rescuer_uphold(&node->rescuer);
    assert_int_equal(limit_of(node, "job_1"), 120 * MIB);
}

static void lends_nothing_that_is_promised_to_others(void **state) {
    struct node *node = *state;
    put(node, "job_2", "memory.max", 1000000 * GIB);
    put(node, "job_2", "memory.stat", 0);
    assert_string_equal(plead(node, 110 * MIB).refusal, "the node has no memory to spare");
    assert_int_equal(limit_of(node, "job_1"), 100 * MIB);
}

static void is_off_without_a_grace(void **state) {
    struct node *node = *state;
    node->policy.of[POLICY_RESCUE_MEMORY].number = 0;
    assert_string_equal(plead(node, 110 * MIB).refusal, "the site allows no more");
    assert_string_equal(rescuer_rule(&node->rescuer, &(struct rescue){HR_TIME, 60, 90}).refusal,
                        "the site allows no more");
}

static void pleads_only_for_a_job_that_the_grace_can_save(void **state) {
    struct node *node = *state;
    struct probe probe = {0};
    struct rescue plea;
    struct sampler sampler = {&probe, .effective.of[HR_MEMORY].least.value = 100 * MIB,
                              .forecast = {5, {500 * MIB, 510 * MIB, 520 * MIB}, .memory_risk.chance = 1}};
    assert_false(pleader_consider(&(struct pleader){&node->policy}, &sampler, &plea));
    sampler.forecast.peak_bytes = (struct hr_range){104 * MIB, 106 * MIB, 108 * MIB};
    assert_true(pleader_consider(&(struct pleader){&node->policy}, &sampler, &plea));
    assert_between(plea.to, 108 * MIB, 120 * MIB);
}

static void any_bytes_make_a_readable_introduction(void **state) {
    (void)state;
    struct introduction introduction;
    memset(&introduction, 0xff, sizeof introduction);
    introduction_clean(&introduction);
    assert_true(introduction.is_whole_job);
    assert_int_equal(strspn(introduction.allocation.name, "?"), sizeof introduction.allocation.name - 1);
    assert_null(introduction.allocation.system);
    assert_between(introduction.allocation.cpus + introduction.allocation.deadline_epoch_sec, 0, 0);
    assert_int_equal(introduction.allocation.memory_bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(never_passes_the_grace_however_often_asked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(lends_nothing_that_is_promised_to_others, set_up, tear_down),
        cmocka_unit_test_setup_teardown(is_off_without_a_grace, set_up, tear_down),
        cmocka_unit_test_setup_teardown(pleads_only_for_a_job_that_the_grace_can_save, set_up, tear_down),
        cmocka_unit_test(any_bytes_make_a_readable_introduction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
