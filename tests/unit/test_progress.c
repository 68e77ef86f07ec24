/* Run times from printed progress. Each job prints in the manner of some program for 1,000 s. */
#include "dice.h"
#include "unit.h"
#include <headroom/output.h>
#include <headroom/requests.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RUN_SEC = 1000, TEXT_BYTES = 400 };

#define SAY(...) snprintf(text + strlen(text), TEXT_BYTES - strlen(text), __VA_ARGS__)

/* What a job prints in its `t`th second. */
typedef void printer(char *text, int t);

struct printing_job {
    printer *print;
    const char *command;
    int until_sec; /* when it is asked; a quarter of the way by default */
    double pace;   /* seconds for each of the printer's; 1 by default */
    double ceiling_sec;
    size_t piece_bytes;           /* its text is cut into pieces of this size */
    struct hr_predictor *history; /* which learns it, if it gets to its end */
};

struct told {
    struct hr_forecast forecast;
    struct hr_change warning;
    double warned_sec;
    double advised_sec; /* had it timed out */
};

static void pass_text(struct hr_tracker *tracker, const char *text, double t_sec, size_t most) {
    for (size_t at = 0, length = strlen(text); at < length; at += most) {
        struct hr_output piece = {t_sec, text + at, length - at < most ? length - at : most};
        assert_int_equal(hr_tracker_observe_output(tracker, &piece), 0);
    }
}

static void decide(struct hr_tracker *tracker, double t_sec, struct told *told) {
    struct hr_decision decision;
    hr_tracker_observe(tracker, &(struct hr_sample){t_sec, 100 << 20, 1});
    hr_tracker_forecast(tracker, &told->forecast);
    hr_tracker_decide(tracker, &told->forecast, NULL, &decision);
    for (size_t i = 0; i < decision.change_count; i++) {
        if (decision.changes[i].action == HR_WARN && told->warned_sec == 0) {
            told->warning = decision.changes[i];
            told->warned_sec = t_sec;
        }
    }
}

static struct told follow(struct printing_job job) {
    struct told told = {0};
    struct hr_predictor *predictor = job.history ? job.history : hr_predictor_create();
    struct hr_tracker *tracker =
        hr_tracker_create(predictor, &(struct hr_job){.user = "ann", .name = "job", .command = job.command},
                          &(struct hr_limits){.ceiling_sec = job.ceiling_sec});
    double pace = job.pace > 0 ? job.pace : 1;

    for (int t = 0; t <= (job.until_sec ? job.until_sec : RUN_SEC / 4); t++) {
        char text[TEXT_BYTES] = "";
        job.print(text, t);
        pass_text(tracker, text, t * pace, job.piece_bytes ? job.piece_bytes : TEXT_BYTES);
        if (t > 0)
            decide(tracker, t * pace, &told);
    }
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    run.status = HR_TIMEOUT;
    told.advised_sec = hr_tracker_recommend(tracker, &run).time_sec;
    run.status = HR_COMPLETED;
    if (job.until_sec >= RUN_SEC)
        assert_int_equal(hr_predictor_learn(predictor, &run), 0);
    hr_tracker_destroy(tracker);
    if (!job.history)
        hr_predictor_destroy(predictor);
    return told;
}

static double accuracy(int t) {
    return 99 - 40 * exp(-t / 200.0);
}

static void tqdm(char *text, int t) {
    SAY("\r%3d%%|███▍      | %d/2000 [%02d:%02d<10:00,  2.00it/s]", t / 10, 2 * t, t / 60, t % 60);
}

static void nested_bars(char *text, int t) {
    if (t % 50 == 0)
        SAY("\r%3d%%|##5  | %d/20 [01:00<10:00, 50.0s/it]", t / 10, t / 50);
    SAY("\n\r%3d%%|####  | %d/50 [00:10<00:40,  1.00it/s]\033[A", t % 50 * 2, t % 50);
}

static void sizes(char *text, int t) {
    SAY("\rfetching: %.1f MB / 1.5 GB", 1.5 * t);
}

static void coloured(char *text, int t) {
    SAY("\033[2K\033[1;32m[%d/\033[0m%d]\033[0m Building CXX object f%c.o\r", t, RUN_SEC, 'a' + t % 26);
}

static void file_names(char *text, int t) {
    SAY("2024-01-%02d 10:%02d:%02d,123 INFO sample_%c%c%c (%d/1000)\n", 5, t / 60, t % 60, 'a' + t % 26,
        'a' + t / 26 % 26, 'a' + t % 7, t);
}

