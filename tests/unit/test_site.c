/* How many runs a site's history keeps, its checkpoints for `top`, and what it shares among users. */
#include "history/history.h"
#include "history/site.h"
#include "os/clock.h"
#include "scratch.h"
#include <glob.h>
#include <string.h>

enum { WRAPPED = 14000 };

static int count_run(const struct packed *packed, void *count) {
    *(int *)count += packed->size > 0;
    return 0;
}

static void a_month_of_jobs_with_one_name_is_kept(void **state) {
    const struct scratch *scratch = *state;
    char id[16] = "first", pattern[160];
    struct record record = {{{id, "ann", "wrap", .start_sec = 1.7e9}, HR_COMPLETED, 60}};
    struct error error;
    glob_t found;
    int count = 0;
    CLEANUP(site_close) struct site site = {scratch->site};
    assert_true(site_open_writable(&site, &error) == 0 && site_publish(&site, &record) == 0);
    snprintf(pattern, sizeof pattern, "%s/users/*", scratch->site);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    AUTO_CLOSE int fd = folder_open(AT_FDCWD, found.gl_pathv[0]);
    CLEANUP(runfile_release) struct runfile file = {{fd, 0644}};
    for (int i = 2; i < WRAPPED; i++) {
        CLEANUP(packed_release) struct packed packed = {0};
        snprintf(id, sizeof id, "%d", i);
        assert_true(record_pack(&record, 1, &packed) == 0 && runfile_add(&file, &packed) == 0);
    }
    assert_int_equal(runfile_commit(&file, 1), 0);
    snprintf(id, sizeof id, "last");
    assert_int_equal(site_publish(&site, &record), 0);
    assert_true(site_each(scratch->site, count_run, &count) == 0 && count == WRAPPED);
    assert_false(site_is_full(scratch->site));

    /* A file's name says how many runs it has. */
    char name[sizeof file.name];
    snprintf(name, sizeof name, "%.*s-1048576.v1", (int)(strrchr(file.name.text, '-') - file.name.text),
             file.name.text);
    put_file(found.gl_pathv[0], name, "");
    assert_true(site_is_full(scratch->site));
    globfree(&found);
}

static void a_running_job_is_seen_until_it_ends_and_is_no_run(void **state) {
    const struct scratch *scratch = *state;
    struct record record = {{{"a", "ann", "sort", .start_sec = 1.7e9}, HR_RUNNING, 60},
                            .progress.updated_sec = clock_epoch_sec()};
    CLEANUP(site_close) struct site site = {scratch->site};
    int watched = 0, runs = 0;
    assert_int_equal(site_open_writable(&site, &(struct error){""}), 0);
    assert_true(site_watch(&site, &record) == 0 && site_watch(&site, &record) == 0);
    assert_true(site_each_watched(scratch->site, count_run, &watched) == 0 && watched == 1);
    record.run.status = HR_COMPLETED;
    assert_int_equal(site_watch(&site, &record), 0);
    assert_true(site_each_watched(scratch->site, count_run, &watched) == 0 && watched == 1);
    assert_true(site_each(scratch->site, count_run, &runs) == 0 && runs == 0);
}

static int check_anonymous(const struct packed *packed, void *count) {
    struct unpacked unpacked;
    const struct hr_run *run = &unpacked.record.run;
    assert_int_equal(record_unpack(packed, &unpacked), 0);
    assert_string_equal(run->job.user, HR_OTHER_USER);
    assert_string_equal(run->job.name, "align_S9");
    assert_in_range(run->peak_bytes, 100000001, 103200000);
    return count_run(packed, count);
}

static int count_shared(const char *folder, struct hr_job job) {
    int count = 0;
    assert_int_equal(site_candidates(folder, &job, 10, check_anonymous, &count), 0);
    return count;
}

