#include "job/describe.h"
#include "job/monitor.h"
#include "job/probe/inputs.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "scratch.h"
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static void make_file(const char *path, off_t size) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(ftruncate(fd, size), 0);
}

static int enter_folder(void **state) {
    use_local(state);
    assert_int_equal(chdir(((struct scratch *)*state)->root), 0);
    folder_create("tree/deep", 0700);
    make_file("a.txt", 1);
    make_file("b.txt", 20);
    make_file("old.out", 300);
    make_file("tree/c.dat", 4000);
    make_file("tree/deep/d.dat", 50000);
    return symlink("..", "tree/deep/loop");
}

static uint64_t input_bytes(const char *line, struct description_hints hints, int expected) {
    struct description description;
    struct error error;
    assert_int_equal(
        description_create(&description, (char *[]){"sh", "-c", (char *)line, NULL}, &hints, &error),
        expected);
    description_destroy(&description);
    return description.job.input_bytes;
}

static void files_in_a_line_add_up(void **state) {
    (void)state;
    struct description_hints hints = {.ignore_stdin = true};
    setenv("DATA", "tree", 1);
    assert_int_equal(input_bytes("tool a.txt --with=b.txt ./a.txt missing tree -o old.out", hints, 0), 21);
    assert_int_equal(input_bytes("cat *.txt | tool > old.out", hints, 0), 21);
    assert_int_equal(input_bytes("tool '*.txt'", hints, 0), 0);
    assert_int_equal(input_bytes("tool < \"$DATA/c.dat\" ${DATA}/deep/*.dat", hints, 0), 54000);
    assert_int_equal(input_bytes("cd $DATA && tool c.dat a.txt", hints, 0), 4000);
}

static void a_redirected_stdin_counts(void **state) {
    (void)state;
    assert_non_null(freopen("b.txt", "r", stdin));
    assert_int_equal(input_bytes("tool a.txt", (struct description_hints){0}, 0), 21);
}

static void given_inputs_replace_the_found_ones(void **state) {
    (void)state;
    const char *inputs[] = {"tree", "missing"};
    assert_int_equal(input_bytes("tool a.txt", (struct description_hints){NULL, inputs, 1}, 0), 54000);
    assert_int_equal(input_bytes("tool a.txt", (struct description_hints){NULL, inputs, 2}, -ENOENT), 54000);
}

static struct description describe_script(const char *name, const char *text, char *const *arguments) {
    struct description description;
    assert_int_equal(description_of_script(&description, (struct description_hints){name, .script = text},
                                           arguments, &(struct error){""}),
                     0);
    assert_non_null(hr_job_text(&description.job, HR_ATTR_SCRIPT_HASH));
    return description;
}

static void a_script_leaves_only_its_programs(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"DB=hunter\nexport X=hunter\n./fit --mode hunter -phunter a.txt", "fit"},
        {"setenv DB hunter\nset keys = ( hunter hunter )\nforeach k (hunter b)\nfit $k\nend", "fit"},
        {"KEYS=(hunter\n hunter)\ndeclare -A m=([a]=hunter)\nfit", "fit"},
        {"cat >key <<-'END'\nhunter\n\tEND\nbwa mem r | samtools sort # hunter", "bwa mem | samtools sort"},
        {"fit\nK=$(cat <<END\nit's ) a\nhunter'\nhunter\nEND\n)", "fit"},
        {"fit <<< hunter\nexit\nhunter", "fit"},
        {"case $1 in\nhunter) fit ;;\nesac", "fit"},
        {"python -c 'hunter()'; echo hunter", "python"},
        {"ssh host 'hunter'; sh -c \"fit -x hunter\"", "ssh; fit"},
        {"fit hunter", "fit <*>"},
        {"# hunter", "sh"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "#!/bin/sh\n%s\n", cases[i][0]);
        CLEANUP(description_destroy)
        struct description made = describe_script("wrap", text, (char *[]){NULL});
        struct hr_attribute attribute;
        if (fnmatch(cases[i][1], made.job.command, 0) != 0)
            fail_msg("%s became %s", cases[i][0], made.job.command);
        for (size_t cursor = 0; hr_job_next(&made.job, &cursor, &attribute);)
            assert_false(strstr(attribute.key, "hunter") ||
                         (attribute.text && strstr(attribute.text, "hunter")));
    }
}

static void a_script_gives_its_inputs_its_numbers_and_a_hash(void **state) {
    (void)state;
    static const char text[] = "#!/bin/bash\nPIN=1234 SERIAL=918273\nfit --n 4000 b.txt\n";
    struct hr_attribute found;
    CLEANUP(description_destroy) struct description bare = describe_script("job", text, (char *[]){NULL});
    CLEANUP(description_destroy)
    struct description told = describe_script("job", text, (char *[]){"5", NULL});
    CLEANUP(description_destroy)
    struct description other = describe_script("job", "#!/usr/bin/perl\n", (char *[]){NULL});
    assert_int_equal(bare.job.input_bytes, 20);
    assert_true(hr_job_get(&bare.job, "script --n", &found) && found.number == 4000);
    assert_true(hr_job_get(&bare.job, "script SERIAL", &found) && found.number == 918000);
    assert_false(hr_job_get(&bare.job, "script PIN", &found));
    assert_string_equal(told.job.command, "job 5");
    assert_string_equal(hr_job_text(&bare.job, HR_ATTR_SCRIPT_HASH),
                        hr_job_text(&told.job, HR_ATTR_SCRIPT_HASH));
    assert_string_not_equal(hr_job_text(&bare.job, HR_ATTR_SCRIPT_HASH),
                            hr_job_text(&other.job, HR_ATTR_SCRIPT_HASH));
}

static void a_script_s_heap_setting_is_known(void **state) {
    (void)state;
    CLEANUP(description_destroy)
    struct description made =
        describe_script("job", "#!/bin/sh\nfit\njava -Xmx3g -jar a.jar\n", (char *[]){NULL});
    struct hr_memory_error error = {.setting = "-Xmx", .setting_unit = "m"};
    assert_true(memory_error_given_bytes(&error, &made.job) == 3.0 * (1 << 30));
}

static void node_types_are_short_and_plain(void **state) {
    (void)state;
    char type[32];
    node_type_from_model("Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz", type, sizeof type);
    assert_string_equal(type, "intel-xeon-gold-6248");
    node_type_from_model("AMD EPYC 7763 64-Core Processor                ", type, sizeof type);
    assert_string_equal(type, "amd-epyc-7763");
    node_type_from_model("AMD EPYC 7763", type, 10);
    assert_string_equal(type, "amd-epyc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_in_a_line_add_up),
        cmocka_unit_test(a_redirected_stdin_counts),
        cmocka_unit_test(given_inputs_replace_the_found_ones),
        cmocka_unit_test(a_script_leaves_only_its_programs),
        cmocka_unit_test(a_script_gives_its_inputs_its_numbers_and_a_hash),
        cmocka_unit_test(a_script_s_heap_setting_is_known),
        cmocka_unit_test(node_types_are_short_and_plain),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_scratch);
}
