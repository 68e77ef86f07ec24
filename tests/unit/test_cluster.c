/* Many nodes write one shared folder, each with its own index, and are killed at random moments. */
#include "history/history.h"
#include "os/clock.h"
#include "scratch.h"
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { NODES = 20, RUNS_EACH = 50, KILLS = 100 };

static void become_node(const struct scratch *scratch, int node) {
    char path[128];
    snprintf(path, sizeof path, "%s/node%d", scratch->root, node);
    setenv("HEADROOM_INDEX", path, 1);
}

static int ignore(const struct record *record, void *context) {
    (void)record, (void)context;
    return 0;
}

/* A job's whole life. It counts as finished only once its record is published. */
static int run_job(int node, int number) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    char id[32];
    snprintf(id, sizeof id, "%d", node * RUNS_EACH + number);
    struct record record = {.run = {{id, "ann", "sort", .start_sec = number}, HR_RUNNING},
                            .progress.supervisor = getpid()};
    int result = history_publish(&record, &error);
    if (result == 0 && number % 5 == 0 && (result = history_open(&history, &error)) == 0)
        result = history_candidates(history, &record.run.job, &(int64_t){0}, ignore, NULL, &error);
    record.run.status = HR_COMPLETED;
    if ((result < 0 && result != -EBUSY) || history_publish(&record, &error) < 0)
        return fprintf(stderr, "%s\n", error.text);
    return 0;
}

static pid_t start_node(const struct scratch *scratch, int node, volatile int *finished) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    become_node(scratch, node);
    for (; finished[node] < RUNS_EACH; finished[node]++)
        if (run_job(node, finished[node]) != 0)
            _exit(1);
    _exit(0);
}

static int count_completed(const struct record *record, void *counts) {
    assert_int_equal(record->run.status, HR_COMPLETED);
    ((int *)counts)[strtoul(record->run.job.id, NULL, 10)]++;
    return 0;
}

static void expect_every_run_once(const struct scratch *scratch, int node) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    int counts[NODES * RUNS_EACH] = {0};
    become_node(scratch, node);
    if (history_open_whole(&history, NULL, &error) < 0 ||
        history_each(history, &(struct history_filter){0}, count_completed, counts, &error) < 0 ||
        history_has_gaps(history, &error))
        fail_msg("%s", error.text);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_int_equal(counts[i], 1);
}

static void no_finished_run_is_lost(void **state) {
    const struct scratch *scratch = *state;
    int *finished =
        mmap(NULL, NODES * sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status, killed = 0;
    char turn[128];
    pid_t nodes[NODES];
    snprintf(turn, sizeof turn, "%s/history/runs/merging", scratch->root);
    srand48(5);
    for (int node = 0; node < NODES; node++)
        nodes[node] = start_node(scratch, node, finished);
    for (int i = 0; i < KILLS; i++) {
        int node = (int)(lrand48() % NODES);
        kill(nodes[node], SIGKILL);
        assert_int_equal(waitpid(nodes[node], &status, 0), nodes[node]);
        assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
        killed += status != 0;
        rmdir(turn); /* so that merges overlap, as they may when one stalls */
        nodes[node] = start_node(scratch, node, finished);
        clock_sleep(drand48() * 0.002);
    }
    for (int node = 0; node < NODES; node++) {
        assert_int_equal(waitpid(nodes[node], &status, 0), nodes[node]);
        assert_int_equal(status, 0);
    }
    print_message("%d runs, %d nodes killed while at work\n", NODES * RUNS_EACH, killed);
    for (int node = 0; node < NODES; node++)
        expect_every_run_once(scratch, node);
    munmap(finished, NODES * sizeof(int));
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_BOTH_STORAGES(no_finished_run_is_lost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
