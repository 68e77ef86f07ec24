#include "scheduler/request.h"

#include "text/units.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const request_syntax_names[] = {"slurm",    "pbs",       "lsf",      "sge", "htcondor",
                                            "nextflow", "snakemake", "headroom", NULL};

enum clock_style { CLOCK_DAYS, CLOCK_HOURS, CLOCK_HOURS_MINUTES, CLOCK_MINUTES, CLOCK_SECONDS, CLOCK_WORDS };

/* In each form, %s stands for the figure. */
static const struct dialect {
    const char *memory, *time, *cpus, *joint;
    const char *mebibytes, *gibibytes; /* units; without the second, sizes are all in the first */
    enum clock_style clock;
    bool memory_is_per_cpu;
} dialects[] = {
    [SYNTAX_SLURM] = {"--mem=%s", "--time=%s", "--cpus-per-task=%s", " ", "M", "G", CLOCK_DAYS},
    [SYNTAX_PBS] = {"-l mem=%s", "-l walltime=%s", "-l ncpus=%s", " ", "mb", "gb", CLOCK_HOURS},
    [SYNTAX_LSF] = {"-M %s", "-W %s", "-n %s", " ", "MB", "GB", CLOCK_HOURS_MINUTES},
    [SYNTAX_GRID_ENGINE] = {"-l h_vmem=%s", "-l h_rt=%s", "-pe smp %s", " ", "M", "G", CLOCK_HOURS, true},
    [SYNTAX_HTCONDOR] = {"request_memory=%s", "allowed_execute_duration=%s", "request_cpus=%s", " ", "MB",
                         "GB", CLOCK_SECONDS},
    [SYNTAX_NEXTFLOW] = {"memory = %s", "time = %s.m", "cpus = %s", "; ", ".MB", ".GB", CLOCK_MINUTES},
    [SYNTAX_SNAKEMAKE] = {"mem_mib=%s", "runtime=%s", "cpus_per_task=%s", ", ", "", NULL, CLOCK_MINUTES},
    [SYNTAX_HEADROOM] = {"--memory %s", "--time %s", "--cpus %s", " ", "M", "G", CLOCK_WORDS},
};

static double round_up(double value, double step) {
    return ceil(value / step) * step;
}

/* Rounding adds at most a quarter, past the smallest figures. */
static struct phrase memory_figure(const struct dialect *dialect, double bytes) {
    double mib = bytes / MIB;
    mib = round_up(mib, mib <= 100 ? 10 : mib <= 400 ? 25 : mib <= 1000 ? 100 : mib <= 4096 ? 256 : 1024);
    bool in_gib = dialect->gibibytes && fmod(mib, 1024) == 0;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.0f%s", in_gib ? mib / 1024 : mib,
             in_gib ? dialect->gibibytes : dialect->mebibytes);
    return phrase;
}

/* Schedulers count in whole minutes. */
static struct phrase time_figure(enum clock_style style, double seconds) {
    double total = seconds / 60;
    total = round_up(total, total <= 20 ? 1 : total <= 60 ? 5 : total <= 240 ? 10 : total <= 720 ? 30 : 60);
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
    else if (hours > 0)
        snprintf(text, size, minutes > 0 ? "%.0fh%.0fm" : "%.0fh", hours, minutes);
    else
        snprintf(text, size, "%.0fm", minutes);
    return phrase;
}

static void add_part(struct request_text *request, const char *joint, const char *form, const char *figure) {
    TEXT_ADD(request->text, "%s", *request->text ? joint : "");
    TEXT_ADD(request->text, form, figure);
}

struct request_text request_format(enum request_syntax syntax, const struct hr_request *request) {
    const struct dialect *dialect = &dialects[syntax];
    struct request_text text = {""};
    double cpus = ceil(request->cpus), slots = dialect->memory_is_per_cpu && cpus > 1 ? cpus : 1;
    char count[32];
    snprintf(count, sizeof count, "%.0f", cpus);
    if (request->memory_bytes > 0)
        add_part(&text, dialect->joint, dialect->memory,
                 memory_figure(dialect, (double)request->memory_bytes / slots).text);
    if (request->time_sec > 0)
        add_part(&text, dialect->joint, dialect->time, time_figure(dialect->clock, request->time_sec).text);
    if (cpus > 0)
        add_part(&text, dialect->joint, dialect->cpus, count);
    return text;
}
