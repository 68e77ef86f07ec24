/* The parsers of /proc and cgroup files, on files that this kernel would not give. */
#include "scratch.h"

#include "job/probe/probe.h"
#include "job/sampler.h"
#include "text/units.h"
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static struct cgroup_place place_in(const struct scratch *scratch) {
    struct cgroup_place place = {.version = 2};
    snprintf(place.in[0].path, CGROUP_PATH_MAX, "%s", scratch->root);
    return place;
}

static void a_process_name_may_hold_anything(void **state) {
    (void)state;
    struct process_stat stat;
    assert_int_equal(
        process_stat_parse("7 (a) Z 1 (\n) S 3 4 5 0 -1 64 0 0 0 0 100 50 25 25 20 0 2 0 999 0", &stat), 0);
    assert_string_equal(stat.name, "a) Z 1 (\n");
    assert_true(stat.state == 'S' && stat.parent == 3 && stat.session == 5 && stat.forked_only &&
                stat.start_ticks == 999);
    assert_between(stat.cpu_sec, 2, 2);
    assert_true(process_stat_parse("7 (a) S 3 4", &stat) < 0 && process_stat_parse(")(", &stat) < 0);
}

static void membership_is_found_by_whole_controller_name(void **state) {
    (void)state;
    const char *text = "4:cpuset:/a\n3:cpuacct,cpu:/b:c\n1:name=systemd:/d\n0::/e f\n";
    char path[CGROUP_PATH_MAX];
    assert_true(hierarchy_parse_membership(text, "cpu", path));
    assert_string_equal(path, "/b:c");
    assert_true(hierarchy_parse_membership(text, "", path));
    assert_string_equal(path, "/e f");
    assert_false(hierarchy_parse_membership(text, "memory", path));
}

static void an_old_kernel_without_peak_or_kernel_counters_still_measures(void **state) {
    struct cgroup_place place = place_in(*state);
    CLEANUP(probe_destroy) struct probe probe;
    put_file(place.in[0].path, "memory.stat",
             "anon_thp 9\nanon 1000000\nfile 700\nshmem 200\nkernel_stack 30\nslab_unreclaimable 4\n");
    probe_init(&probe, getpid(), false);
    assert_int_equal(probe_use_cgroup(&probe, &place, NULL, SCOPE_CGROUP), 0);
    probe.first = (struct counters){0};
    const struct reading *reading = probe_sample(&probe, true);
    assert_int_equal(reading->need_bytes, 1000234);
    assert_int_equal(reading->cache_bytes, 500);
    assert_int_equal(reading->kernel_peak_bytes, 0);
    probe.tree.reaped_high_bytes = 80 * MIB;
    assert_int_equal(probe_sample(&probe, true)->peak_bytes, 80 * MIB);
    assert_true(reading->peak_is_estimate);
}

static void cache_that_came_and_went_is_no_spike(void **state) {
    struct cgroup_place place = place_in(*state);
    CLEANUP(probe_destroy) struct probe probe;
    put_file(place.in[0].path, "memory.stat", "anon 10485760\n");
    probe_init(&probe, getpid(), false);
    assert_int_equal(probe_use_cgroup(&probe, &place, NULL, SCOPE_CGROUP), 0);
    put_file(place.in[0].path, "memory.peak", "115343360\n");
    probe.tree.reaped_io.disk_bytes = 100 * MIB;
    assert_int_equal(probe_sample(&probe, true)->peak_bytes, 10 * MIB);
    put_file(place.in[0].path, "memory.peak", "209715200\n");
    assert_int_equal(probe_sample(&probe, true)->peak_bytes, 200 * MIB);
}

