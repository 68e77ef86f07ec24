#include "unit.h"

#include "os/cleanup.h"
#include "text/units.h"
#include <signal.h>
#include <string.h>

static void sizes_are_binary_in_any_case(void **state) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"512M", 512 * MIB}, {"1.5G", 1536 * MIB}, {"4gb", 4 * GIB},   {"4 GiB", 4 * GIB},
                 {" 2k ", 2 * KIB},   {"100B", 100},        {"1Ti", GIB << 10}, {"0", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 1;
        assert_int_equal(size_parse(cases[i].text, &bytes, *state), 0);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void bad_sizes_are_refused(void **state) {
    static const char *const cases[] = {"",     "G",      "-1G", "1e3M",     "0x10M",
                                        "1,5G", "1.2.3G", "4GG", "9999999P", "inf"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes;
        assert_true(size_parse(cases[i], &bytes, *state) < 0);
    }
}

static void durations_take_words_and_clocks(void **state) {
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {
        {"90s", 90},    {"1h30m", 5400},  {"2d", 172800},       {"1:30:00", 5400}, {"1-12:00:00", 129600},
        {"1.5H", 5400}, {"1-12", 129600}, {"1 h 07 min", 4020}, {"250ms", 0.25},   {"100:00:00", 360000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds = 0;
        assert_int_equal(duration_parse(cases[i].text, &seconds, *state), 0);
        assert_between(seconds, cases[i].seconds, cases[i].seconds);
    }
}

static void bad_durations_are_refused(void **state) {
    static const char *const cases[] = {"",        "h",  "1h30", "30m1h",  "-5s",
                                        "1:2:3:4", "1-", "1:",   "99999d", "5 weeks"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds;
        assert_true(duration_parse(cases[i], &seconds, *state) < 0);
    }
}

static void ambiguous_values_show_both_readings(void **state) {
    struct error *error = *state;
    uint64_t bytes;
    double seconds;
    assert_true(size_parse("4000", &bytes, error) < 0);
    assert_non_null(strstr(error->text, "4000M or 4000B"));
    assert_true(duration_parse("10", &seconds, error) < 0);
    assert_non_null(strstr(error->text, "10m or 10s"));
    assert_true(duration_parse("10:00", &seconds, error) < 0);
    assert_non_null(strstr(error->text, "10m0s or 10h0m"));
}

static void figures_read_well(void **state) {
    (void)state;
    assert_string_equal(size_format(5.4 * GIB).text, "5.4 GiB");
    assert_string_equal(size_format(300.4 * MIB).text, "300 MiB");
    assert_string_equal(size_range_format(5.1 * GIB, 5.6 * GIB).text, "5.1-5.6 GiB");
    assert_string_equal(duration_format(4020).text, "1 h 07 min");
    assert_string_equal(duration_format(3599).text, "1 h");
    assert_string_equal(duration_range_format(48 * 60, 71 * 60).text, "48-71 min");
    assert_string_equal(elapsed_format(550).text, "9:10");
}

static void control_characters_are_not_printed(void **state) {
    (void)state;
    char text[] = "a\x1b[2J\n\xc2\x9b \xff caf\xc3\xa9";
    assert_string_equal(text_make_printable(text), "a?[2J??? ? caf\xc3\xa9");
}

static void signals_have_their_own_names(void **state) {
    (void)state;
    assert_string_equal(signal_name(SIGPWR), "PWR");
    assert_int_equal(signal_parse("sigio"), SIGIO);
    assert_string_equal(signal_name(SIGRTMIN), "RT");
}

int main(void) {
    struct error error;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(sizes_are_binary_in_any_case, &error),
        cmocka_unit_test_prestate(bad_sizes_are_refused, &error),
        cmocka_unit_test_prestate(durations_take_words_and_clocks, &error),
        cmocka_unit_test_prestate(bad_durations_are_refused, &error),
        cmocka_unit_test_prestate(ambiguous_values_show_both_readings, &error),
        cmocka_unit_test(figures_read_well),
        cmocka_unit_test(control_characters_are_not_printed),
        cmocka_unit_test(signals_have_their_own_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
