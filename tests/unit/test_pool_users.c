#include "job/pool/pool.h"
#include "scratch.h"
#include "text/units.h"
#include "unit.h"

static void set_use(unsigned uid, const char *stat) {
    char path[64];
    snprintf(path, sizeof path, "user-%u", uid);
    put_file(path, "memory.stat", stat);
}

static double others_mib(void) {
    struct hr_member member;
    bool any = other_users_measure(&(struct other_users){0}, ".", (struct hr_amount){900 * MIB, 8}, &member);
    assert_true(member.is_fixed);
    return any ? member.need_bytes / MIB : -1;
}

static void others_count_by_their_cgroups_up_to_their_shares(void **state) {
    assert_int_equal(chdir(((struct scratch *)*state)->root), 0);
    set_use(getuid(), "anon 524288000\n");
    set_use(getuid() + 1, "anon 0\nfile 524288000\nshmem 0\n");
    assert_between(others_mib(), -1, -1);
    set_use(getuid() + 1, "anon 104857600\nfile 524288000\nshmem 10485760\n");
    assert_between(others_mib(), 110, 110);
    set_use(getuid() + 1, "rss 0\ntotal_rss 9000000000\ntotal_shmem 0\n");
    assert_between(others_mib(), 450, 450);
    set_use(getuid() + 2, "anon 104857600\n");
    assert_between(others_mib(), 600, 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(others_count_by_their_cgroups_up_to_their_shares)};
    return cmocka_run_group_tests(tests, use_local, remove_scratch);
}
