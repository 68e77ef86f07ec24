#include "monitor/describe.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "probe/node_type.h"
#include "scratch.h"
#include <errno.h>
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
        cmocka_unit_test(node_types_are_short_and_plain),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_scratch);
}
