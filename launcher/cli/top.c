#include "cli/commands.h"
#include "cli/selection.h"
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

/* Three checkpoints missed. */
#define SILENT_AFTER_SEC 90
#define BAR_COLUMNS 10
#define NOTABLE_CHANCE 0.05
#define LIKELY_CHANCE 0.5

static const struct grid_column columns[] = {
    {"ID", GRID_LEFT, 6},       {"NAME", GRID_NAME},
    {"USER", GRID_NAME, 4},     {"ACCOUNT", GRID_NAME, 10},
    {"HOST", GRID_NAME, 9},     {"ELAPSED", GRID_RIGHT, 5},
    {"NEED", GRID_RIGHT},       {"GRANT", GRID_RIGHT, 1},
    {"CEILING", GRID_RIGHT, 4}, {"USE", GRID_LEFT, 8},
    {"TREND", GRID_LEFT, 3},    {"DONE", GRID_RIGHT, 3},
    {"ENDS IN", GRID_RIGHT, 2}, {"RISK", GRID_LEFT},
    {"AS OF", GRID_RIGHT, 7},   {0},
};

struct live_row {
    char id[64], name[256], host[64], user[64], account[64];
    struct phrase sparkline;
    struct progress progress;
    double start_sec, runtime_sec, ceiling_bytes;
};

struct live_rows {
    const struct terminal *terminal;
    const struct history_filter *filter;
    bool is_site;
    struct live_row *items;
    size_t count;
};

static int collect(const struct record *record, void *context) {
    struct live_rows *jobs = context;
    if (record->run.status != HR_RUNNING || !history_filter_accepts(jobs->filter, record))
        return 0;
    if (!ARRAY_GROW(jobs->items, jobs->count))
        return -ENOMEM;
    struct live_row *job = &jobs->items[jobs->count++];
    *job = (struct live_row){.sparkline = chart_sparkline(record, jobs->terminal),
                             record->progress,
                             record->run.job.start_sec,
                             record->run.runtime_sec,
                             (double)record->limits.ceiling_bytes};
    const char *account = hr_job_text(&record->run.job, HR_ATTR_ACCOUNT);
    TEXT_ADD(job->id, "%s",
             jobs->is_site && record->scheduler_job ? record->scheduler_job : record->run.job.id);
    TEXT_ADD(job->user, "%s", jobs->is_site && record->run.job.user ? record->run.job.user : "");
    TEXT_ADD(job->account, "%s", jobs->is_site && account ? account : "");
    snprintf(job->name, sizeof job->name, "%s", record->run.job.name ? record->run.job.name : "");
    snprintf(job->host, sizeof job->host, "%s", record->run.host ? record->run.host : "");
    return 0;
}

static int collect_packed(const struct packed *packed, void *context) {
    return packed_visit(packed, false, collect, context);
}

/* The resource whose ceiling the job is most likely to pass. */
static enum hr_resource riskiest(const struct hr_forecast *forecast) {
    enum hr_resource found = 0;
    for (enum hr_resource resource = 1; resource < HR_RESOURCE_COUNT; resource++)
        found = hr_forecast_risk(forecast, resource).chance > hr_forecast_risk(forecast, found).chance
                    ? resource
                    : found;
    return found;
}

static double chance_of(const struct live_row *job) {
    return fmin(hr_forecast_risk(&job->progress.forecast, riskiest(&job->progress.forecast)).chance, 1);
}

/* In coarse steps, so that rows do not swap at every refresh. */
static int compare_jobs(const void *left, const void *right) {
    const struct live_row *a = left, *b = right;
    int by_risk = (chance_of(b) >= NOTABLE_CHANCE) + (chance_of(b) >= LIKELY_CHANCE) -
                  (chance_of(a) >= NOTABLE_CHANCE) - (chance_of(a) >= LIKELY_CHANCE);
    return by_risk                        ? by_risk
           : a->start_sec != b->start_sec ? (a->start_sec > b->start_sec ? 1 : -1)
                                          : strcmp(a->id, b->id);
}

static int by_id_then_fullest(const void *left, const void *right) {
    const struct live_row *a = left, *b = right;
    int order = strcmp(a->id, b->id);
    return order ? order
                 : (a->progress.need_bytes < b->progress.need_bytes) -
                       (a->progress.need_bytes > b->progress.need_bytes);
}

/* Each node of a job tells the site of its own part. */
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

/* The need, then the rest of the grant, then the rest of the ceiling. */
static void add_bar(struct grid *grid, const struct live_row *job, const struct terminal *terminal) {
    static const char *const glyphs[][3] = {{"#", "-", "."}, {"█", "▒", "·"}};
    double need = (double)job->progress.need_bytes, grant = (double)job->progress.grant.memory_bytes;
    double whole = job->ceiling_bytes > 0 ? job->ceiling_bytes : grant;
    struct phrase bar = {"-"};
    char *end = bar.text;
    for (int i = 0; i < BAR_COLUMNS && whole > 0; i++) {
        double level = whole * (i + 0.5) / BAR_COLUMNS;
        end = stpcpy(end, glyphs[terminal->unicode][level <= need ? 0 : level <= grant ? 1 : 2]);
    }
    grid_add(grid, INK_BLUE, "%s", bar.text);
}

