#include "history/history.h"
#include "history/pack.h"
#include "history/trace.h"
#include "scratch.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define MAX_SEEN 1024

static struct record run_named(const char *id, const char *user, const char *name, enum hr_status status) {
    return (struct record){
        .run = {.job = {id, user, name, .start_sec = 1000}, .status = status, .runtime_sec = 5},
        .progress.supervisor = getpid()};
}

static void publish(struct record record) {
    struct error error;
    if (history_publish(&record, &error) < 0)
        fail_msg("%s", error.text);
}

static void publish_many(const char *user, const char *name, int count) {
    for (int i = 0; i < count; i++) {
        char id[64];
        snprintf(id, sizeof id, "%s-%s-%d", user, name, i);
        struct record record = run_named(id, user, name, HR_COMPLETED);
        record.run.job.start_sec += i;
        publish(record);
    }
}

struct seen {
    size_t count;
    char ids[MAX_SEEN][32];
    enum hr_status statuses[MAX_SEEN];
    bool has_secrets;
};

static int note(const struct record *record, void *context) {
    struct seen *seen = context;
    assert_true(seen->count < MAX_SEEN);
    snprintf(seen->ids[seen->count], sizeof *seen->ids, "%s", record->run.job.id);
    seen->statuses[seen->count++] = record->run.status;
    seen->has_secrets |= record->run.job.command || record->run.job.arguments || record->run.job.folder;
    for (size_t i = 0; i < record->event_count; i++)
        seen->has_secrets |= record->events[i].reason != NULL;
    return 0;
}

/* As the predictor would have it: the last visit counts. -1 if there was none. */
static int status_of(const struct seen *seen, const char *id) {
    for (size_t i = seen->count; i-- > 0;)
        if (strcmp(seen->ids[i], id) == 0)
            return (int)seen->statuses[i];
    return -1;
}

static void visit(const struct hr_job *job, const char *site, int64_t *cursor, struct seen *seen) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    *seen = (struct seen){0};
    assert_int_equal(history_open(&history, &error), 0);
    history_use_site(history, site);
    if (history_candidates(history, job, cursor, note, seen, &error) < 0)
        fail_msg("%s", error.text);
}

static void list_all(const char *site, struct seen *seen) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    *seen = (struct seen){0};
    if (history_open_whole(&history, site, &error) < 0 ||
        history_each(history, &(struct history_filter){.with_events = true}, note, seen, &error) < 0)
        fail_msg("%s", error.text);
}

static void catch_up(void) {
    CLEANUP(history_release) struct history *history = NULL;
    assert_int_equal(history_open_whole(&history, NULL, &(struct error){""}), 0);
}

static const struct hr_job job = {.id = "me", .user = "ann", .name = "sort", .label = "nightly"};

static void candidates_are_the_recent_runs_of_the_kind(void **state) {
    (void)state;
    struct seen seen;
    struct record labelled = run_named("labelled", "bob", "xz", HR_OOM);
    labelled.run.job.label = "nightly";
    publish(labelled);
    struct record elsewhere = run_named("elsewhere", "bob", "xz", HR_COMPLETED);
    elsewhere.run.job.node = "xeon";
    publish(elsewhere);
    publish_many("ann", "sort", 500);
    publish_many("ann", "gzip", 500);
    publish_many("bob", "make", 100);
    catch_up();
    visit(&job, NULL, &(int64_t){0}, &seen);
    assert_between(seen.count, 200, 298);
    assert_int_equal(status_of(&seen, "ann-sort-499"), HR_COMPLETED);
    assert_int_equal(status_of(&seen, "ann-gzip-499"), HR_COMPLETED);
    assert_int_equal(status_of(&seen, "labelled"), HR_OOM);
    assert_int_equal(status_of(&seen, "elsewhere"), HR_COMPLETED);
    assert_int_equal(status_of(&seen, "ann-sort-0"), -1);
    assert_int_equal(status_of(&seen, "bob-make-0"), -1);
}