static void percent(char *text, int t) {
    if (t % 100 == 0 && t > 0)
        SAY("%d%% ETA 0:00:14\n", t / 10);
}

static void steps_of(char *text, int t) {
    if (t % 40 == 0 && t > 0)
        SAY("[Sat Dec 26 11:03:30 2026]\nFinished job %d.\n%d of 25 steps (%d%%) done\n", t * 7 % 25, t / 40,
            t / 10);
}

static void countdown(char *text, int t) {
    SAY("\r 512,000 100%% 3.69MB/s 0:00:00 (xfr#%d, to-chk=%d/1000)\n", t, RUN_SEC - t);
}

static void few_epochs_announced(char *text, int t) {
    if (t % 200 == 0)
        SAY("\nEpoch %d/5\n", t / 200 + 1);
    SAY("\r%d/200 [=====>....] - ETA: 20s - loss: 0.%d - accuracy: %.4f", t % 200 + 1, 999 - t,
        accuracy(t) / 100);
}

static void first_of_three_epochs(char *text, int t) {
    SAY("Epoch [%d/3], Step [%d/333], Loss: %.3f\n", t / 333 + 1, t % 333 + 1, 2 + sin(t));
}

static void same_totals(char *text, int t) {
    SAY("epoch %d/32 batch %d/32\n", t * 32 / RUN_SEC + 1, t * 1024 / RUN_SEC % 32 + 1);
}

static void printed_setting(char *text, int t) {
    if (t == 0)
        SAY("Namespace(batch_size=640, warmup_epochs=500, start_epoch=0, num_epochs=50, seed=4200)\n");
    SAY("Epoch: [%d][%d/20] Prec@1 %.2f\n", t / 20, t % 20, accuracy(t));
}

static void column_under_heading(char *text, int t) {
    if (t == 0)
        SAY("   nsteps = 500000\n   nstlog = 1000\n   Step   Temp   E_pair\n");
    SAY("%8d %.4f %.3f\n", 500 * t, 1.4 + sin(t) / 10, -6.7 + cos(t));
}

static void found_files(char *text, int t) {
    t ? SAY("Processed %d files\n", 3 * t) : SAY("Found 3,000 files. Saving every 5000 files\n");
}

static void recording(char *text, int t) {
    if (t == 0)
        SAY("  Duration: 00:33:20.00, start: 0.000000, bitrate: 12 kb/s\n");
    SAY("frame=%5d fps= 50 size= %dkB time=00:%02d:%02d.00 speed=2x\r", 50 * t, t, t / 30, 2 * t % 60);
}

static void after_a_phase(char *text, int t) {
    t < 60 ? SAY("\rLoading: %d/59", t) : SAY("iter %d/940\n", t - 60);
}

static void slow_first_step(char *text, int t) {
    if (t == 0 || t >= 100)
        SAY("step %d/900\n", t ? t - 99 : 0);
}

static void two_ranks(char *text, int t) {
    SAY("step %d/1000\nstep %d/1000\n", t + 1, t);
}

static void resumed(char *text, int t) {
    if (t % 10 == 0)
        SAY("epoch %d/300\n", 200 + t / 10);
}

static void among_distractions(char *text, int t) {
    if (t % 50 == 0)
        SAY("epoch %d/20\n", t / 50);
    SAY("[01/26 10:%02d:%02d] 12/26/2024 v1.2.%d %c%c%c=%d Accuracy: %.0f/10000 (%.0f%%) disk %d%% 9%d%% "
        "CPU\n",
        t / 60, t % 60, t, 'a' + t % 26, 'a' + t / 26 % 26, 'a' + t % 11, t, 100 * accuracy(t), accuracy(t),
        t / 40, t / 100);
}

static void bare_count(char *text, int t) {
    if (t % 10 == 0)
        SAY("Iteration %d, residual = %.2e, elapsed %d\n", t / 10, exp(-t / 50.0), t);
}

static void run_command(char *text, int t) {
    if (t == 0)
        SAY("thermo 100\nrun 50000\nupdate: every = 1 steps, delay = 90000 steps\n Step Temp c_sum[1]\n");
    SAY("%8d %.4f %.3f\n", 7000 + 50 * t, 1.4 + sin(t) / 10, -6.7 + cos(t));
}

static void tables_between_steps(char *text, int t) {
    if (t == 0)
        SAY("   nsteps  = 20000\n   init-step = 0\n");
    SAY("   Step   Time\n %6d %.5f\n\n   Energies (kJ/mol)\n   Bond   Angle\n %.5e %.5e\n   Temperature\n "
        "%.5e\n",
        20 * t, t / 25.0, 900 + 50 * sin(t), 70 + cos(t), 300 + sin(2 * t));
}