static void add_end(struct grid *grid, const struct live_row *job, double elapsed_sec) {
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

static void add_risk(struct grid *grid, const struct live_row *job) {
    const struct hr_forecast *forecast = &job->progress.forecast;
    double chance = chance_of(job);
    if (chance < NOTABLE_CHANCE)
        grid_add(grid, INK_DIM, forecast->peak_bytes.p90 > 0 ? "low" : "?");
    else
        grid_add(grid, chance >= LIKELY_CHANCE ? INK_RED : INK_YELLOW, "%s %.0f%%",
                 riskiest(forecast) == HR_MEMORY ? "OOM" : hr_resource_describe(riskiest(forecast))->noun,
                 100 * chance);
}

static void add_job(struct grid *grid, const struct live_row *job, const struct terminal *terminal) {
    const struct progress *progress = &job->progress;
    double age_sec = progress->updated_sec > 0 ? fmax(clock_epoch_sec() - progress->updated_sec, 0) : 0;
    bool silent = age_sec > SILENT_AFTER_SEC;
    double elapsed_sec = job->runtime_sec + (progress->paused || silent ? 0 : age_sec);
    grid_add_text(grid, job->id);
    grid_add_text(grid, job->name);
    grid_add_text(grid, job->user);
    grid_add_text(grid, job->account);
    grid_add_text(grid, job->host);
    grid_add_text(grid, elapsed_format(elapsed_sec).text);
    grid_add_size(grid, (double)progress->need_bytes);
    grid_add_size(grid, (double)progress->grant.memory_bytes);
    grid_add_size(grid, job->ceiling_bytes);
    add_bar(grid, job, terminal);
    grid_add(grid, INK_BLUE, "%s", job->sparkline.text[0] ? job->sparkline.text : "-");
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

static void print_totals(const struct live_rows *jobs, size_t shown, const struct terminal *terminal) {
    double need = 0, grant = 0;
    char line[160] = "";
    for (size_t i = 0; i < jobs->count; i++) {
        need += (double)jobs->items[i].progress.need_bytes;
        grant += (double)jobs->items[i].progress.grant.memory_bytes;
    }
    TEXT_ADD(line, jobs->count ? "%zu running: need %s, granted %s" : "no job is running", jobs->count,
             size_format(need).text, size_format(grant).text);
    if (shown < jobs->count)
        TEXT_ADD(line, " (%zu not shown)", jobs->count - shown);
    int length = (int)strlen(line);
    terminal_put_fitted(terminal, line,
                        terminal->columns > 0 && length > terminal->columns ? terminal->columns : length,
                        false);
    fputc('\n', terminal->out);
}

/* Prints the running jobs, those most at risk first, in at most `most_lines` lines; 0 is no limit. */
static int live_print(const struct run_selection *selection, const struct terminal *terminal, int most_lines,
                      struct error *error) {
    const struct history_filter filter = selection_filter(selection);
    struct live_rows jobs = {terminal, &filter, selection->site};
    int result = selection->site ? collect_site(selection->site, &jobs, error)
                                 : history_each_running(collect, &jobs, error);
    AUTO_FREE struct live_row *items = jobs.items;
    CLEANUP(grid_destroy) struct grid grid = grid_create(columns);
    if (result < 0)
        return result;
    size_t shown = most_lines > 0 ? (size_t)fmin(fmax(most_lines - 2, 0), (double)jobs.count) : jobs.count;
    print_totals(&jobs, shown, terminal);
    if (!items)
        return 0;
    qsort(items, jobs.count, sizeof *items, compare_jobs);
    for (size_t i = 0; i < shown; i++)
        add_job(&grid, &items[i], terminal);
    grid_print(&grid, terminal);
    return 0;
}

struct top_options {
    struct run_selection selection;
    double interval_sec;
    bool once;
};

static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .offset = offsetof(struct top_options, selection), .group = reading_options},
    {"interval", OPTION_DURATION, offsetof(struct top_options, interval_sec), "DURATION",
     "time between updates (default: 1s, or 5s for a site)"},
    {"once", OPTION_FLAG, offsetof(struct top_options, once), NULL, "print the table once, as into a pipe"},
    {0},
};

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
static int draw(const struct run_selection *selection, struct error *error) {
    struct terminal terminal = terminal_detect();
    AUTO_FREE char *frame = NULL;
    size_t size;
    if (!(terminal.out = open_memstream(&frame, &size)))
        return error_set(error, -ENOMEM, "out of memory");
    int result = live_print(selection, &terminal, terminal.rows - 1, error);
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

static int watch(const struct top_options *settings, struct error *error) {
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
    while ((result = draw(&settings->selection, error)) == 0 &&
           wait_for_next(&screen, settings->interval_sec))
        ;
    screen_leave(&screen);
    return result;
}

static int top_main(int argc, char **argv) {
    struct top_options settings = {0};
    if (*options_parse(&command_top, argc, argv, &settings))
        return options_refuse(&command_top, "top takes no operand");
    if (settings.interval_sec == 0)
        settings.interval_sec = settings.selection.site ? 5 : 1;
    struct terminal terminal = terminal_detect();
    struct error error;
    bool once = settings.once || !terminal_is_capable(STDOUT_FILENO);
    return command_conclude(
        once ? live_print(&settings.selection, &terminal, 0, &error) : watch(&settings, &error), &error);
}

const struct command command_top = {
    .name = "top",
    .summary = "Watch the running jobs: need, grant, forecast end and risk",
    .options = options,
    .main = top_main,
};
