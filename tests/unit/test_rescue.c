/* The bounds on what root does for the hooks. tests/scheduler/guest_slurm.py has them at work on real
 * cgroups. */
#include "scratch.h"

#include "job/shortfall.h"
#include "os/file.h"
#include "privileged/hook_requests.h"
#include "slurm/hooks/monitors.h"
#include "text/units.h"
#include <math.h>
#include <pthread.h>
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
    struct ledger_job job;
    pthread_t answerer;
    bool has_room, is_over;
};

/* Stands in for the node's process. */
static void *answer_rescues(void *state) {
    volatile struct node *node = state;
    for (; !node->is_over; usleep(1000)) {
        uint64_t bytes = node->job.rescue_bytes;
        if (bytes > 0 && node->has_room)
            node->job.memory.owner_bytes = node->job.rescued_bytes = bytes;
        if (bytes > 0)
            node->job.rescue_bytes = 0;
    }
    return NULL;
}

static int set_up(void **state) {
    struct node *node = *state = calloc(1, sizeof *node);
    *node = (struct node){
        .context = {.job_id = "1", .commands = {"echo job=$J $A"}, .extend_command = "echo $J +$A"},
        .job = {.slurm_bytes = 50 * MIB, .request_bytes = 100 * MIB, .memory.owner_bytes = 100 * MIB},
        .has_room = true};
    use_local(&node->scratch);
    node->folder = ((struct scratch *)node->scratch)->root;
    node->service = (struct hook_service){&node->context, &node->job, .answer_fd = memfd_create("answer", 0),
                                          .site_user = 469};
    node->policy.of[POLICY_RESCUE_MEMORY].number = 20 * MIB;
    hook_serve(&node->service, &(struct hook_message){HOOK_SETTINGS, .graces[HR_MEMORY] = 20 * MIB});
    return pthread_create(&node->answerer, NULL, answer_rescues, node);
}

static int tear_down(void **state) {
    AUTO_FREE struct node *node = *state;
    node->is_over = true;
    pthread_join(node->answerer, NULL);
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
    assert_int_equal(node->job.rescued_bytes, 120 * MIB);
}

static void passes_on_the_node_s_refusal(void **state) {
    struct node *node = *state;
    node->has_room = false;
    assert_string_equal(ask_for(node, 110 * MIB).text, "the node has no memory to spare");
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
    TEXT_SET(node->service.settings.text, "%s", node->folder);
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
    return shortfall_is_due(&sampler, REMEDY_REQUEUE, HR_MEMORY, 100, INFINITY);
}

static void a_try_is_never_given_up_for_what_it_prints(void **state) {
    (void)state;
    static struct sampler sampler = {.is_warned[HR_TIME] = true, .sampled_sec = 5};
    hr_forecast_set(&sampler.forecast, HR_TIME, (struct hr_range){9000, 9500, 9900},
                    (struct hr_risk){0.99, 3600});
    assert_true(shortfall_is_due(&sampler, REMEDY_REQUEUE, HR_TIME, 3600, INFINITY));
    sampler.forecast.progress_total = 50000;
    assert_false(shortfall_is_due(&sampler, REMEDY_REQUEUE, HR_TIME, 3600, INFINITY));
}

static void a_try_is_given_up_early_only_where_waiting_would_lose_more(void **state) {
    (void)state;
    assert_true(is_doomed(0.75, 3600, 36000));
    assert_true(is_doomed(0.99, 30000, 36000));
    assert_false(is_doomed(0.75, 30000, 36000));
    assert_false(is_doomed(0.75, 6, 60));
    assert_false(is_doomed(0.5, 3600, 36000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(never_passes_the_grace_however_often_asked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(passes_on_the_node_s_refusal, set_up, tear_down),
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
        cmocka_unit_test(each_bad_message_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