/* The job ends between being listed and being read. It is a copy of this process, and no larger. */
static void a_job_that_is_first_sampled_as_it_ends_still_has_a_peak(void **state) {
    (void)state;
    void *pages = mmap(NULL, 32 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CLEANUP(probe_destroy) struct probe probe;
    probe_init(&probe, getpid(), false);
    pid_t job = fork();
    if (job == 0)
        _exit(0);
    assert_int_equal(waitid(P_PID, (id_t)job, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    CLEANUP(pid_list_free) struct pid_list listed = {0};
    pid_list_add(&listed, job);
    tree_measure(&probe.tree, &listed, true, &(struct tree_totals){0});
    tree_reap(&probe.tree, job);
    assert_true(probe_sample(&probe, true)->peak_bytes >= 30 * MIB);
    munmap(pages, 32 * MIB);
}

static uint64_t need_of(const struct scratch *scratch, int version, const char *stat, const char *swap) {
    put_file(scratch->root, "memory.stat", stat);
    put_file(scratch->root, "memory.swap.current", swap);
    struct counters counters;
    int folder_fd = open(scratch->root, O_PATH | O_CLOEXEC);
    assert_int_equal(counters_read(version, folder_fd, -1, &counters), 0);
    close(folder_fd);
    return counters.need_bytes;
}

static void pages_on_their_way_to_swap_count_once(void **state) {
    const char *v2 = "anon 40\nswapcached 15\ninactive_anon 30\nactive_anon 20\n";
    assert_int_equal(need_of(*state, 2, v2, "45\n"), 80);
    assert_int_equal(need_of(*state, 2, v2, "0\n"), 40);
    assert_int_equal(need_of(*state, 1, "total_rss 40\ntotal_swap 30\ntotal_inactive_anon 50\n", ""), 80);
    assert_int_equal(need_of(*state, 1, "total_rss 50\ntotal_swap 30\ntotal_unevictable 50\n", ""), 80);
}

static void hugetlb_pages_are_need_where_they_are_charged(void **state) {
    assert_int_equal(need_of(*state, 2, "anon 40\nhugetlb 4194304\n", "0\n"), 4194344);
}

static void the_tightest_ancestor_binds(void **state) {
    struct cgroup_place place = place_in(*state);
    uint64_t bounds[BOUND_COUNT];
    place.in[0].mount_length = strlen(place.in[0].path);
    put_file(place.in[0].path, "memory.max", "1000\n");
    put_file(place.in[0].path, "cpu.max", "50000 25000\n");
    snprintf(place.in[0].path + place.in[0].mount_length, 8, "/leaf");
    put_file(place.in[0].path, "memory.max", "2000\n");
    put_file(place.in[0].path, "cpu.max", "max 100000\n");
    place.in[CONTROLLER_CPU] = place.in[0];
    hierarchy_read_bounds(&place, bounds);
    assert_true(bounds[CONTROL_MEMORY] == 1000 && bounds[CONTROL_CPU] == 200000 &&
                bounds[CONTROL_PIDS] == UNLIMITED);
}

static void sampling_is_dense_on_change_and_sparse_when_steady(void **state) {
    (void)state;
    struct interval interval = {0};
    struct interval_inputs now = {
        .need_bytes = GIB, .grant_bytes = 2 * GIB, .ceiling_bytes = 8 * GIB, .kernel_wakes = true};
    double wait_sec = interval_next_sec(&interval, &now);
    assert_between(wait_sec, 0.01, 0.02);
    while ((now.elapsed_sec += wait_sec) < 300)
        wait_sec = interval_next_sec(&interval, &now);
    assert_between(wait_sec, 10, 10);
    now.need_bytes = 7.5 * GIB;
    assert_between(interval_next_sec(&interval, &now), 0.01, 0.5);
    now.processes = 500;
    now.cost_sec = 0.03;
    assert_between(interval_next_sec(&interval, &now), 3, 30);
}

static void a_time_limit_is_shown_as_it_was_asked_for(void **state) {
    (void)state;
    struct effective_limits effective = {.of[HR_TIME].batch = 111, .stated_time_sec = 120};
    effective_limits_update(&effective, HR_TIME);
    assert_string_equal(message_for_limit(&effective, HR_TIME, 111).text, "the 2.0 min of the batch job");
    effective.stated_time_sec = 60; /* from before an extension */
    assert_string_equal(message_for_limit(&effective, HR_TIME, 111).text,
                        "the 111 s that the batch job leaves it");
    effective.of[HR_TIME].own = (struct ceiling){30, "--max-time"};
    effective_limits_update(&effective, HR_TIME);
    assert_string_equal(message_for_limit(&effective, HR_TIME, 30).text, "the 30 s of --max-time");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_name_may_hold_anything),
        cmocka_unit_test(membership_is_found_by_whole_controller_name),
        cmocka_unit_test_setup_teardown(an_old_kernel_without_peak_or_kernel_counters_still_measures,
                                        use_local, remove_scratch),
        cmocka_unit_test_setup_teardown(cache_that_came_and_went_is_no_spike, use_local, remove_scratch),
        cmocka_unit_test(a_job_that_is_first_sampled_as_it_ends_still_has_a_peak),
        cmocka_unit_test_setup_teardown(pages_on_their_way_to_swap_count_once, use_local, remove_scratch),
        cmocka_unit_test_setup_teardown(hugetlb_pages_are_need_where_they_are_charged, use_local,
                                        remove_scratch),
        cmocka_unit_test_setup_teardown(the_tightest_ancestor_binds, use_local, remove_scratch),
        cmocka_unit_test(a_time_limit_is_shown_as_it_was_asked_for),
        cmocka_unit_test(sampling_is_dense_on_change_and_sparse_when_steady),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
