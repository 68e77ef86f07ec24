#include "scratch.h"
#include "unit.h"

#include "os/cleanup.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "scheduler/ranks.h"
#include "scheduler/scheduler.h"
#include <math.h>
#include <string.h>
#include <time.h>

static void finds_a_job_in_its_cgroup(void **state) {
    (void)state;
    static const struct {
        const char *job, *below;
        enum request_syntax syntax;
    } cases[] = {
        {"/slurm/uid_1000/job_7", "/step_batch/task_0", SYNTAX_SLURM},
        {"/slurm_node1/uid_0/job_7", "", SYNTAX_SLURM},
        {"/system.slice/node1_slurmstepd.scope/job_7", "/step_0/user/task_3/job_8", SYNTAX_SLURM},
        {"/system.slice/slurmstepd.scope/sEKNKTV3WPV500", "/step_batch/user/task_0", SYNTAX_SLURM},
        {"/pbs_jobs.service/jobid/12.server", "", SYNTAX_PBS},
        {"/lsf/cluster1/job.77.123.1700000000", "", SYNTAX_LSF},
        {"/system.slice/htcondor/condor_var_lib_condor_execute_slot1_1@node", "/job.scope", SYNTAX_HTCONDOR},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char path[256];
        enum request_syntax syntax = SYNTAX_HEADROOM;
        snprintf(path, sizeof path, "%s%s", cases[i].job, cases[i].below);
        assert_int_equal(scheduler_find_in_cgroup(path, &syntax), strlen(cases[i].job));
        assert_int_equal(syntax, cases[i].syntax);
    }
}

static void takes_no_service_for_a_job(void **state) {
    (void)state;
    static const char *const paths[] = {"/",
                                        "",
                                        "/system.slice/slurmd.service",
                                        "/slurm/uid_1000",
                                        "/system.slice/slurm-exporter.service/job_1",
                                        "/slurm/system",
                                        "/system.slice/slurmstepd.scope/system",
                                        "/system.slice/htcondor.service"};
    enum request_syntax syntax;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_int_equal(scheduler_find_in_cgroup(paths[i], &syntax), 0);
}

static void reads_each_notation(void **state) {
    (void)state;
    assert_between(notation_clock_sec("1-02:03:04\n"), 93784, 93784);
    assert_between(notation_clock_sec("100:00:00"), 360000, 360000);
    assert_between(notation_clock_sec("0:53"), 53, 53);
    assert_between(notation_clock_sec("INFINITY"), 0, 0);
    assert_int_equal(notation_size("4gb", false), 4 * GIB);
    assert_int_equal(notation_size("2mw", false), 16 * MIB);
    assert_int_equal(notation_size("2g", true), 2000000000);
    assert_int_equal(notation_size("1.5G", true), 1536 * MIB);
    assert_int_equal(notation_size("INFINITY", true), 0);
    assert_int_equal(notation_size("-5", false), 0);
    assert_string_equal(notation_find("MemoryUsage = 1\nMemory = 2", "Memory"), "2");
    assert_string_equal(notation_find("RequestMemory = 1\n\n", "Memory"), "");
}

/* What a system makes of answers that have all arrived. */
static struct job_status read_answers(struct inquiry inquiry, unsigned topics, const char *const *answers) {
    struct job_status status = {0};
    inquiry.answers = (char **)answers;
    inquiry.has_given_up = true;
    while (answers[inquiry.count])
        inquiry.count++;
    inquiry_advance(&inquiry, topics, &status);
    return status;
}

static struct job_status read_status(const char *answer, enum request_syntax syntax, double now_sec) {
    return read_answers((struct inquiry){{schedulers[syntax]}, .start_epoch_sec = now_sec}, TOPIC_TIME_LEFT,
                        (const char *[]){answer, NULL});
}

static double left_sec(const char *answer, enum request_syntax syntax, double now_sec) {
    struct job_status status = read_status(answer, syntax, now_sec);
    return status.has_time ? status.left_sec : -1;
}

