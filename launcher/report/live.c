#include "report/live.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "report/chart.h"
#include "report/grid.h"
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <termios.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"

/* A job that has missed three checkpoints is shown as silent. */
#define SILENT_AFTER_SEC 90
#define BAR_COLUMNS 10
#define NOTABLE_CHANCE 0.05
#define LIKELY_CHANCE 0.5

enum { COLUMN_ID, COLUMN_JOB, COLUMN_NAME, COLUMN_USER };

static const struct grid_column columns[] = {
    {"ID", GRID_LEFT, 8},
    {"JOB", GRID_LEFT, 1},
    {"NAME", GRID_NAME},
    {"USER", GRID_NAME, 5},
    {"ACCOUNT", GRID_NAME, 12},
    {"HOST", GRID_NAME, 11},
    {"ATTEMPT", GRID_RIGHT, 2},
    {"REQUEST", GRID_LEFT, 2},
    {"ELAPSED", GRID_RIGHT, 6},
    {"NEED", GRID_RIGHT},
    {"RESERVED", GRID_RIGHT, 5},
    {"LIMIT", GRID_RIGHT, 7},
    {"USE", GRID_LEFT, 10},
    {"TREND", GRID_LEFT, 7},
    {"DONE", GRID_RIGHT, 4},
    {"ENDS IN", GRID_RIGHT, 3},
    {"RISK", GRID_LEFT},
    {"AS OF", GRID_RIGHT, 9},
    {0},
};

/* What a row is sorted and summed by. */
struct live_row {
    size_t first_cell;
    const char *id, *user; /* those of its cells */
    int risk;              /* in coarse steps, so that rows do not swap at every refresh */
    double start_sec, need_bytes, reserved_bytes;
};

struct live_rows {
    const struct live_view *view;
    const struct terminal *terminal;
    struct grid grid; /* in the order in which the jobs were found */
    struct live_row *items;
    size_t count;
};

/* The resource whose limit the job is most likely to pass. */
static enum hr_resource riskiest(const struct hr_forecast *forecast) {
    enum hr_resource found = 0;
    for (enum hr_resource resource = 1; resource < HR_RESOURCE_COUNT; resource++)
        found = hr_forecast_risk(forecast, resource).chance > hr_forecast_risk(forecast, found).chance
                    ? resource
                    : found;
    return found;
}

static double chance_of(const struct record *job) {
    return fmin(hr_forecast_risk(&job->progress.forecast, riskiest(&job->progress.forecast)).chance, 1);
}

/* A scheduler reserves at least a job's request, whatever headroom forecasts. */
static double reserved_bytes(const struct record *job) {
    return fmax((double)job->progress.grant.memory_bytes,
                text_is(job->mode, "scheduler") ? (double)job->run.job.requested_bytes : 0);
}

/* The need, then the rest of what is reserved, then the rest of the limit. */
static void add_bar(struct grid *grid, const struct record *job, const struct terminal *terminal) {
    static const char *const glyphs[][3] = {{"#", "-", "."}, {"█", "▒", "·"}};
    double need = (double)job->progress.need_bytes, grant = reserved_bytes(job);
    double whole = job->limits.ceiling_bytes > 0 ? (double)job->limits.ceiling_bytes : grant;
    struct phrase bar = {"-"};
    char *end = bar.text;
    for (int i = 0; i < BAR_COLUMNS && whole > 0; i++) {
        double level = whole * (i + 0.5) / BAR_COLUMNS;
        end = stpcpy(end, glyphs[terminal->unicode][level <= need ? 0 : level <= grant ? 1 : 2]);
    }
    grid_add(grid, INK_BLUE, "%s", bar.text);
}

static void add_end(struct grid *grid, const struct record *job, double elapsed_sec) {
    const struct hr_range *runtime = &job->progress.forecast.runtime_sec;
    if (job->progress.paused)
        grid_add(grid, INK_YELLOW, "paused");
    else if (runtime->p90 <= elapsed_sec)
        grid_add_text(grid, runtime->p90 > 0 ? "overdue" : "?");
    else
        grid_add_text(
            grid,
            duration_range_format(fmax(runtime->p50 - elapsed_sec, 0), runtime->p90 - elapsed_sec).text);
}

