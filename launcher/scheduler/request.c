#include "scheduler/request.h"

#include "os/cleanup.h"
#include "text/units.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const request_syntax_names[] = {"slurm",    "pbs",       "lsf",      "sge", "htcondor",
                                            "nextflow", "snakemake", "headroom", NULL};

enum clock_style { CLOCK_DAYS, CLOCK_HOURS, CLOCK_HOURS_MINUTES, CLOCK_MINUTES, CLOCK_SECONDS, CLOCK_WORDS };

/* In each pattern, %s stands for the figure. */
static const struct dialect {
    const char *memory[MEMORY_PER_GPU + 1]; /* by basis */
    const char *time, *cpus, *joint;
    const char *small_unit, *large_unit; /* without the second, sizes are all in the first */
    enum clock_style clock;
    bool is_decimal; /* the small unit is a million bytes, not a MiB */
} dialects[] = {
    [SYNTAX_SLURM] = {{"--mem=%s", "--mem-per-cpu=%s", "--mem-per-gpu=%s"},
                      "--time=%s",
                      "--cpus-per-task=%s",
                      " ",
                      "M",
                      "G",
                      CLOCK_DAYS},
    [SYNTAX_PBS] =
        {{"-l mem=%s", "-l pmem=%s"}, "-l walltime=%s", "-l ncpus=%s", " ", "mb", "gb", CLOCK_HOURS},
    [SYNTAX_LSF] = {{"-M %s"}, "-W %s", "-n %s", " ", "MB", "GB", CLOCK_HOURS_MINUTES},
    [SYNTAX_GRID_ENGINE] = {{NULL, "-l h_vmem=%s"}, "-l h_rt=%s", "-pe %s", " ", "M", "G", CLOCK_HOURS},
    [SYNTAX_HTCONDOR] = {{"request_memory=%s"},
                         "allowed_execute_duration=%s",
                         "request_cpus=%s",
                         " ",
                         "MB",
                         "GB",
                         CLOCK_SECONDS},
    [SYNTAX_NEXTFLOW] = {{"memory = %s"}, "time = %s.m", "cpus = %s", "; ", ".MB", ".GB", CLOCK_MINUTES},
    [SYNTAX_SNAKEMAKE] =
        {{"mem_mb=%s"}, "runtime=%s", "cpus_per_task=%s", ", ", "", NULL, CLOCK_MINUTES, true},
    [SYNTAX_HEADROOM] = {{"--memory %s"}, "--time %s", "--cpus %s", " ", "M", "G", CLOCK_WORDS},
};

static double round_up(double value, double step) {
    return ceil(value / step) * step;
}

/* Rounding adds at most a quarter, past the smallest figures. */
static struct phrase memory_figure(const struct dialect *dialect, double bytes, double most_bytes) {
    double unit_bytes = dialect->is_decimal ? 1e6 : MIB, large = dialect->is_decimal ? 1000 : 1024;
    double count = bytes / unit_bytes;
    count = round_up(count, count <= 100         ? 10
                            : count <= 400       ? 25
                            : count <= 1000      ? 100
                            : count <= 4 * large ? large / 4
                                                 : large);
    if (most_bytes > 0)
        count = fmin(count, fmax(floor(most_bytes / unit_bytes), 1));
    bool is_large = dialect->large_unit && fmod(count, large) == 0;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.0f%s", is_large ? count / large : count,
             is_large ? dialect->large_unit : dialect->small_unit);
    return phrase;
}

/* Schedulers count in whole minutes. */
static struct phrase time_figure(enum clock_style style, double seconds, double most_sec) {
    double total = seconds / 60;
    total = round_up(total, total <= 20 ? 1 : total <= 60 ? 5 : total <= 240 ? 10 : total <= 720 ? 30 : 60);
    bool is_cut = most_sec > 0 && 60 * total > most_sec;
    total = is_cut ? fmax(floor(most_sec / 60), 1) : total;
    double hours = floor(total / 60), minutes = fmod(total, 60);
    struct phrase phrase;
    char *text = phrase.text;
    size_t size = sizeof phrase.text;
    if (style == CLOCK_DAYS && hours >= 24)
        snprintf(text, size, "%.0f-%02.0f:%02.0f:00", floor(hours / 24), fmod(hours, 24), minutes);
    else if (style == CLOCK_DAYS || style == CLOCK_HOURS || style == CLOCK_HOURS_MINUTES)
        snprintf(text, size, "%.0f:%02.0f%s", hours, minutes, style == CLOCK_HOURS_MINUTES ? "" : ":00");
    else if (style != CLOCK_WORDS)
        snprintf(text, size, "%.0f", style == CLOCK_SECONDS ? total * 60 : total);
    else if (is_cut && 60 * total != most_sec)
        snprintf(text, size, "%.9gs", most_sec);
    else if (hours > 0)
        snprintf(text, size, minutes > 0 ? "%.0fh%.0fm" : "%.0fh", hours, minutes);
    else
        snprintf(text, size, "%.0fm", minutes);
    return phrase;
}