static void reads_the_time_left(void **state) {
    (void)state;
    assert_between(left_sec("2:00:05\n", SYNTAX_SLURM, 0), 7205, 7205);
    assert_between(left_sec("INVALID\n", SYNTAX_SLURM, 0), 0, 0);
    assert_true(isinf(left_sec("UNLIMITED\n", SYNTAX_SLURM, 0)));
    assert_between(left_sec("1:05 L\n", SYNTAX_LSF, 0), 3900, 3900);
    assert_true(isinf(left_sec("0:10 E\n", SYNTAX_LSF, 0)));
    for (enum request_syntax syntax = SYNTAX_SLURM; syntax <= SYNTAX_LSF; syntax++) {
        assert_between(left_sec("", syntax, 0), -1, -1);
        assert_between(left_sec("Job <7> is not found\n", syntax, 0), -1, -1);
    }
}

static void counts_pbs_time_from_the_start_unless_suspended(void **state) {
    (void)state;
    const char *answer = "Job Id: 7.server\n    resources_used.walltime = 00:10:00\n    job_state = R\n"
                         "    Resource_List.mem = 2gb\n    Resource_List.nodect = 1\n"
                         "    Resource_List.walltime = 01:00:00\n    stime = Thu Jan  1 01:00:00 1970\n";
    setenv("TZ", "UTC", true);
    tzset();
    assert_between(left_sec(answer, SYNTAX_PBS, 3600 + 700), 2900, 2900);
    assert_between(left_sec(answer, SYNTAX_PBS, 3600 + 7000), 3000, 3000);
    assert_between(read_status(answer, SYNTAX_PBS, 0).memory_bytes, 2 * GIB, 2 * GIB);
}

static void a_reservation_counts_unless_it_is_known_to_spare_the_job(void **state) {
    (void)state;
    const struct inquiry job = {{&scheduler_slurm, .job_id = "9"}};
    const char *listing = "10|9_1|RUNNING|5:00|n1|500|cpu=2,mem=1G,node=1||\n9|9_2|RUNNING|1:00|n1|1000|cpu="
                          "4,mem=2G,node=2||\n";
    const char *reservations = "ReservationName=old StartTime=900 EndTime=5000 Nodes=n1 NodeCnt=1\n"
                               "ReservationName=next StartTime=1300 EndTime=5000 Nodes=n[1-2] NodeCnt=2\n";
    struct job_status status =
        read_answers(job, TOPIC_EXTENSION, (const char *[]){listing, reservations, "9\n", NULL});
    assert_between(status.free_sec, 300, 300);
    assert_between(status.limit_sec, 60, 60);
    assert_between(status.memory_bytes, GIB, GIB);
    assert_true(isinf(
        read_answers(job, TOPIC_EXTENSION, (const char *[]){listing, reservations, "", NULL}).free_sec));
    assert_between(read_answers(job, TOPIC_EXTENSION, (const char *[]){listing, reservations, NULL}).free_sec,
                   300, 300);
    assert_between(read_answers(job, TOPIC_EXTENSION, (const char *[]){listing, NULL}).free_sec, 0, 0);
}

static void every_row_is_in_its_place_and_fits_the_hooks(void **state) {
    (void)state;
    struct hook_context context;
    for (enum request_syntax i = 0; i < SCHEDULER_COUNT; i++) {
        assert_int_equal(schedulers[i]->syntax, i);
        assert_true(strlen(schedulers[i]->cgroups) < sizeof context.cgroups);
        for (size_t k = 0; schedulers[i]->commands && schedulers[i]->commands[k]; k++)
            assert_true(k < HOOK_MAX_COMMANDS &&
                        strlen(schedulers[i]->commands[k]) < sizeof context.commands[k]);
    }
}

