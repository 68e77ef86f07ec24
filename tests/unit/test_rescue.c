/* The bounds on what root does for the hooks, on a tree of plain files. tests/guest/test_slurm.py has the
 * real thing. */
#include "scratch.h"

#include "hooks/rescue.h"
#include "monitor/retry.h"
#include "os/file.h"
#include "privileged/hook_requests.h"
#include "text/units.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct node {
    void *scratch;
    const char *folder;
    struct hook_context context;
    struct policy policy;
    struct hook_service service;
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
    *node = (struct node){
        .context = {.job_id = "1", .commands = {"echo job=$J $A"}, .extend_command = "echo $J +$A"}};
    use_local(&node->scratch);
    node->folder = ((struct scratch *)node->scratch)->root;
    node->service =
        (struct hook_service){&node->context, 2, .answer_fd = memfd_create("answer", 0), .site_user = 469};
    TEXT_SET(node->service.cgroup, "%s/job_1", node->folder);
    node->policy.of[POLICY_RESCUE_MEMORY].number = 20 * MIB;
    hook_serve(&node->service, &(struct hook_message){HOOK_SETTINGS, .graces[HR_MEMORY] = 20 * MIB});
    put(node, "job_1", "memory.max", 100 * MIB);
    put(node, "job_1/step_batch/user", "memory.max", 100 * MIB);
    put(node, "job_1/step_0/user", "memory.max", 50 * MIB);
    return 0;
}

static int tear_down(void **state) {
    AUTO_FREE struct node *node = *state;
    return remove_scratch(&node->scratch);
}

static struct hook_message ask_for(struct node *node, double bytes) {
    return hook_serve(&node->service, &(struct hook_message){HOOK_RAISE, HR_MEMORY, .to = bytes});
}

static void assert_reply(struct node *node, struct hook_message request, const char *refusal,
                         const char *printed) {
    char text[64];
    assert_int_equal(ftruncate(node->service.answer_fd, 0), 0);
    assert_string_equal(hook_serve(&node->service, &request).text, refusal);
    file_reread(node->service.answer_fd, text, sizeof text);
    assert_string_equal(text, printed);
}

static void never_passes_the_grace_however_often_asked(void **state) {
    struct node *node = *state;
    assert_between(ask_for(node, 110 * MIB).to, 110 * MIB, 110 * MIB);
    assert_between(ask_for(node, INFINITY).to, 120 * MIB, 120 * MIB);
    assert_string_equal(ask_for(node, NAN).text, "the site allows no more");
    assert_string_equal(ask_for(node, -1).text, "the site allows no more");
    assert_int_equal(limit_of(node, "job_1/step_batch/user"), 120 * MIB);
    assert_int_equal(limit_of(node, "job_1/step_0/user"), 50 * MIB);
    put(node, "job_1", "memory.max", 100 * MIB);
    hook_restore_limit(&node->service);
    assert_int_equal(limit_of(node, "job_1"), 120 * MIB);
}

static void lends_nothing_that_is_promised_to_others(void **state) {
    struct node *node = *state;
    put(node, "job_2", "memory.max", 1000000 * GIB);
    put(node, "job_2", "memory.stat", 0);
    assert_string_equal(ask_for(node, 110 * MIB).text, "the node has no memory to spare");
    assert_int_equal(limit_of(node, "job_1"), 100 * MIB);
}

static void is_off_without_a_grace(void **state) {
    struct node *node = *state;
    node->service.settings.graces[HR_MEMORY] = 0;
    assert_string_equal(ask_for(node, 110 * MIB).text, "the site allows no more");
    assert_string_equal(
        hook_serve(&node->service, &(struct hook_message){HOOK_RAISE, HR_TIME, 60, 90, "1"}).text,
        "the site allows no more");
}

static void asks_only_for_a_job_that_the_grace_can_save(void **state) {
    struct node *node = *state;
    struct probe probe = {0};
    struct hook_message request;
    struct sampler sampler = {&probe, .effective.of[HR_MEMORY].least.value = 100 * MIB,
                              .forecast = {5, {500 * MIB, 510 * MIB, 520 * MIB}, .memory_risk.chance = 1}};
    assert_false(rescue_consider(&(struct rescue){&node->policy}, &sampler, &request));
    sampler.forecast.peak_bytes = (struct hr_range){104 * MIB, 106 * MIB, 108 * MIB};
    assert_true(rescue_consider(&(struct rescue){&node->policy}, &sampler, &request));
    assert_between(request.to, 108 * MIB, 120 * MIB);
}

static void extends_once_and_within_the_grace_whatever_is_claimed(void **state) {
    struct node *node = *state;
    node->service.settings.graces[HR_TIME] = 150;
    assert_reply(node, (struct hook_message){HOOK_RAISE, HR_TIME, 1e6, 1e18, "1_7"}, "", "1_7 +2\n");
    assert_reply(node, (struct hook_message){HOOK_RAISE, HR_TIME, 60, 120, "1_7"}, "the site allows no more",
                 "");
}

static void runs_only_the_fixed_commands_and_only_for_this_job(void **state) {
    static const char *const jobs[] = {"2", "12", "1_", "1_2x", "1,2", "1 2", ""};
    static const char *const arguments[] = {"--all", "a b", "a;b", "x=y", "../x", "$(id)", "a\nb"};
    assert_reply(*state, (struct hook_message){HOOK_ASK, .job = "1", "n[1-2]"}, "", "job=1 n[1-2]\n");
    assert_reply(*state, (struct hook_message){HOOK_ASK, 1, .job = "1", "id"},
                 "that is no command of the scheduler's", "");
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        struct hook_message other = {HOOK_ASK}, odd = {HOOK_ASK, .job = "1"};
        TEXT_SET(other.job, "%s", jobs[i]);
        TEXT_SET(odd.text, "%s", arguments[i]);
        assert_reply(*state, other, "that is another job", "");
        assert_reply(*state, odd, "that is no command of the scheduler's", "");
    }
}

