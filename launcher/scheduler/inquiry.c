#include "scheduler/inquiry.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/spawn.h"
#include "scheduler/notation.h"
#include "scheduler/slurm_limits.h"
#include "text/message.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define SHELL_WORDS 4
#define MAX_WORDS 12

/* The user's variables would filter or reword what the commands print. */
static const char wrapper[] = "unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS "
                              "SQUEUE_STATES SQUEUE_USERS SQUEUE_FORMAT2; export SLURM_TIME_FORMAT=%s; "
                              "exec 2>/dev/null; exec \"$@\"";

static const char slurm_in_full[] =
    SLURM_LIMITS_FUNCTIONS "squeue -h -j \"$0\" -o %L || exit\n"
                           "scontrol show job \"$0\" | grep -Eo '\\<MinMemory(Node|CPU)=[^ ]+'\n"
                           "job_limits \"$0\"";

int inquiry_start(struct inquiry *inquiry, const char *const *words) {
    const char *argv[SHELL_WORDS + MAX_WORDS + 1] = {"/bin/sh", "-c", wrapper, "sh"};
    for (size_t i = 0; i < MAX_WORDS && words[i]; i++)
        argv[SHELL_WORDS + i] = words[i];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int read_fd = ends[0];
    pid_t pid = spawn_aside((char *const *)argv, NULL, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return pid;
    *inquiry = (struct inquiry){pid, fd_take(&read_fd), clock_monotonic_sec()};
    return 0;
}

bool inquiry_collect(struct inquiry *inquiry, double patience_sec) {
    double until_sec = clock_monotonic_sec() + patience_sec;
    while (inquiry->pid && poll(&(struct pollfd){inquiry->fd, POLLIN}, 1,
                                (int)(1000 * fmax(until_sec - clock_monotonic_sec(), 0))) == 1) {
        ssize_t count = read(inquiry->fd, inquiry->answer + inquiry->length,
                             sizeof inquiry->answer - 1 - inquiry->length);
        inquiry->length += (size_t)MAX(count, 0);
        if (count <= 0) {
            fd_close(&inquiry->fd);
            inquiry->pid = 0;
        }
    }
    return !inquiry->pid;
}

/* A command whose output is still open has not ended, so its number is still its own. */
void inquiry_abandon(struct inquiry *inquiry) {
    if (inquiry_collect(inquiry, 0))
        return;
    kill(-inquiry->pid, SIGKILL);
    fd_close(&inquiry->fd);
    inquiry->pid = 0;
}

bool inquiry_is_possible(const struct allocation *allocation) {
    enum request_syntax syntax = allocation->syntax;
    return isdigit((unsigned char)allocation->job_id[0]) &&
           (syntax == SYNTAX_SLURM || syntax == SYNTAX_PBS || syntax == SYNTAX_LSF ||
            allocation->start_epoch_sec > 0);
}

int inquiry_ask_standing(struct inquiry *inquiry, const struct allocation *allocation, bool in_full) {
    const char *id = allocation->job_id;
    char number[sizeof allocation->job_id];
    snprintf(number, sizeof number, "%.*s", (int)strcspn(id, "."), id);
    const char *const commands[][7] = {[SYNTAX_SLURM] = {"squeue", "-h", "-j", id, "-o", "%L"},
                                       [SYNTAX_PBS] = {"qstat", "-f", id},
                                       [SYNTAX_LSF] = {"bjobs", "-noheader", "-o", "time_left", id},
                                       [SYNTAX_GRID_ENGINE] = {"qstat", "-j", number}};
    if (in_full && allocation->syntax == SYNTAX_SLURM && *allocation->queue)
        return inquiry_start(inquiry, (const char *[]){"/bin/sh", "-c", slurm_in_full, id, NULL});
    return inquiry_start(inquiry, commands[allocation->syntax]);
}

/* Slurm calls the time left INVALID once it is negative. */
static struct standing read_slurm(const char *answer) {
    bool is_endless = strncmp(answer, "UNLIMITED", strlen("UNLIMITED")) == 0;
    bool is_over = strncmp(answer, "INVALID", strlen("INVALID")) == 0;
    const char *per_cpu = notation_find(answer, "MinMemoryCPU");
    const char *memory = *per_cpu ? per_cpu : notation_find(answer, "MinMemoryNode");
    double bytes = (double)notation_size(memory, SYNTAX_SLURM);
    return (struct standing){is_endless || is_over || isdigit((unsigned char)*answer),
                             is_endless ? INFINITY : notation_clock_sec(answer),
                             *memory && bytes == 0 ? INFINITY : bytes,
                             *per_cpu ? MEMORY_PER_CPU : MEMORY_PER_NODE, slurm_limits_read_sec(answer)};
}

/* The time used is refreshed only every few minutes, so the start counts where it shows more. */
static double pbs_used_sec(const char *answer, double now_epoch_sec) {
    struct tm start = {.tm_isdst = -1};
    double used_sec = notation_clock_sec(notation_find(answer, "resources_used.walltime"));
    if (!strptime(notation_find(answer, "stime"), "%a %b %d %H:%M:%S %Y", &start))
        return used_sec;
    double since_sec = now_epoch_sec - (double)mktime(&start);
    /* A far larger gap is time spent suspended, which PBS does not count. */
    return since_sec > used_sec && since_sec < used_sec + 600 ? since_sec : used_sec;
}

/* qstat folds a long value with a newline and a tab. */
static void read_pbs_chunks(const char *answer, struct standing *standing) {
    const char *value = notation_find(answer, "Resource_List.select");
    for (const char *lead = "select="; *value; lead = "") {
        int length = (int)strcspn(value, "\n");
        TEXT_ADD(standing->chunks, "%s%.*s", lead, length, value);
        value = strncmp(value + length, "\n\t", 2) == 0 ? value + length + 2 : "";
    }
}

static struct standing read_pbs(const char *answer, double now_epoch_sec) {
    double limit_sec = notation_clock_sec(notation_find(answer, "Resource_List.walltime"));
    bool has_one_node = notation_amount(notation_find(answer, "Resource_List.nodect")) <= 1;
    struct standing standing = {
        *notation_find(answer, "job_state"),
        limit_sec > 0 ? limit_sec - pbs_used_sec(answer, now_epoch_sec) : INFINITY,
        has_one_node ? (double)notation_size(notation_find(answer, "Resource_List.mem"), SYNTAX_PBS) : 0,
        *notation_find(answer, "Resource_List.pmem") ? MEMORY_PER_CPU : MEMORY_PER_NODE};
    if (standing.memory_bytes > 0)
        standing.basis = MEMORY_PER_NODE;
    read_pbs_chunks(answer, &standing);
    return standing;
}

/* "1:05 L" is hours and minutes to the run limit. E marks a mere estimate, and "-" no limit. */
static struct standing read_lsf(const char *answer) {
    const char *mark = answer + strspn(answer, "0123456789: ");
    if (*answer == '-' || (mark > answer && *mark == 'E'))
        return (struct standing){true, INFINITY};
    return (struct standing){mark > answer && *mark == 'L', 60 * notation_clock_sec(answer)};
}

/* The requests are one line, such as "hard resource_list:   h_rt=3600,h_vmem=4G". */
static struct standing read_grid_engine(const char *answer, double used_sec) {
    static const char *const keys[] = {" h_rt=", ",h_rt=", " s_rt=", ",s_rt="};
    const char *line = strstr(answer, "\nhard resource_list:");
    double limit_sec = INFINITY;
    for (size_t i = 0; line && i < COUNT_OF(keys); i++) {
        const char *key = memmem(line, strcspn(line + 1, "\n") + 1, keys[i], strlen(keys[i]));
        double given_sec = key ? notation_clock_sec(key + strlen(keys[i])) : 0;
        limit_sec = given_sec > 0 ? fmin(limit_sec, given_sec) : limit_sec;
    }
    return (struct standing){strstr(answer, "job_number:"), limit_sec - used_sec};
}

struct standing inquiry_read_standing(const char *answer, enum request_syntax syntax, double now_sec) {
    answer += strspn(answer, " \t\n");
    return syntax == SYNTAX_SLURM ? read_slurm(answer)
           : syntax == SYNTAX_PBS ? read_pbs(answer, now_sec)
           : syntax == SYNTAX_LSF ? read_lsf(answer)
                                  : read_grid_engine(answer, now_sec);
}