static void finds_a_running_job_s_shape(void **state) {
    static struct {
        char *variables[9];
        struct job_shape shape;
        const char *cluster;
        double try;
    } cases[] = {
        {{"SLURM_JOB_ID=1", "SLURM_JOB_NUM_NODES=3", "SLURM_NTASKS=5", "SLURM_TASKS_PER_NODE=2(x2),1",
          "SLURM_JOB_CPUS_PER_NODE=8(x2),4", "SLURM_GPUS_ON_NODE=2", "SLURM_CLUSTER_NAME=a",
          "SLURM_RESTART_COUNT=2"},
         {3, 5, 4, 20, 6},
         "a",
         2},
        /* No count of tasks, and another job's count of CPUs. */
        {{"SLURM_JOB_ID=1", "SLURM_JOB_NUM_NODES=2", "SLURM_TASKS_PER_NODE=4(x2)",
          "SLURM_JOB_CPUS_PER_NODE=4(x2)", "SLURM_CPUS_PER_TASK=16", "SLURM_GPUS_ON_NODE=3",
          "SLURM_GPUS=a100:4"},
         {2, 2, 4, 8, 4},
         ""},
        {{"PBS_JOBID=7[2].head.site", "PBS_NODEFILE=hosts", "NCPUS=8", "NGPUS=1"}, {2, 4, 4, 16, 2}, "head"},
        {{"PBS_JOBID=7", "PBS_NODEFILE=hosts", "PBS_NUM_PPN=2"}, {2, 4, 1, 4}, ""},
        {{"LSB_JOBID=1", "LSB_DJOB_NUMPROC=6", "LSB_MCPU_HOSTS=a 4 b 2 ", "CUDA_VISIBLE_DEVICES_ORIG=0,3"},
         {2, 6, 1, 6, 4},
         ""},
        {{"SGE_JOB_SPOOL_DIR=.", "NHOSTS=1", "NSLOTS=4", "SGE_CLUSTER_NAME=p1", "RESTARTED=2"},
         {1, 1, 4, 4},
         "p1",
         1},
        {{"_CONDOR_JOB_AD=job", "_CONDOR_MACHINE_AD=slot"}, {1, 1, 2, 2, 1}, "ap1", 2},
    };
    const struct scratch *scratch = *state;
    assert_int_equal(chdir(scratch->root), 0);
    put_file(".", "hosts", "a\na\nb\nb\n");
    put_file(".", "job", "GlobalJobId = \"ap1#5.0#17\"\nNumShadowStarts = 3\n");
    put_file(".", "slot", "Cpus = 2\nGPUs = 1\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct allocation job;
        char **own = environ;
        environ = cases[i].variables;
        scheduler_detect(&job);
        environ = own;
        assert_memory_equal(&job.shape, &cases[i].shape, sizeof job.shape);
        assert_string_equal(job.cluster, cases[i].cluster);
        assert_between(job.try, cases[i].try, cases[i].try);
    }
}

static void finds_a_node_in_a_list(void **state) {
    (void)state;
    static const struct {
        const char *list, *name;
        size_t index, count;
    } cases[] = {
        {"n[1-2]", "n2", 1, 2},
        {"login,n[08-11,7],gpu3", "n10", 3, 7},
        {"login,n[08-11,7],gpu3", "gpu3", 6, 7},
        {"r[1-2]n[001-003]-ib", "r2n001-ib", 3, 6},
        {"n[08-11]", "n8"},
        {"n1", "n1"},
        {"", ""},
        {"n[1-", "n1"},
        {"n[0-99999999999999999999999]", "m"},
        {"n[0-999999][0-999999][9-1]", "m"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct node_place place = node_place_in_list(cases[i].list, cases[i].name);
        assert_int_equal(place.index, cases[i].index);
        assert_int_equal(place.count, cases[i].count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_job_in_its_cgroup),
        cmocka_unit_test(takes_no_service_for_a_job),
        cmocka_unit_test(finds_a_node_in_a_list),
        cmocka_unit_test(reads_each_notation),
        cmocka_unit_test(a_reservation_counts_unless_it_is_known_to_spare_the_job),
        cmocka_unit_test(every_row_is_in_its_place_and_fits_the_hooks),
        cmocka_unit_test(reads_the_time_left),
        cmocka_unit_test_setup_teardown(finds_a_running_job_s_shape, use_local, remove_scratch),
        cmocka_unit_test(counts_pbs_time_from_the_start_unless_suspended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
