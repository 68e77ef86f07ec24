#include "scheduler/inquiry.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/process.h"
#include "scheduler/template.h"
#include "text/options.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#define BACKGROUND_SEC 60.0
#define READ_BYTES 65536

/* Enough for a listing of 400,000 pending jobs. */
#define MAX_ANSWER_BYTES (256 * MIB)
#define NOT_FOUND_STATUS 127

/* Has `env` take out each variable whose name matches one of the patterns. */
static void unset_variables(struct argv *argv, const char *patterns) {
    struct template_words words;
    size_t first = argv->count;
    if (!patterns || !template_expand(&words, patterns, "", ""))
        return;
    for (char **entry = environ; *entry; entry++) {
        char name[128], **pattern = words.at;
        TEXT_SET(name, "%.*s", (int)strcspn(*entry, "="), *entry);
        while (*pattern && fnmatch(*pattern, name, 0) != 0)
            pattern++;
        if (*pattern && argv->count == first)
            argv_add(argv, "/usr/bin/env");
        if (*pattern)
            argv_add_all(argv, (const char *[]){"-u", name, NULL});
    }
}

/* Sets the inquiry's `pid`, unless the command cannot be started. A job that requeues itself gets SIGTERM in
 * every process, and its commands must still finish. */
static void start(struct inquiry *inquiry, char *const *words, const char *errors) {
    CLEANUP(argv_release) struct argv argv = {0};
    int ends[2];
    argv_add_all(&argv, (const char *[]){"/bin/sh", "-c", NULL});
    argv_add(&argv, "trap '' TERM; unset _; exec 2>%s; exec \"$0\" \"$@\"", errors);
    unset_variables(&argv, inquiry->job.scheduler->ignored_variables);
    argv_add_all(&argv, (const char *const *)words);
    if (argv.out_of_memory || pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = spawn_aside(argv.words, NULL, ends[1]);
    close(ends[1]);
    inquiry->fd = ends[0];
    inquiry->length = 0;
    if (pid > 0)
        inquiry->pid = pid;
    else
        fd_close(&inquiry->fd);
}

/* A command whose output is still open has not ended, so its pid is still its own to kill. */
static void finish(struct inquiry *inquiry, bool is_cut_off) {
    if (is_cut_off)
        kill(-inquiry->pid, SIGKILL);
    fd_close(&inquiry->fd);
    if (inquiry->wait_sec > 0)
        waitpid(inquiry->pid, &inquiry->wait_status, 0);
    inquiry->pid = 0;
    inquiry->has_given_up |= is_cut_off;
}

static void collect(struct inquiry *inquiry, char **answer) {
    double until_sec = clock_monotonic_sec() + inquiry->wait_sec;
    while (inquiry->pid) {
        double now_sec = clock_monotonic_sec();
        if (poll(&(struct pollfd){inquiry->fd, POLLIN}, 1,
                 (int)(1000 * fmin(fmax(until_sec - now_sec, 0), 1))) < 1) {
            if (now_sec > (inquiry->wait_sec > 0 ? until_sec : inquiry->start_sec + BACKGROUND_SEC))
                finish(inquiry, true);
            else if (inquiry->wait_sec == 0)
                return;
            continue;
        }
        char *grown =
            inquiry->length < MAX_ANSWER_BYTES ? realloc(*answer, inquiry->length + READ_BYTES + 1) : NULL;
        ssize_t count = grown ? read(inquiry->fd, grown + inquiry->length, READ_BYTES) : -1;
        inquiry->length += count > 0 ? (size_t)count : 0;
        if (grown)
            (*answer = grown)[inquiry->length] = '\0';
        if (count <= 0)
            finish(inquiry, count < 0);
    }
}

const char *inquiry_ask(struct inquiry *inquiry, unsigned command, const char *argument) {
    struct template_words words;
    if (inquiry->next == inquiry->count) {
        if (inquiry->pid || inquiry->has_given_up || !ARRAY_GROW(inquiry->answers, inquiry->count))
            return NULL;
        inquiry->answers[inquiry->count++] =
            inquiry->relay ? inquiry->relay(inquiry->context, command, argument) : NULL;
        if (!inquiry->relay &&
            template_expand(&words, inquiry->job.scheduler->commands[command], inquiry->job.job_id, argument))
            start(inquiry, words.at, "/dev/null");
    }
    char **answer = &inquiry->answers[inquiry->next++];
    if (inquiry->next == inquiry->count)
        collect(inquiry, answer);
    bool is_whole = inquiry->next < inquiry->count || !inquiry->pid;
    return is_whole && *answer ? *answer + strspn(*answer, " \t\n") : NULL;
}

bool inquiry_advance(struct inquiry *inquiry, unsigned topics, struct job_status *status) {
    const struct scheduler *scheduler = inquiry->job.scheduler;
    if (inquiry->count == 0) {
        inquiry->start_sec = clock_monotonic_sec();
        inquiry->start_epoch_sec = clock_epoch_sec();
    }
    inquiry->next = 0;
    if (topics & scheduler->topics)
        scheduler->ask(inquiry, topics & scheduler->topics, status);
    return !inquiry->pid;
}

void inquiry_reset(struct inquiry *inquiry) {
    if (inquiry->pid)
        finish(inquiry, poll(&(struct pollfd){inquiry->fd, 0}, 1, 0) == 0);
    while (inquiry->count > 0)
        free(inquiry->answers[--inquiry->count]);
    free(inquiry->answers);
    inquiry->answers = NULL;
    inquiry->has_given_up = false;
}

bool inquiry_is_possible(const struct allocation *allocation) {
    return allocation->scheduler && allocation->scheduler->topics & TOPIC_TIME_LEFT &&
           isdigit((unsigned char)allocation->job_id[0]);
}

/* The program that `env` is to run, or else the first word. */
static const char *program_of(char *const *words) {
    size_t at = strcmp(words[0], "env") == 0;
    while (at > 0 && strchr(words[at], '='))
        at++;
    return words[at];
}

int inquiry_run_within(const struct scheduler *scheduler, char *const *words, double wait_sec, char **output,
                       struct error *error) {
    struct inquiry inquiry = {{scheduler}, .wait_sec = wait_sec, .wait_status = -1};
    start(&inquiry, words, "&1");
    collect(&inquiry, output);
    int status = inquiry.wait_status;
    const char *program = program_of(words);
    if (inquiry.length >= MAX_ANSWER_BYTES)
        return error_set(error, -EFBIG, "%s printed more than %s", program,
                         size_format(MAX_ANSWER_BYTES).text);
    if (inquiry.has_given_up && isfinite(wait_sec))
        return error_set(error, -ETIMEDOUT, "%s gave no answer in %.0f s", program, wait_sec);
    if (status < 0 || !*output)
        return error_errno(error, -EAGAIN, "cannot run %s", program);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND_STATUS)
        return error_set(error, -ENOENT, "cannot run %s: is %s installed here?", program, scheduler->title);
    for (char *newline = *output; status != 0 && (newline = strchr(newline, '\n'));)
        *newline = newline[1] ? ' ' : '\0';
    return status == 0 ? 0 : error_set(error, -EIO, "%s failed: %s", program, *output);
}
