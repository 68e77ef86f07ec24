/* How many runs a site's history keeps, and the checkpoints that it keeps for `top`. */
#include "history/history.h"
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
    assert_int_equal(history_publish_site(scratch->site, &record, &error), 0);
    snprintf(pattern, sizeof pattern, "%s/??", scratch->site);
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
    assert_int_equal(history_publish_site(scratch->site, &record, &error), 0);
    assert_true(site_each(scratch->site, count_run, &count) == 0 && count == WRAPPED);
    assert_false(site_is_full(scratch->site));

    /* A file's name says how many runs it has. */
    char name[sizeof file.name];
    snprintf(name, sizeof name, "%.*s-131072.v1", (int)(strrchr(file.name.text, '-') - file.name.text),
             file.name.text);
    put_file(found.gl_pathv[0], name, "");
    assert_true(site_is_full(scratch->site));
    globfree(&found);
}

static void a_running_job_is_seen_until_it_ends_and_is_no_run(void **state) {
    const struct scratch *scratch = *state;
    struct record record = {{{"a", "ann", "sort", .start_sec = 1.7e9}, HR_RUNNING, 60},
                            .progress.updated_sec = clock_epoch_sec()};
    int watched = 0, runs = 0;
    assert_true(site_watch(scratch->site, &record) == 0 && site_watch(scratch->site, &record) == 0);
    assert_true(site_each_watched(scratch->site, count_run, &watched) == 0 && watched == 1);
    record.run.status = HR_COMPLETED;
    assert_int_equal(site_watch(scratch->site, &record), 0);
    assert_true(site_each_watched(scratch->site, count_run, &watched) == 0 && watched == 1);
    assert_true(site_each(scratch->site, count_run, &runs) == 0 && runs == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_month_of_jobs_with_one_name_is_kept, use_local, remove_scratch),
        cmocka_unit_test_setup_teardown(a_running_job_is_seen_until_it_ends_and_is_no_run, use_local,
                                        remove_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