static void a_later_visit_follows_a_sibling_to_its_end(void **state) {
    (void)state;
    struct seen seen;
    int64_t cursor = 0;
    publish_many("ann", "sort", 50);
    publish(run_named("me", "ann", "sort", HR_RUNNING));
    visit(&job, NULL, &cursor, &seen);
    assert_int_equal(seen.count, 50);
    publish(run_named("sibling", "ann", "sort", HR_RUNNING));
    visit(&job, NULL, &cursor, &seen);
    assert_int_equal(seen.count, 1);
    assert_int_equal(status_of(&seen, "sibling"), HR_RUNNING);
    publish(run_named("sibling", "ann", "sort", HR_FAILED));
    visit(&job, NULL, &cursor, &seen);
    assert_int_equal(seen.count, 1);
    assert_int_equal(status_of(&seen, "sibling"), HR_FAILED);
}

static void checkpoint_and_die(struct record record) {
    pid_t child = fork();
    if (child == 0) {
        record.progress.supervisor = getpid();
        _exit(history_publish(&record, &(struct error){""}) < 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_run_is_lost_with_its_supervisor_unless_it_ended(void **state) {
    (void)state;
    struct seen seen;
    publish(run_named("alive", "ann", "sort", HR_RUNNING));
    publish(run_named("ended", "ann", "sort", HR_COMPLETED));
    checkpoint_and_die(run_named("ended", "ann", "sort", HR_RUNNING));
    checkpoint_and_die(run_named("orphan", "ann", "sort", HR_RUNNING));
    for (int pass = 0; pass < 2; pass++) {
        list_all(NULL, &seen);
        assert_int_equal(seen.count, 3);
        assert_int_equal(status_of(&seen, "alive"), HR_RUNNING);
        assert_int_equal(status_of(&seen, "ended"), HR_COMPLETED);
        assert_int_equal(status_of(&seen, "orphan"), HR_LOST);
    }
    publish(run_named("orphan", "ann", "sort", HR_TIMEOUT));
    list_all(NULL, &seen);
    assert_int_equal(status_of(&seen, "orphan"), HR_TIMEOUT);
}

static void publish_to_site(const char *folder, const char *user, int count, const char *name) {
    CLEANUP(site_close) struct site site = {folder};
    assert_int_equal(site_open_writable(&site, &(struct error){""}), 0);
    for (int i = 0; i < count; i++) {
        char id[32];
        snprintf(id, sizeof id, "%s-%d", name, i);
        struct record record = run_named(id, user, name, HR_COMPLETED);
        record.run.job.start_sec += i;
        record.run.job.command = record.run.job.arguments = record.run.job.folder = "secret";
        record.events = &(struct event){.kind = "raise", .reason = "secret"};
        record.event_count = 1;
        assert_int_equal(site_publish(&site, &record), 0);
    }
}

static void the_site_warms_a_new_user_and_keeps_secrets(void **state) {
    const struct scratch *scratch = *state;
    struct seen seen;
    publish_to_site(scratch->site, "ann", 100, "sort");
    publish_to_site(scratch->site, "ann", 3, "nightly");
    publish_to_site(scratch->site, "ann", 5, "other");
    visit(&job, scratch->site, &(int64_t){0}, &seen);
    assert_int_equal(seen.count, 64 + 3);
    assert_int_equal(status_of(&seen, "sort-99"), HR_COMPLETED);
    list_all(scratch->site, &seen);
    assert_int_equal(seen.count, 108);
    assert_false(seen.has_secrets);
    publish_many("ann", "sort", 10);
    visit(&job, scratch->site, &(int64_t){0}, &seen);
    assert_int_equal(seen.count, 10);
}

static void the_site_finds_runs_with_another_tag(void **state) {
    const struct scratch *scratch = *state;
    struct seen seen;
    publish_to_site(scratch->site, "ann", 10, "align_S1");
    publish_to_site(scratch->site, "ann", 2, "align_S1_merge");
    visit(&(struct hr_job){"new", "ann", "align_S27"}, scratch->site, &(int64_t){0}, &seen);
    assert_int_equal(seen.count, 10);
    /* With too few runs of its own kind, a job gets its user's other runs too. */
    visit(&(struct hr_job){"new", "ann", "align_S27_merge"}, scratch->site, &(int64_t){0}, &seen);
    assert_int_equal(seen.count, 2 + 10);
    visit(&(struct hr_job){"new", "bob", "align_S1"}, scratch->site, &(int64_t){0}, &seen);
    assert_int_equal(seen.count, 0);
}

static void a_site_that_others_can_write_is_refused(void **state) {
    const struct scratch *scratch = *state;
    CLEANUP(site_close) struct site site = {scratch->site};
    assert_true(mkdir(scratch->site, 0700) == 0 && chmod(scratch->site, 0777) == 0);
    assert_int_equal(site_open_writable(&site, &(struct error){""}), -EPERM);
}

static void a_long_curve_keeps_its_peak_its_end_and_its_cpu_time(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    AUTO_FREE struct hr_sample *curve = calloc(COUNT, sizeof *curve);
    struct hr_sample thinned[PACK_MAX_SAMPLES];
    for (size_t i = 0; i < COUNT; i++)
        curve[i] = (struct hr_sample){(double)i + 1, i == 7777 ? 999 : 10, (double)(i % 2) * 4};
    assert_int_equal(hr_curve_thin(curve, COUNT, thinned, PACK_MAX_SAMPLES), PACK_MAX_SAMPLES);
    double cpu_sec = 0, peak = 0;
    for (size_t i = 0; i < PACK_MAX_SAMPLES; i++) {
        cpu_sec += thinned[i].cpu_cores * (thinned[i].t_sec - (i ? thinned[i - 1].t_sec : 0));
        peak = fmax(peak, (double)thinned[i].need_bytes);
    }
    assert_between(cpu_sec, 2 * COUNT - 0.01, 2 * COUNT + 0.01);
    assert_between(peak, 999, 999);
    assert_between(thinned[0].t_sec, 1, 1);
    assert_between(thinned[PACK_MAX_SAMPLES - 1].t_sec, COUNT, COUNT);
}

static void thinning_keeps_the_moment_of_a_step(void **state) {
    (void)state;
    struct hr_sample curve[128], thinned[32];
    for (size_t i = 0; i < COUNT_OF(curve); i++)
        curve[i] = (struct hr_sample){(double)i + 1, i < 100 ? 10 : 900, NAN};
    size_t count = hr_curve_thin(curve, COUNT_OF(curve), thinned, COUNT_OF(thinned)), high = 0;
    while (high < count - 1 && thinned[high].need_bytes == 10)
        high++;
    assert_between(thinned[high - 1].t_sec, 100, 100);
}

static void every_flipped_bit_and_every_cut_is_noticed(void **state) {
    (void)state;
    CLEANUP(packed_release) struct packed packed = {0};
    struct record record = run_named("a", "ann", "sort", HR_COMPLETED);
    struct seen seen = {0};
    assert_int_equal(record_pack(&record, 1, &packed), 0);
    for (size_t bit = 0; bit < packed.size * 8; bit++) {
        packed.bytes[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(packed_visit(&packed, true, note, &seen), -EBADMSG);
        packed.bytes[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(packed_visit(&(struct packed){packed.bytes, bit / 8}, true, note, &seen), -EBADMSG);
    }
    assert_int_equal(packed_visit(&packed, true, note, &seen), 0);
    assert_int_equal(seen.count, 1);
}

static void text_that_is_not_utf8_still_gives_a_line(void **state) {
    (void)state;
    AUTO_FREE char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    struct record record = run_named("a", "ann", "caf\xe9", HR_COMPLETED);
    record.mode = "process";
    record.run.cpu_sec = INFINITY;
    assert_int_equal(trace_write(stream, &record), 0);
    fclose(stream);
    assert_non_null(strstr(line, "\"name\":\"caf?\""));
    assert_non_null(strstr(line, "\"events\":[]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_BOTH_STORAGES(candidates_are_the_recent_runs_of_the_kind),
        IN_BOTH_STORAGES(a_later_visit_follows_a_sibling_to_its_end),
        IN_BOTH_STORAGES(a_run_is_lost_with_its_supervisor_unless_it_ended),
        cmocka_unit_test_setup_teardown(the_site_warms_a_new_user_and_keeps_secrets, use_local,
                                        remove_scratch),
        cmocka_unit_test_setup_teardown(the_site_finds_runs_with_another_tag, use_local, remove_scratch),
        cmocka_unit_test_setup_teardown(a_site_that_others_can_write_is_refused, use_local, remove_scratch),
        cmocka_unit_test(a_long_curve_keeps_its_peak_its_end_and_its_cpu_time),
        cmocka_unit_test(thinning_keeps_the_moment_of_a_step),
        cmocka_unit_test(every_flipped_bit_and_every_cut_is_noticed),
        cmocka_unit_test(text_that_is_not_utf8_still_gives_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
