#include "privileged/node.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/folder.h"
#include "privileged/hook_search.h"
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Between rounds: with a job that may grow or is yet to begin, with none, and after any event. Slurm writes a
 * step's limits just after its job's, so the last also lets it finish. */
#define BUSY_PAUSE_MS 250
#define QUIET_PAUSE_MS 2000
#define EVENT_PAUSE_SEC 0.02

#define SEARCH_GAP_SEC 2.0
#define LOST_JOB_SEC 3600.0
#define NODE_SIZE_SEC 600.0

/* While the books are not as wished and nothing changes here, the controller is asked at ever longer gaps. */
#define FIRST_RETRY_SEC 1.0
#define LAST_RETRY_SEC 60.0
#define EMPTY_PATIENCE_SEC 600.0

struct node_process {
    struct node_jobs node;
    DIR *folder; /* its lock is held for as long as this process lives */
    int watch_fd;
    pid_t books_command;
    uint64_t books_state; /* what the latest such command started from */
    double books_at, retry_sec, busy_at;
};

static bool has_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void take_file(struct node_jobs *node, const struct dirent *entry) {
    struct node_job *job = node->jobs;
    while (job < node->jobs + node->count && job->file != entry->d_ino)
        job++;
    if (job == node->jobs + HR_MAX_NODE_JOBS)
        return;
    if (job == node->jobs + node->count) {
        *job = (struct node_job){
            ledger_map(ledger_path(node->name, entry->d_name, "").text, 0, sizeof *job->ledger),
            entry->d_ino};
        node->count += job->ledger != NULL;
    }
    job->is_present = true;
}

static int by_start(const void *left, const void *right) {
    const struct ledger_job *a = ((const struct node_job *)left)->ledger,
                            *b = ((const struct node_job *)right)->ledger;
    int order = ORDER(a->start_epoch_sec, b->start_epoch_sec);
    return order ? order : ORDER(atol(a->context.job_id), atol(b->context.job_id));
}

static void read_ledger(struct node_jobs *node, DIR *folder) {
    size_t kept = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (has_prefix(entry->d_name, LEDGER_JOB) || has_prefix(entry->d_name, LEDGER_TOP_UP))
            take_file(node, entry);
    for (struct node_job *job = node->jobs; job < node->jobs + node->count; job++) {
        if (job->is_present)
            node->jobs[kept++] = (struct node_job){job->ledger, job->file, .command = job->command};
        else
            munmap(job->ledger, sizeof *job->ledger);
    }
    node->count = kept;
    qsort(node->jobs, kept, sizeof *node->jobs, by_start);
}

/* The job's hook finds its cgroup and its epilog takes it out of the ledger. This stands in for either. */
static void look_at(struct node_process *process, struct ledger_job *job) {
    bool has_hook = kill(job->hook, 0) == 0;
    if (!job->is_found && !has_hook && clock_monotonic_sec() > job->searched_at + SEARCH_GAP_SEC) {
        job->is_found = hook_search(&job->context, job->owner);
        job->searched_at = clock_monotonic_sec();
    }
    job->is_measured = __atomic_load_n(&job->is_found, __ATOMIC_ACQUIRE);
    if (node_measure(&process->node, job, process->watch_fd))
        return;
    bool has_ended = job->slurm_bytes > 0 && (job->is_top_up || (job->is_batch && job->is_first_node));
    bool is_lost = !has_hook && (job->limit_sec > 0 || !job->is_listed) &&
                   clock_epoch_sec() > job->start_epoch_sec +
                                           fmax(job->limit_sec, job->booking.owner[HR_TIME]) +
                                           job->given_sec + LOST_JOB_SEC;
    if (has_ended || is_lost) {
        unlink(ledger_gate_path(job).text);
        unlink(ledger_job_path(job).text);
    }
}

/* A top-up that has run and is gone was cancelled by somebody else, and is made again. */
static void follow_top_up(const struct node_jobs *node) {
    struct ledger_node *ledger = node->ledger;
    bool is_running = false;
    for (const struct node_job *job = node->jobs; job < node->jobs + node->count; job++)
        is_running |= strtoul(job->ledger->context.job_id, NULL, 10) == ledger->top_up_id;
    if (ledger->top_up_has_run && !is_running)
        ledger->top_up_id = 0;
    ledger->top_up_has_run = is_running;
}

static bool is_running(pid_t *command) {
    if (*command > 0 && kill(*command, 0) < 0)
        *command = 0;
    return *command > 0;
}

/* Returns 0 in the child, which wakes the node's process as it ends and does not outlive it. */
static pid_t start_command(struct node_process *process) {
    pid_t pid = fork();
    if (pid == 0) {
        closedir(process->folder);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, SIG_DFL);
    }
    return pid;
}

static _Noreturn void end_command(const struct node_jobs *node) {
    utimensat(AT_FDCWD, ledger_path(node->name, LEDGER_NODE, "").text, NULL, 0);
    _exit(0);
}

static void start_job_commands(struct node_process *process) {
    struct node_jobs *node = &process->node;
    for (struct node_job *job = node->jobs; job < node->jobs + node->count; job++) {
        node_command *command = is_running(&job->command) ? NULL : node_next_command(node, job->ledger);
        if (command && (job->command = start_command(process)) == 0) {
            command(node, job->ledger);
            end_command(node);
        }
    }
}