static void refuses_what_is_out_of_turn(void **state) {
    struct node *node = *state;
    const char *cannot = "that cannot be raised under this scheduler";
    assert_reply(node, (struct hook_message){HOOK_SETTINGS, .graces = {INFINITY}},
                 "settings come first, and once", "");
    assert_between(ask_for(node, 1e18).to, 120 * MIB, 120 * MIB);
    assert_reply(node, (struct hook_message){HOOK_END}, "that is no request", "");
    assert_reply(node, (struct hook_message){HOOK_RAISE, HR_CPU, 1, 2}, cannot, "");
    node->context.extend_command[0] = '\0';
    assert_string_equal(ask_for(node, 110 * MIB).text, cannot);
    node->service.settings.kind = 0;
    assert_string_equal(ask_for(node, 110 * MIB).text, "settings come first, and once");
}

static void shares_no_folder_that_others_can_change(void **state) {
    struct node *node = *state;
    assert_reply(node, (struct hook_message){HOOK_SHARE}, "the site history's folder cannot be made", "");
    TEXT_SET(node->service.settings.text, "%s/job_1", node->folder);
    assert_int_equal(chmod(node->service.settings.text, 0777), 0);
    assert_reply(node, (struct hook_message){HOOK_SHARE}, "the site history's folder is not root's alone",
                 "");
}

static void each_bad_message_is_refused(void **state) {
    (void)state;
    struct hook_message good = {HOOK_RAISE, HR_TIME, 1, 2}, bad[] = {{0},
                                                                     {HOOK_END + 1},
                                                                     {HOOK_RAISE, HR_RESOURCE_COUNT},
                                                                     {HOOK_ASK, HOOK_MAX_COMMANDS},
                                                                     {HOOK_RAISE, .from = -1},
                                                                     {HOOK_RAISE, .from = NAN},
                                                                     {HOOK_RAISE, .to = -1},
                                                                     {HOOK_RAISE, .to = INFINITY},
                                                                     {HOOK_SETTINGS, .graces = {0, NAN}},
                                                                     good,
                                                                     good};
    memset(bad[COUNT_OF(bad) - 2].job, '1', sizeof good.job);
    memset(bad[COUNT_OF(bad) - 1].text, 'x', sizeof good.text);
    assert_true(hook_message_is_valid(&good, sizeof good));
    assert_false(hook_message_is_valid(&good, sizeof good - 1) ||
                 hook_message_is_valid(&good, sizeof good + 1));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(hook_message_is_valid(&bad[i], sizeof good));
}

static bool is_doomed(double chance, double run_sec, double at_sec) {
    static struct sampler sampler = {.is_warned[HR_MEMORY] = true};
    sampler.sampled_sec = run_sec;
    hr_forecast_set(&sampler.forecast, HR_MEMORY, (struct hr_range){chance > 0.9 ? 110 : 90, 150, 200},
                    (struct hr_risk){chance, at_sec});
    return retry_is_doomed(&sampler, HR_MEMORY, 100);
}

static void a_try_is_never_given_up_for_what_it_prints(void **state) {
    (void)state;
    static struct sampler sampler = {.is_warned[HR_TIME] = true, .sampled_sec = 5};
    hr_forecast_set(&sampler.forecast, HR_TIME, (struct hr_range){9000, 9500, 9900},
                    (struct hr_risk){0.99, 3600});
    assert_true(retry_is_doomed(&sampler, HR_TIME, 3600));
    sampler.forecast.progress_total = 50000;
    assert_false(retry_is_doomed(&sampler, HR_TIME, 3600));
}

static void a_try_is_given_up_early_only_where_waiting_would_lose_more(void **state) {
    (void)state;
    assert_true(is_doomed(0.75, 3600, 36000));
    assert_true(is_doomed(0.99, 30000, 36000));
    assert_false(is_doomed(0.75, 30000, 36000));
    assert_false(is_doomed(0.75, 6, 60));
    assert_false(is_doomed(0.5, 3600, 36000));
}

static void a_resized_job_has_the_extensions_that_its_settings_allow(void **state) {
    struct node *node = *state;
    node->service.settings.graces[HR_TIME] = 600;
    node->service.settings.extensions = 2;
    for (int i = 0; i < 4; i++) {
        struct hook_message request = {HOOK_RAISE, HR_TIME, 60, 120};
        TEXT_SET(request.job, "%s", node->service.context->job_id);
        assert_int_equal(hook_serve(&node->service, &request).to, i < 3 ? 120 : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(never_passes_the_grace_however_often_asked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(lends_nothing_that_is_promised_to_others, set_up, tear_down),
        cmocka_unit_test_setup_teardown(is_off_without_a_grace, set_up, tear_down),
        cmocka_unit_test_setup_teardown(asks_only_for_a_job_that_the_grace_can_save, set_up, tear_down),
        cmocka_unit_test_setup_teardown(extends_once_and_within_the_grace_whatever_is_claimed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(runs_only_the_fixed_commands_and_only_for_this_job, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(refuses_what_is_out_of_turn, set_up, tear_down),
        cmocka_unit_test_setup_teardown(shares_no_folder_that_others_can_change, set_up, tear_down),
        cmocka_unit_test(a_try_is_never_given_up_for_what_it_prints),
        cmocka_unit_test(a_try_is_given_up_early_only_where_waiting_would_lose_more),
        cmocka_unit_test_setup_teardown(a_resized_job_has_the_extensions_that_its_settings_allow, set_up,
                                        tear_down),
        cmocka_unit_test(each_bad_message_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