static void total_among_periods(char *text, int t) {
    if (t == 0)
        SAY("Info: NUMBER OF STEPS 500\nInfo: BALANCE PERIOD 2000 steps\nInfo: RESTART 4000 steps\n"
            "Info: WARMUP STEPS 900\n");
    if (t % 2 == 0)
        SAY("WRITING AT STEP %d\n", t / 2);
}

static void phrase_and_period(char *text, int t) {
    t ? SAY("step %d\n", t) : SAY("Running 1000 steps\nOutput interval is 4000 steps\n");
}

static void total_like_a_year(char *text, int t) {
    SAY("read %d/2020\n", 2020 * t / RUN_SEC);
}

static printer *const counters[] = {
    run_command,
    tables_between_steps,
    total_among_periods,
    phrase_and_period,
    total_like_a_year,
    tqdm,
    nested_bars,
    sizes,
    coloured,
    file_names,
    percent,
    steps_of,
    countdown,
    few_epochs_announced,
    first_of_three_epochs,
    same_totals,
    printed_setting,
    column_under_heading,
    found_files,
    recording,
    after_a_phase,
    slow_first_step,
    two_ranks,
    resumed,
    among_distractions,
};

static void test_a_first_run_is_forecast_from_its_counter_however_the_text_is_cut(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++) {
        for (size_t piece_bytes = 1; piece_bytes <= TEXT_BYTES; piece_bytes *= 20) {
            struct hr_range range =
                follow((struct printing_job){counters[i], .piece_bytes = piece_bytes}).forecast.runtime_sec;
            if (fabs(range.p50 / RUN_SEC - 1) > 0.1 || range.p90 < RUN_SEC || range.p90 > 2 * RUN_SEC)
                fail_msg("counter %zu in pieces of %zu: p50 %g, p90 %g", i, piece_bytes, range.p50,
                         range.p90);
        }
    }
}

