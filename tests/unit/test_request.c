#include "scheduler/table.h"
#include "text/units.h"
#include "unit.h"

static void each_system_gets_its_own_words(void **state) {
    (void)state;
    static const char *const expected[] = {
        "--mem=6G --time=1:20:00 --cpus-per-task=4",
        "-l mem=6gb -l walltime=1:20:00 -l ncpus=4",
        "-M 6GB -W 1:20 -n 4",
        "-l h_vmem=1536M -l h_rt=1:20:00 -pe smp 4",
        "request_memory=6GB allowed_execute_duration=4800 request_cpus=4",
        "memory = 6.GB; time = 80.m; cpus = 4",
        "mem_mb=7000, runtime=80, cpus_per_task=4",
        "--memory 6G --time 1h20m --cpus 4",
    };
    struct hr_request request = {5900 * MIB, 4400, 3.8};
    for (enum request_syntax syntax = 0; request_syntax_names[syntax]; syntax++)
        assert_string_equal(request_format(&(struct request_form){syntax}, &request).text, expected[syntax]);
}

static void unknown_figures_are_left_out(void **state) {
    (void)state;
    assert_string_equal(request_format(&(struct request_form){SYNTAX_SLURM}, &(struct hr_request){0}).text,
                        "");
    assert_string_equal(
        request_format(&(struct request_form){SYNTAX_SLURM}, &(struct hr_request){0, 129000}).text,
        "--time=1-12:00:00");
}

static void rounding_never_asks_for_less_nor_much_more(void **state) {
    (void)state;
    for (uint64_t amount = 50 * MIB; amount < 4096 * GIB; amount += amount / 13) {
        struct error error;
        uint64_t bytes;
        double seconds, wanted_sec = (double)amount / 2e5;
        struct request_text memory =
            request_format(&(struct request_form){SYNTAX_HEADROOM}, &(struct hr_request){amount});
        struct request_text time =
            request_format(&(struct request_form){SYNTAX_HEADROOM}, &(struct hr_request){0, wanted_sec});
        assert_int_equal(size_parse(memory.text + sizeof "--memory", &bytes, &error), 0);
        assert_int_equal(duration_parse(time.text + sizeof "--time", &seconds, &error), 0);
        assert_between(bytes, amount, 1.25 * amount);
        assert_between(seconds, wanted_sec, 1.25 * wanted_sec);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_system_gets_its_own_words),
        cmocka_unit_test(unknown_figures_are_left_out),
        cmocka_unit_test(rounding_never_asks_for_less_nor_much_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