static void add_risk(struct grid *grid, const struct record *job) {
    const struct hr_forecast *forecast = &job->progress.forecast;
    double chance = chance_of(job);
    if (chance < NOTABLE_CHANCE)
        grid_add(grid, INK_DIM, forecast->peak_bytes.p90 > 0 ? "low" : "?");
    else
        grid_add(grid, chance >= LIKELY_CHANCE ? INK_RED : INK_YELLOW, "%s %.0f%%",
                 riskiest(forecast) == HR_MEMORY ? "OOM" : hr_resource_describe(riskiest(forecast))->noun,
                 100 * chance);
}

static void add_job(struct grid *grid, const struct record *job, bool is_site) {
    const struct hr_job *about = &job->run.job;
    grid_add_text(grid, is_site && scheduler_id(job) ? NULL : about->id);
    grid_add_text(grid, scheduler_id(job));
    grid_add_text(grid, about->name);
    grid_add_text(grid, is_site ? about->user : NULL);
    grid_add_text(grid, is_site ? hr_job_text(about, HR_ATTR_ACCOUNT) : NULL);
    grid_add_text(grid, job->run.host);
    grid_add_text(grid, attempt_format(job).text);
    grid_add_text(grid, asked_format(job).text);
}

static void add_progress(struct grid *grid, const struct record *job, const struct terminal *terminal) {
    const struct progress *progress = &job->progress;
    double age_sec = progress->updated_sec > 0 ? fmax(clock_epoch_sec() - progress->updated_sec, 0) : 0;
    bool silent = age_sec > SILENT_AFTER_SEC;
    double elapsed_sec = job->run.runtime_sec + (progress->paused || silent ? 0 : age_sec);
    grid_add_text(grid, elapsed_format(elapsed_sec).text);
    grid_add_size(grid, (double)progress->need_bytes);
    grid_add_size(grid, reserved_bytes(job));
    grid_add_size(grid, (double)job->limits.ceiling_bytes);
    add_bar(grid, job, terminal);
    grid_add(grid, INK_BLUE, "%s", chart_sparkline(job, terminal).text);
    grid_add_text(grid, progress_format(&progress->forecast).text);
    add_end(grid, job, elapsed_sec);
    if (silent && !progress->paused)
        grid_add(grid, INK_YELLOW, "silent");
    else
        add_risk(grid, job);
    if (silent)
        grid_add(grid, INK_YELLOW, "%s ago", duration_format(age_sec).text);
    else
        grid_add(grid, INK_DIM, "%2.0f s ago", age_sec);
}

static int collect(const struct record *job, void *context) {
    struct live_rows *jobs = context;
    size_t first = jobs->grid.cell_count;
    if (job->run.status != HR_RUNNING || !history_filter_accepts(&jobs->view->filter, job))
        return 0;
    add_job(&jobs->grid, job, jobs->view->site);
    add_progress(&jobs->grid, job, jobs->terminal);
    if (jobs->grid.out_of_memory || !ARRAY_GROW(jobs->items, jobs->count))
        return -ENOMEM;
    const struct grid_cell *cells = jobs->grid.cells + first;
    jobs->items[jobs->count++] =
        (struct live_row){first,
                          cells[scheduler_id(job) ? COLUMN_JOB : COLUMN_ID].text,
                          cells[COLUMN_USER].text,
                          (chance_of(job) >= NOTABLE_CHANCE) + (chance_of(job) >= LIKELY_CHANCE),
                          job->run.job.start_sec,
                          (double)job->progress.need_bytes,
                          reserved_bytes(job)};
    return 0;
}

static int collect_packed(const struct packed *packed, void *context) {
    return packed_visit(packed, false, collect, context);
}

static int by_risk(const void *left, const void *right) {
    const struct live_row *a = left, *b = right;
    int order = a->risk != b->risk ? b->risk - a->risk : ORDER(a->start_sec, b->start_sec);
    return order ? order : strcmp(a->id, b->id);
}

static int by_id_then_fullest(const void *left, const void *right) {
    const struct live_row *a = left, *b = right;
    return strcmp(a->id, b->id) != 0 ? strcmp(a->id, b->id) : ORDER(b->need_bytes, a->need_bytes);
}

/* Each node of a job tells the site of its own part, and only the fullest is kept. */
static int collect_site(const char *site, struct live_rows *jobs, struct error *error) {
    int result = site_each_watched(site, collect_packed, jobs);
    size_t kept = 0;
    if (jobs->count > 0)
        qsort(jobs->items, jobs->count, sizeof *jobs->items, by_id_then_fullest);
    for (size_t i = 0; i < jobs->count; i++)
        if (kept == 0 || strcmp(jobs->items[kept - 1].id, jobs->items[i].id) != 0 ||
            strcmp(jobs->items[kept - 1].user, jobs->items[i].user) != 0)
            jobs->items[kept++] = jobs->items[i];
    jobs->count = kept;
    return result < 0 ? error_errno(error, result, "cannot read the site history in %s", site) : 0;
}

