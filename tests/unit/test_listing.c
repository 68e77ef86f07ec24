/* What root reads of Slurm's listings, and of a booked job's comment. */
#include "slurm/booking_comment.h"
#include "slurm/listing.h"
#include "text/units.h"
#include "unit.h"
#include <stdio.h>

static void a_name_cannot_pass_for_another_job(void **state) {
    (void)state;
    struct listing listing, other;
    char text[256], *row[2];
    assert_true(listing_init(&listing, (const char *[]){"JobID", "Name", NULL}));
    assert_true(listing_init(&other, (const char *[]){"JobID", "Name", NULL}));
    const char *own = listing.separator, *guess = other.separator;
    snprintf(text, sizeof text, "1%sx%s\n2%sy%s\n3%s(null)%s\n4%scut", own, guess, guess, own, own, own, own);
    listing.rest = text;
    assert_true(listing_next(&listing, row) && *row[0] == '1');
    assert_true(listing_next(&listing, row) && *row[0] == '3' && !*row[1]);
    assert_false(listing_next(&listing, row));
}

static void figures_are_read_as_squeue_writes_them(void **state) {
    (void)state;
    assert_true(listing_seconds("7:00") == 420 && listing_seconds("1-02:00:30") == 93630);
    assert_true(listing_seconds("UNLIMITED") == 0 && listing_bytes("") == 0);
    assert_true(listing_bytes("600M") == 600 * MIB && listing_bytes("1.50G,node=1") == 1536 * MIB);
    assert_true(listing_bytes("1400 AllocMem=0") == 1400 * MIB);
}

static void a_figure_that_the_owner_has_changed_is_not_booked(void **state) {
    (void)state;
    struct booking_comment booking = {{600 * MIB, 1800}, {64 * MIB, 420}, true, 360};
    struct booking_text text = booking_comment_format(&booking);
    struct booking_comment read = booking_comment_parse(text.text, 64 * MIB, 420);
    assert_string_equal(booking_comment_format(&read).text, text.text);
    read = booking_comment_parse(text.text, 100 * MIB, 420);
    assert_true(read.owner[HR_MEMORY] == 0 && read.owner[HR_TIME] == 1800);
    read = booking_comment_parse("headroom: by similar runs, --mem=64M --time=7 would do", 32 * MIB, 60);
    assert_string_equal(booking_comment_format(&read).text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_name_cannot_pass_for_another_job),
                                       cmocka_unit_test(figures_are_read_as_squeue_writes_them),
                                       cmocka_unit_test(a_figure_that_the_owner_has_changed_is_not_booked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