static bool needs_size(const struct node_jobs *node) {
    bool may_grow = false;
    for (const struct node_job *job = node->jobs; job < node->jobs + node->count; job++)
        may_grow |= job->ledger->memory.booked_bytes < job->ledger->memory.owner_bytes ||
                    job->ledger->rescue_bytes > 0;
    return may_grow && (node->ledger->memory.bytes == 0 ||
                        clock_monotonic_sec() > node->ledger->asked_at + NODE_SIZE_SEC);
}

static bool are_books_settled(const struct node_jobs *node) {
    const struct ledger_node *ledger = node->ledger;
    bool has_top_up = ledger->top_up_id > 0 && clock_monotonic_sec() < ledger->top_up_at + TOP_UP_RENEWAL_SEC;
    return roundup(node->wished_bytes, MIB_BYTES) == ledger->memory.top_up_bytes &&
           (node->wished_bytes == 0 || has_top_up) && !ledger->closing_id && !ledger->is_unsure &&
           ledger->unseen_bytes == 0 && !needs_size(node);
}

static void follow_books(struct node_process *process) {
    const struct node_jobs *node = &process->node;
    uint64_t state = node->wished_bytes * HR_MAX_NODE_JOBS + node->booked_bytes + node->count;
    if (is_running(&process->books_command))
        return;
    follow_top_up(node);
    if (are_books_settled(node) || state != process->books_state)
        process->books_at = process->retry_sec = 0;
    if (are_books_settled(node) || clock_monotonic_sec() < process->books_at)
        return;
    process->books_state = state;
    process->retry_sec = fmin(fmax(2 * process->retry_sec, FIRST_RETRY_SEC), LAST_RETRY_SEC);
    process->books_at = clock_monotonic_sec() + process->retry_sec;
    if ((process->books_command = start_command(process)) == 0) {
        node_update_books(node);
        end_command(node);
    }
}

static void pause_until_due(const struct node_process *process) {
    const struct node_jobs *node = &process->node;
    char events[4096];
    bool is_busy = process->books_command > 0;
    for (const struct node_job *job = node->jobs; job < node->jobs + node->count; job++)
        is_busy |= job->ledger->memory.granted_bytes < job->ledger->memory.owner_bytes || job->command > 0;
    if (poll(&(struct pollfd){process->watch_fd, POLLIN}, 1, is_busy ? BUSY_PAUSE_MS : QUIET_PAUSE_MS) > 0)
        clock_sleep(EVENT_PAUSE_SEC);
    while (read(process->watch_fd, events, sizeof events) > 0)
        continue;
}

/* It ends with the node's last job, once Slurm has no top-up of its own left. */
static bool has_work(struct node_process *process) {
    if (process->node.count > 0)
        process->busy_at = clock_monotonic_sec();
    return process->node.count > 0 || process->books_command > 0 ||
           (!are_books_settled(&process->node) &&
            clock_monotonic_sec() < process->busy_at + EMPTY_PATIENCE_SEC);
}

/* A prolog's variables are of one job, and must not steer the commands that are run for all. */
static void clean_environment(void) {
    static char *kept[4] = {"SLURM_TIME_FORMAT=%s"};
    size_t count = 1;
    for (char **entry = environ; *entry && count < 3; entry++)
        if (has_prefix(*entry, "PATH=") || has_prefix(*entry, "SLURM_CONF="))
            kept[count++] = *entry;
    environ = kept;
}

static void run(const char *name, int folder_fd) {
    struct node_process *process = calloc(1, sizeof *process);
    struct ledger_node *ledger = ledger_map(ledger_path(name, LEDGER_NODE, "").text, 0, sizeof *ledger);
    if (!process || !ledger || !(process->folder = fdopendir(folder_fd)))
        _exit(1);
    process->node.name = name;
    process->node.ledger = ledger;
    process->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    process->busy_at = clock_monotonic_sec();
    inotify_add_watch(process->watch_fd, ledger_path(name, "", "").text, IN_MOVED_TO | IN_DELETE | IN_ATTRIB);
    ledger->is_unsure |= ledger->is_changing;
    for (;; pause_until_due(process)) {
        read_ledger(&process->node, process->folder);
        for (size_t i = 0; i < process->node.count; i++)
            look_at(process, process->node.jobs[i].ledger);
        node_decide(&process->node);
        start_job_commands(process);
        follow_books(process);
        if (!has_work(process))
            _exit(0);
    }
}

void node_keep_running(const char *name) {
    AUTO_CLOSE int fd = open(ledger_path(name, "", "").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    pid_t parent = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? fork() : -1;
    if (parent > 0)
        waitpid(parent, NULL, 0);
    if (parent != 0)
        return;
    if (fork() != 0)
        _exit(0);
    int null_fd = open("/dev/null", O_RDWR);
    for (int i = 0; i <= STDERR_FILENO; i++)
        dup2(null_fd, i);
    descriptors_keep_only((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, fd}, 4);
    setsid();
    prctl(PR_SET_NAME, "headroom-node");
    signal(SIGCHLD, SIG_IGN);
    clean_environment();
    run(name, fd);
}