static void one_search_gives_each_job_the_runs_of_its_own_kind(void **state) {
    const struct scratch *scratch = *state;
    CLEANUP(site_close) struct site site = {scratch->site};
    CLEANUP(site_search_release) struct site_search search = {&site, "ann"};
    const struct hr_job jobs[] = {
        {"a", "ann", "sort"}, {"b", "ann", "align"}, {"c", "ann", "plot"}, {"d", "ann", "new"}};
    const int stored[] = {70, 9, 3, 0}, found[] = {64, 9, 64, 64};
    struct error error;
    char id[16];
    assert_int_equal(site_open_writable(&site, &error), 0);
    for (size_t i = 0, number = 0; i < COUNT_OF(jobs); i++) {
        for (int run = 0; run < stored[i]; run++) {
            snprintf(id, sizeof id, "run%zu", ++number);
            struct record record = {
                {{id, "ann", jobs[i].name, .start_sec = 1e9 + 1000.0 * (double)number}, HR_COMPLETED, 100}};
            assert_int_equal(site_publish(&site, &record), 0);
        }
        assert_int_equal(site_search_add(&search, &jobs[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        int count = 0;
        assert_int_equal(site_search_visit(&search, &jobs[i], 8, count_run, &count), 0);
        assert_int_equal(count, found[i]);
    }
}

static void real_runs_are_found_behind_a_broken_or_a_cancelled_array(void **state) {
    const struct scratch *scratch = *state;
    CLEANUP(site_close) struct site site = {scratch->site};
    const struct hr_run tasks[] = {{{"a", "ann", "broken"}, HR_COMPLETED, 1},
                                   {{"b", "ann", "cancelled"}, HR_CANCELLED, 300}};
    char id[16];
    assert_int_equal(site_open_writable(&site, &(struct error){""}), 0);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        int count = 0;
        for (int run = 0; run < 70; run++) {
            struct record record = {run < 3 ? (struct hr_run){tasks[i].job, HR_COMPLETED, 3600} : tasks[i]};
            snprintf(id, sizeof id, "%s%d", tasks[i].job.id, run);
            record.run.job.id = id;
            record.run.job.start_sec = 1e9 + 1000.0 * run;
            assert_int_equal(site_publish(&site, &record), 0);
        }
        assert_int_equal(site_candidates(scratch->site, &tasks[i].job, 8, count_run, &count), 0);
        assert_int_equal(count, 64 + 3);
    }
}

static void sharing_needs_the_same_kind_and_request_and_stores_no_name(void **state) {
    const struct scratch *scratch = *state;
    CLEANUP(site_close) struct site site = {scratch->site};
    const struct hr_job job = {"new", "bob", "align_S9", .cpus = 4, .requested_bytes = 1 << 30};
    struct hr_job other_name = job, other_cpus = job, other_memory = job, no_request = job;
    char id[16], pattern[160], text[4096];
    glob_t found;
    other_name.name = "sort_S9", other_cpus.cpus = 2, other_memory.requested_bytes *= 2,
    no_request.requested_bytes = 0;
    assert_int_equal(site_open_writable(&site, &(struct error){""}), 0);
    for (int i = 0; i < 40; i++) {
        snprintf(id, sizeof id, "private%d", i);
        struct record record = {
            {{id, "ann", "align_S1", .start_sec = 1.7e9 + i, .cpus = 4, .requested_bytes = i ? 1 << 30 : 0},
             HR_COMPLETED,
             60,
             100000000}};
        assert_int_equal(site_publish(&site, &record), 0);
    }
    assert_int_equal(count_shared(scratch->site, job), 0);
    assert_int_equal(site_sharing_renew(&site, true), 0);
    assert_int_equal(count_shared(scratch->site, job), 32);
    assert_int_equal(count_shared(scratch->site, other_name) + count_shared(scratch->site, other_cpus) +
                         count_shared(scratch->site, other_memory) + count_shared(scratch->site, no_request),
                     0);
    snprintf(pattern, sizeof pattern, "%s/users/.anonymous/*", scratch->site);
    assert_true(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1);
    AUTO_CLOSE int fd = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
    size_t size = (size_t)read(fd, text, sizeof text);
    globfree(&found);
    assert_in_range(size, 1, sizeof text - 1);
    assert_false(memmem(text, size, "ann", 3) || memmem(text, size, "align", 5) ||
                 memmem(text, size, "private", 7));
    assert_int_equal(site_sharing_renew(&site, false), 0);
    assert_int_equal(count_shared(scratch->site, job), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_month_of_jobs_with_one_name_is_kept, use_local, remove_scratch),
        cmocka_unit_test_setup_teardown(a_running_job_is_seen_until_it_ends_and_is_no_run, use_local,
                                        remove_scratch),
        cmocka_unit_test_setup_teardown(one_search_gives_each_job_the_runs_of_its_own_kind, use_local,
                                        remove_scratch),
        cmocka_unit_test_setup_teardown(real_runs_are_found_behind_a_broken_or_a_cancelled_array, use_local,
                                        remove_scratch),
        cmocka_unit_test_setup_teardown(sharing_needs_the_same_kind_and_request_and_stores_no_name, use_local,
                                        remove_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