static void test_a_total_may_be_an_argument(void **state) {
    (void)state;
    const char *commands[] = {"solve --n 5000 --max-iter 100 --seed 777", "solve --niter=100 4096",
                              "sh -c 'ITERATIONS=100 solve'", "solve -i 100 -x 5000", "solve 100"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        assert_between(follow((struct printing_job){bare_count, commands[i]}).forecast.runtime_sec.p50, 850,
                       1100);
    assert_true(
        follow((struct printing_job){bare_count, "solve --seed 100 50000 700"}).forecast.runtime_sec.p50 <
        600);
    assert_true(follow((struct printing_job){bare_count, "solve 50000", .ceiling_sec = 2000}).warned_sec ==
                0);
}

static void only_measures(char *text, int t) {
    SAY("2024/01/%02d 01/%02d 10:00:00 val_acc: %.1f%% top1 %.1f%% mAP %.1f%% GT 0/1 1/2 busy %.0f%% %d/%d\n",
        t / 10 + 1, t / 10 + 1, accuracy(t), t / 20.0, accuracy(t), 50 + 40 * sin(t), t, t);
}

static void own_lines(char *text, int t) {
    SAY("\r[bar]headroom: [0:%02d] likely to run out of time (%d%%): its output says %d/9000\n", t % 60,
        t / 20, t);
}

static void only_inner_loop(char *text, int t) {
    SAY("\r%d/40", t % 40 + 1);
}

static void test_what_counts_no_work_changes_no_forecast_much(void **state) {
    (void)state;
    printer *const printers[] = {only_measures, own_lines, only_inner_loop, bare_count};
    for (size_t i = 0; i < sizeof printers / sizeof *printers; i++) {
        struct told told = follow((struct printing_job){printers[i], .ceiling_sec = 1200});
        assert_between(told.forecast.runtime_sec.p50, 350, 600);
        assert_true(told.warned_sec == 0);
    }
}

static void test_a_first_run_is_warned_and_only_if_it_will_overrun(void **state) {
    (void)state;
    struct told told = follow((struct printing_job){tqdm, .ceiling_sec = 400});
    assert_between(told.warned_sec, 1, 5);
    assert_int_equal(told.warning.cause, HR_CAUSE_PROGRESS);
    assert_between(told.warning.to, RUN_SEC, 1.6 * RUN_SEC);
    assert_true(
        follow((struct printing_job){tqdm, .until_sec = 50, .ceiling_sec = 400}).forecast.time_risk.chance <
        0.95);
    assert_between(told.advised_sec, RUN_SEC, 1.6 * RUN_SEC);
    assert_true(told.forecast.progress_count == 500 && told.forecast.progress_total == 2000);
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        if (follow((struct printing_job){counters[i], .until_sec = RUN_SEC, .ceiling_sec = 1300}).warned_sec >
            0)
            fail_msg("counter %zu raised a false alarm", i);
}

static void resident_memory(char *text, int t) {
    SAY("RSS: %d MB / 64000 MB\n", 105 + t);
}

static void few_errors(char *text, int t) {
    SAY("errors: %d/50000\n%d/70000 failed\n", t, t);
}

static void gauge_of_any_name(char *text, int t) {
    SAY("tank %d/64000\n", 105 + t);
}

static void gauge_after_a_slow_start(char *text, int t) {
    if (t > 30)
        SAY("JVM %dM/5749M\n", t - 15);
}

static void clock_then_time(char *text, int t) {
    t ? SAY("Time = %d\nExecutionTime = %d s\n", t, t)
      : SAY("Date : Dec 31 2020\nTime : 14:30:00\nendTime 19:00:00\n");
}

static void months(char *text, int t) {
    if (t % 20 == 0)
        SAY("processing %02d/%d\nweek %d/2021\n", t / 20 % 12 + 1, 2000 + t / 240, t / 20 + 1);
}

static void two_likely_totals(char *text, int t) {
    t ? SAY("step %d\n", t) : SAY("heating 900 steps\ncooling 80000 steps\n");
}

static void test_a_gauge_or_a_date_has_no_total(void **state) {
    (void)state;
    printer *const printers[] = {gauge_after_a_slow_start, resident_memory, few_errors,
                                 gauge_of_any_name,        clock_then_time, months,
                                 two_likely_totals};
    for (size_t i = 0; i < sizeof printers / sizeof *printers; i++) {
        struct told told = follow((struct printing_job){printers[i], .until_sec = 200, .ceiling_sec = 1200});
        if (told.warned_sec > 0 || told.forecast.progress_total > 0)
            fail_msg("printer %zu: total %g", i, told.forecast.progress_total);
    }
}

static void silent(char *text, int t) {
    (void)text, (void)t;
}

static void steady_tally(char *text, int t) {
    SAY("outliers %d/50000\n", t);
}

static void five_times_as_long(char *text, int t) {
    SAY("sample %d/5000\n", t);
}

static void many_epochs(char *text, int t) {
    SAY("epoch %d/90000\n", t);
}

static struct told follow_after_runs(printer *earlier, printer *print, int until_sec) {
    struct hr_predictor *history = hr_predictor_create();
    for (int run = 0; run < 12; run++)
        follow((struct printing_job){earlier, .until_sec = RUN_SEC, .history = history});
    struct told told =
        follow((struct printing_job){print, NULL, until_sec, .ceiling_sec = 4000, .history = history});
    hr_predictor_destroy(history);
    return told;
}

static void test_agreeing_runs_outweigh_a_counter_until_it_has_proved_itself(void **state) {
    (void)state;
    assert_between(follow((struct printing_job){steady_tally, .ceiling_sec = 4000}).warned_sec, 1, 10);
    printer *const earlier[] = {silent, steady_tally};
    for (size_t i = 0; i < sizeof earlier / sizeof *earlier; i++) {
        struct told told = follow_after_runs(earlier[i], steady_tally, 3 * RUN_SEC / 2);
        assert_true(told.warned_sec == 0 && told.forecast.progress_total == 0);
    }
    assert_between(follow_after_runs(silent, five_times_as_long, RUN_SEC).warned_sec, 400, 550);
    assert_between(follow_after_runs(silent, many_epochs, 3 * RUN_SEC).warned_sec, RUN_SEC, 2.2 * RUN_SEC);
    assert_between(follow_after_runs(two_ranks, two_ranks, 20).forecast.progress_total, 1000, 1000);
}

static void stalls(char *text, int t) {
    if (t < 20)
        SAY("%d/5000\n", t);
}

static void test_a_counter_that_falls_silent_is_given_up(void **state) {
    (void)state;
    struct hr_forecast forecast = follow((struct printing_job){stalls}).forecast;
    assert_true(forecast.runtime_sec.p50 < 600 && forecast.progress_total == 0);
}

static void long_tail(char *text, int t) {
    if (t <= 500)
        SAY("step %d/500\n", t);
}

static void two_phases(char *text, int t) {
    t < 300 ? SAY("\r%d/300", t) : SAY("\r%d/700", t - 300);
}

static void slowing(char *text, int t) {
    SAY("%.1f%%\n", 100 * sqrt((double)t / RUN_SEC));
}

/* The job is three times as slow as its earlier runs, which only its counter shows. */
static void test_earlier_runs_teach_the_total_and_what_the_counter_leaves_out(void **state) {
    (void)state;
    printer *const printers[] = {bare_count, only_inner_loop, long_tail, slowing};
    for (size_t i = 0; i < sizeof printers / sizeof *printers; i++) {
        struct hr_predictor *history = hr_predictor_create();
        for (int run = 0; run < 3; run++)
            follow((struct printing_job){printers[i], .until_sec = RUN_SEC, .history = history});
        double p50 = follow((struct printing_job){printers[i], .pace = 3, .history = history})
                         .forecast.runtime_sec.p50;
        if (fabs(p50 / (3 * RUN_SEC) - 1) > 0.15)
            fail_msg("printer %zu: p50 %g", i, p50);
        hr_predictor_destroy(history);
    }
}

static void test_earlier_runs_teach_which_argument_is_the_total(void **state) {
    (void)state;
    struct hr_predictor *history = hr_predictor_create();
    follow((struct printing_job){bare_count, "solve --size 900 --budget 100", RUN_SEC, .history = history});
    struct told told =
        follow((struct printing_job){bare_count, "solve --size 900 --budget 400", .history = history});
    assert_between(told.forecast.runtime_sec.p50, 3600, 4400);
    hr_predictor_destroy(history);
}

static void test_earlier_runs_tell_a_phase_from_the_whole(void **state) {
    (void)state;
    struct hr_predictor *history = hr_predictor_create();
    for (int run = 0; run < 2; run++)
        follow((struct printing_job){two_phases, .until_sec = RUN_SEC, .history = history});
    assert_between(follow((struct printing_job){two_phases, .history = history}).forecast.runtime_sec.p50,
                   900, 1100);
    hr_predictor_destroy(history);
}

static void test_any_text_leaves_the_forecast_sound(void **state) {
    (void)state;
    static const char *const words[] = {"1",  "7",     "0", "99",   "/",     "%",    " of ",
                                        "\n", "\r",    " ", "e+99", ".",     ":",    "epoch",
                                        "s",  "\033[", "M", ",000", "time=", "\xff", "steps "};
    const size_t word_count = sizeof words / sizeof *words;
    uint64_t seed = 13;
    struct hr_predictor *predictor = hr_predictor_create();
    for (int job = 0; job < 40; job++) {
        struct hr_tracker *tracker =
            hr_tracker_create(predictor, &(struct hr_job){.name = "job"}, &(struct hr_limits){0});
        struct told told = {0};
        struct hr_run run;
        for (int t = 1; t < 200; t++) {
            for (int i = 0; i < 20; i++)
                pass_text(tracker, words[(size_t)dice_roll(&seed, 0, word_count)], t, TEXT_BYTES);
            decide(tracker, t, &told);
            struct hr_range range = told.forecast.runtime_sec;
            assert_true(t <= range.p50 && range.p50 <= range.p90 && isfinite(range.p90));
        }
        hr_tracker_run(tracker, &run);
        run.status = HR_COMPLETED;
        assert_int_equal(hr_predictor_learn(predictor, &run), 0);
        hr_tracker_destroy(tracker);
    }
    hr_predictor_destroy(predictor);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_first_run_is_forecast_from_its_counter_however_the_text_is_cut),
        cmocka_unit_test(test_a_total_may_be_an_argument),
        cmocka_unit_test(test_what_counts_no_work_changes_no_forecast_much),
        cmocka_unit_test(test_a_first_run_is_warned_and_only_if_it_will_overrun),
        cmocka_unit_test(test_a_gauge_or_a_date_has_no_total),
        cmocka_unit_test(test_agreeing_runs_outweigh_a_counter_until_it_has_proved_itself),
        cmocka_unit_test(test_a_counter_that_falls_silent_is_given_up),
        cmocka_unit_test(test_earlier_runs_teach_the_total_and_what_the_counter_leaves_out),
        cmocka_unit_test(test_earlier_runs_teach_which_argument_is_the_total),
        cmocka_unit_test(test_earlier_runs_tell_a_phase_from_the_whole),
        cmocka_unit_test(test_any_text_leaves_the_forecast_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