static void add_part(struct request_text *request, const char *joint, const char *pattern,
                     const char *figure) {
    if (!*figure)
        return;
    TEXT_ADD(request->text, "%s", *request->text ? joint : "");
    TEXT_ADD(request->text, pattern, figure);
}

/* Sets KEY=VALUE in the first kind of chunk, which runs the script, and keeps all else. */
static void set_in_chunk(struct request_text *chunks, const char *key, const char *value) {
    if (!*value)
        return;
    const struct request_text old = *chunks;
    const char *end = strchrnul(old.text, '+'), *part = strchr(old.text, '=');
    /* A part follows a colon, or "select=" itself where the count of chunks is left out. */
    while (part < end && strncasecmp(part + 1, key, strlen(key)) != 0)
        part += 1 + strcspn(part + 1, ":+");
    const char *rest = part < end ? part + 1 + strcspn(part + 1, ":+") : end;
    snprintf(chunks->text, sizeof chunks->text, "%.*s%c%s%s", (int)(part - old.text), old.text,
             part < end ? *part : ':', key, value);
    TEXT_ADD(chunks->text, "%s", rest);
}

/* PBS refuses mem and ncpus beside select, and Torque's ppn takes the place of ncpus. Empties the figures
 * that it has used. */
static void add_chunks(struct request_text *text, const char *asked, struct phrase *memory,
                       struct phrase *cpus) {
    bool is_select = strncasecmp(asked, "select=", strlen("select=")) == 0;
    struct request_text chunks = {""};
    if (!strchr(asked, '=') || !(*cpus->text || (is_select && *memory->text)))
        return;
    /* Part of a line must not pass for the whole. */
    if (strlen(asked) == REQUEST_CHUNKS_SIZE - 1)
        TEXT_ADD(chunks.text, "%.*s...", (int)strcspn(asked, "=") + 1, asked);
    else
        TEXT_ADD(chunks.text, "%s", asked);
    set_in_chunk(&chunks, is_select ? "ncpus=" : "ppn=", cpus->text);
    *cpus->text = '\0';
    if (is_select) {
        set_in_chunk(&chunks, "mem=", memory->text);
        *memory->text = '\0';
    }
    add_part(text, "", "-l %s", text_make_printable(chunks.text));
}

/* Grid Engine runs a job of one slot in no parallel environment, and a site need not have any. */
static struct phrase cpus_figure(const struct request_form *form, double cpus) {
    struct phrase phrase = {""};
    if (form->syntax != SYNTAX_GRID_ENGINE && cpus > 0)
        TEXT_ADD(phrase.text, "%.0f", cpus);
    else if (cpus > 1)
        TEXT_ADD(phrase.text, "%s %.0f", *form->parallel_environment ? form->parallel_environment : "smp",
                 cpus);
    return phrase;
}

static enum memory_basis choose_basis(const struct request_form *form) {
    if (form->syntax == SYNTAX_GRID_ENGINE)
        return MEMORY_PER_CPU;
    bool is_in_chunk = strncasecmp(form->chunks, "select=", strlen("select=")) == 0;
    return dialects[form->syntax].memory[form->basis] && !is_in_chunk ? form->basis : MEMORY_PER_NODE;
}

struct request_text request_format(const struct request_form *form, const struct hr_request *request) {
    const struct dialect *dialect = &dialects[form->syntax];
    enum memory_basis basis = choose_basis(form);
    double tasks = fmax(form->tasks, 1), task_cpus = ceil(request->cpus / tasks);
    const double shares[] = {1, task_cpus > 0 ? task_cpus * tasks : form->cpus, form->gpus};
    struct phrase memory = {""}, time = {""}, cpus = cpus_figure(form, task_cpus);
    if (request->memory_bytes > 0)
        memory =
            memory_figure(dialect, (double)request->memory_bytes / fmax(shares[basis], 1), form->most_bytes);
    if (request->time_sec > 0)
        time = time_figure(dialect->clock, request->time_sec, form->most_sec);
    struct request_text text = {""};
    if (form->syntax == SYNTAX_PBS)
        add_chunks(&text, form->chunks, &memory, &cpus);
    add_part(&text, dialect->joint, dialect->memory[basis], memory.text);
    add_part(&text, dialect->joint, dialect->time, time.text);
    add_part(&text, dialect->joint, dialect->cpus, cpus.text);
    return text;
}

struct request_text request_caveat(const struct request_form *form, const struct hr_request *request) {
    struct request_text caveat = {""};
    if (form->syntax != SYNTAX_SLURM || request->time_sec == 0)
        return caveat;
    if (form->most_sec == 0)
        TEXT_ADD(caveat.text, ". It may need %s, and the partition's MaxTime is not known",
                 duration_format(request->time_sec).text);
    else if (request->time_sec > form->most_sec)
        TEXT_ADD(caveat.text, ". It may need %s, but the site's limit (MaxTime or MaxWall) is %s",
                 duration_format(request->time_sec).text, duration_format(form->most_sec).text);
    return caveat;
}