static void print_totals(const struct live_rows *jobs, size_t shown, const struct terminal *terminal) {
    double need = 0, reserved = 0;
    char line[160] = "";
    for (size_t i = 0; i < jobs->count; i++) {
        need += jobs->items[i].need_bytes;
        reserved += jobs->items[i].reserved_bytes;
    }
    TEXT_ADD(line, jobs->count ? "%zu running: need %s, reserved %s" : "no job is running under headroom",
             jobs->count, size_format(need).text, size_format(reserved).text);
    if (shown < jobs->count)
        TEXT_ADD(line, " (%zu not shown)", jobs->count - shown);
    int length = (int)strlen(line);
    terminal_put_fitted(terminal, line,
                        terminal->columns > 0 && length > terminal->columns ? terminal->columns : length,
                        false);
    fputc('\n', terminal->out);
}

int live_print(const struct live_view *view, const struct terminal *terminal, int most_lines,
               struct error *error) {
    struct live_rows jobs = {view, terminal, grid_create(columns)};
    CLEANUP(grid_destroy) struct grid sorted = grid_create(columns);
    int result =
        view->site ? collect_site(view->site, &jobs, error) : history_each_running(collect, &jobs, error);
    size_t shown = most_lines > 0 ? (size_t)fmin(fmax(most_lines - 2, 0), (double)jobs.count) : jobs.count;
    if (result >= 0)
        print_totals(&jobs, shown, terminal);
    if (result >= 0 && jobs.count > 0) {
        qsort(jobs.items, jobs.count, sizeof *jobs.items, by_risk);
        for (size_t i = 0; i < shown; i++)
            grid_add_row(&sorted, jobs.grid.cells + jobs.items[i].first_cell);
        grid_print(&sorted, terminal);
    }
    free(jobs.items);
    grid_destroy(&jobs.grid);
    return result < 0 ? result : 0;
}

struct screen {
    struct termios saved;
    bool has_keyboard;
    int signal_fd;
};

static void screen_enter(struct screen *screen) {
    screen->has_keyboard = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    struct termios keys = screen->saved;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    fputs(ENTER_SCREEN, stdout);
}

static void screen_leave(const struct screen *screen) {
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
}

/* Each line overwrites the last frame's, since clearing the screen first would flicker. */
static int draw(const struct live_view *view, struct error *error) {
    struct terminal terminal = terminal_detect();
    AUTO_FREE char *frame = NULL;
    size_t size;
    if (!(terminal.out = open_memstream(&frame, &size)))
        return error_set(error, -ENOMEM, "out of memory");
    int result = live_print(view, &terminal, terminal.rows - 1, error);
    fclose(terminal.out);
    fputs("\033[H", stdout);
    for (char *rest = frame, *line; (line = strsep(&rest, "\n"));)
        printf(rest ? "\033[2K%s\n" : "\033[J%s", line);
    fflush(stdout);
    return result;
}

/* Returns false when it is time to leave. */
static bool wait_for_next(struct screen *screen, double interval_sec) {
    struct pollfd sources[] = {{screen->signal_fd, POLLIN},
                               {screen->has_keyboard ? STDIN_FILENO : -1, POLLIN}};
    struct signalfd_siginfo received;
    char key;
    poll(sources, COUNT_OF(sources), (int)fmin(ceil(interval_sec * 1000), 3600000));
    if (sources[1].revents && (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q'))
        return false;
    if (!sources[0].revents || read(screen->signal_fd, &received, sizeof received) < 0)
        return true;
    if (received.ssi_signo == SIGTSTP) {
        screen_leave(screen);
        raise(SIGSTOP);
        screen_enter(screen);
    }
    return received.ssi_signo == SIGTSTP || received.ssi_signo == SIGWINCH;
}

int live_watch(const struct live_view *view, double interval_sec, struct error *error) {
    static const int watched[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&signals, watched[i]);
    AUTO_CLOSE int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0)
        return error_errno(error, -errno, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct screen screen = {.signal_fd = signal_fd};
    int result;
    screen_enter(&screen);
    while ((result = draw(view, error)) == 0 && wait_for_next(&screen, interval_sec))
        ;
    screen_leave(&screen);
    return result;
}
