/* Learns a user's jobs from Slurm's accounting: those from before headroom was used, and those that it cannot
 * watch. */
#include "slurm/submit/submit.h"

#include "history/history.h"
#include "history/home.h"
#include "history/import/import.h"
#include "job/describe.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "slurm/slurm.h"
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* In the history's folder. It holds the time from which jobs are yet to be read, and is dated at each try. */
#define MARK_FILE "accounting"

/* A loop of submissions must not keep slurmdbd busy. */
#define URGENT_GAP_SEC 10.0
#define USUAL_GAP_SEC 86400.0

#define FIRST_SPAN_SEC (30 * 86400.0)
#define LEAST_SPAN_SEC 86400.0
#define LATE_SEC 600.0 /* slurmdbd can hear of a job late */
#define ANSWER_SEC 300.0
#define MOST_SEC 1800

struct accounting {
    struct history *history;
    double since_sec;
    struct error error;
};

/* A site may limit the span of a query, and a busy user's listing may be too long. Both are met by less. */
static char *list_jobs(struct accounting *accounting, double now_sec) {
    for (double span_sec = now_sec - accounting->since_sec;; span_sec /= 4) {
        char *listing = NULL, span[32], user[32];
        TEXT_SET(span, "%.0f", span_sec);
        TEXT_SET(user, "%u", getuid());
        accounting->since_sec = now_sec - span_sec;
        int result = slurm_ask(SLURM_OWN_RECORD, user, span, ANSWER_SEC, &listing, &accounting->error);
        if (result == 0)
            return listing;
        free(listing);
        if (result == -ENOENT || span_sec < LEAST_SPAN_SEC || strstr(accounting->error.text, "disabled"))
            return NULL;
    }
}

/* sacct leaves out the steps that ended before --starttime, and their memory with them. So the next listing
 * goes back to the start of each job that has not ended, and a job that began before a listing is left out.
 */
static double next_since_sec(const struct accounting *accounting, const char *listing, double now_sec) {
    double since_sec = now_sec - LATE_SEC;
    for (const char *line = listing; (line = strchr(line, '\n'));) {
        line++;
        bool is_open = strncmp(line, "RUNNING|", 8) == 0 || strncmp(line, "SUSPENDED|", 10) == 0;
        since_sec = is_open ? fmin(since_sec, strtod(strchr(line, '|') + 1, NULL) - LATE_SEC) : since_sec;
    }
    return fmax(since_sec, accounting->since_sec);
}

static int store(const struct record *record, void *context) {
    struct accounting *accounting = context;
    if (record->run.job.start_sec < accounting->since_sec)
        return 0;
    int result = history_add(accounting->history, record, &accounting->error);
    return result < 0 ? result : 0;
}

/* Slurm's warnings may come before the listing's first line. */
static int import_listing(struct accounting *accounting, const char *listing) {
    const char *header = strstr(listing, "State|Start|");
    char user[64];
    if (!header || history_open_writable(&accounting->history, &accounting->error) < 0)
        return -1;
    description_find_user(user, sizeof user);
    struct import import = {
        NULL, store, accounting, &accounting->error, .user = user, .written_sec = clock_epoch_sec()};
    int result = import_read_text(&import, header);
    return result < 0 ? result : history_flush(accounting->history, &accounting->error);
}

/* Returns the locked mark, or -1 if no reading is due. */
static int take_turn(double gap_sec) {
    struct home home;
    struct stat status;
    if (home_open(&home, true, &(struct error){""}) < 0)
        return -1;
    AUTO_CLOSE int fd = openat(home.fd, MARK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    home_close(&home);
    bool is_taken = lockf(fd, F_TLOCK, 0) < 0 && (errno == EACCES || errno == EAGAIN);
    if (is_taken || fstat(fd, &status) < 0 ||
        (status.st_size > 0 && fabs(clock_epoch_sec() - (double)status.st_mtime) < gap_sec))
        return -1;
    return fd_take(&fd);
}

static void refresh(double gap_sec) {
    char text[32];
    double now_sec = floor(clock_epoch_sec());
    AUTO_CLOSE int fd = take_turn(gap_sec);
    if (fd < 0 || file_reread(fd, text, sizeof text) < 0)
        return;
    struct accounting accounting = {
        .since_sec = fmin(fmax(strtod(text, NULL), now_sec - FIRST_SPAN_SEC), now_sec - 1)};
    double since_sec = accounting.since_sec;
    AUTO_FREE char *listing = list_jobs(&accounting, now_sec);
    if (listing && import_listing(&accounting, listing) >= 0)
        since_sec = next_since_sec(&accounting, listing, now_sec);
    history_close(accounting.history);
    dprintf(fd, "%12.0f\n", since_sec);
}

/* The process is left to init, so that sbatch has no child that it does not know of. */
void accounting_refresh(bool is_urgent, int wait_msec) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        descriptors_keep_only(&ends[1], 1);
        descriptors_reserve_standard();
        signal(SIGCHLD, SIG_DFL);
        if (setsid() >= 0 && fork() == 0) {
            alarm(MOST_SEC);
            refresh(is_urgent ? URGENT_GAP_SEC : USUAL_GAP_SEC);
        }
        _exit(0);
    }
    close(ends[1]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    poll(&(struct pollfd){ends[0]}, 1, wait_msec);
    close(ends[0]);
}
