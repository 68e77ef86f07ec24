#include "report/report.h"
#include "cli/commands.h"
#include "cli/selection.h"
#include "os/cleanup.h"
#include "replay/replay.h"
#include "slurm/slurm.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_LIMIT 15
#define DEFAULT_SAMPLE 5000

/* The simulated cluster gets this many times as many runs, since it must be kept full. */
#define CLUSTER_SAMPLES 4

struct report_options {
    struct run_selection selection;
    bool html, json, csv, prometheus, by_name, by_kind;
    unsigned limit, sample;
    const char *run, *cluster;
    struct cluster_shape shape; /* of no nodes if there is no cluster to simulate */
};

static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .offset = offsetof(struct report_options, selection), .group = reading_options},
    {"html", OPTION_FLAG, offsetof(struct report_options, html), NULL,
     "write one self-contained page with charts"},
    {"json", OPTION_FLAG, offsetof(struct report_options, json), NULL, "write every figure as JSON"},
    {"csv", OPTION_FLAG, offsetof(struct report_options, csv), NULL,
     "write a row for each user and job name"},
    {"prometheus", OPTION_FLAG, offsetof(struct report_options, prometheus), NULL,
     "write a Prometheus textfile"},
    {"limit", OPTION_COUNT, offsetof(struct report_options, limit), "N", "rows in each table (default: 15)",
     'n'},
    {"by-name", OPTION_FLAG, offsetof(struct report_options, by_name), NULL,
     "keep like names apart, such as align_1 and align_2"},
    {"by-kind", OPTION_FLAG, offsetof(struct report_options, by_kind), NULL,
     "count like names as one kind (the default)"},
    {"sample", OPTION_COUNT, offsetof(struct report_options, sample), "N",
     "replay the N costliest runs to see what right-sizing would save (default: 5000)"},
    {"run", OPTION_TEXT, offsetof(struct report_options, run), "ID", "draw this run on the page"},
    {"cluster", OPTION_TEXT, offsetof(struct report_options, cluster), "NODES,CORES,MEMORY",
     "lead the page with what such a cluster would gain by booking (default with --site: Slurm's default "
     "partition)"},
    {0},
};

struct report_sums {
    struct summary *summary;
    struct replay_sample *sample; /* NULL for a format that does not show it */
    struct workload *latest;      /* NULL without a cluster */
};

static int add_run(const struct record *record, void *context) {
    const struct report_sums *sums = context;
    int result = summary_add(record, sums->summary);
    if (result >= 0 && sums->latest && record->run.status != HR_RUNNING)
        result = cluster_keep_run(sums->latest, record, CLUSTER_SAMPLES * sums->sample->most_runs);
    return result < 0 || !sums->sample || record->run.status == HR_RUNNING
               ? result
               : replay_sample_add(sums->sample, record, sums->summary->last_kind);
}

static int report(const struct report_options *settings, struct history **opened, const char *path,
                  struct error *error) {
    CLEANUP(summary_destroy) struct summary *summary = summary_create();
    AUTO_FREE char *run_id = NULL;
    struct history_filter filter = selection_filter(&settings->selection);
    filter.with_events = true;
    if (!summary)
        return error_errno(error, -ENOMEM, "cannot make the report");
    CLEANUP(replay_sample_release) struct replay_sample sample = {settings->sample};
    CLEANUP(workload_clear) struct workload latest = {0};
    struct report_sums sums = {summary, settings->csv || settings->prometheus ? NULL : &sample,
                               settings->shape.nodes ? &latest : NULL};
    summary->by_name = settings->by_name;
    summary->keeps_parameters = settings->html;
    const char *site = settings->selection.site;
    int result = site && !settings->run ? history_open_site_part(opened, site, &filter, add_run, &sums, error)
                                        : history_open_whole(opened, site, error);
    struct history *history = *opened;
    if (result == 0 && settings->run)
        result = history_resolve(history, settings->run, &run_id, error);
    if (result < 0 || (result = history_each(history, &filter, add_run, &sums, error)) < 0)
        return result;
    struct error gap;
    summary->history_gap = history_has_gaps(history, &gap) ? gap.text
                           : history_is_full(history)
                               ? "the history is full, so it drops the runs that cost least to learn"
                               : NULL;
    summary->sampled_runs = sample.workload.count < sample.offered_runs ? sample.workload.count : 0;
    if ((result = summary_finish(summary)) < 0 ||
        (result = replay_sample_run(&sample, &summary->possible)) < 0)
        return error_errno(error, result, "cannot make the report");
    summary->sampled_share = share_of(sample.kept_byte_sec, sample.offered_byte_sec);
    AUTO_FREE char *gain = latest.count > 0 ? cluster_describe_gain(&latest, &settings->shape) : NULL;
    enum report_format format = settings->html         ? REPORT_HTML
                                : settings->json       ? REPORT_JSON
                                : settings->csv        ? REPORT_CSV
                                : settings->prometheus ? REPORT_PROMETHEUS
                                                       : REPORT_TEXT;
    return report_write(
        &(struct report_output){summary, format, settings->limit, history, run_id, gain, error}, path);
}

static struct cluster_shape ask_slurm_for_shape(void) {
    struct hr_cluster cluster = {0};
    size_t nodes = 0;
    if (!slurm_config_path() || slurm_describe(NULL, &cluster, &nodes, &(struct error){""}) < 0)
        return (struct cluster_shape){0};
    return (struct cluster_shape){MIN(nodes, CLUSTER_MAX_NODES), cluster.node.cpus,
                                  (uint64_t)cluster.node.bytes};
}

static int report_main(int argc, char **argv) {
    struct report_options settings = {.limit = DEFAULT_LIMIT, .sample = DEFAULT_SAMPLE};
    char **paths = options_parse(&command_report, argc, argv, &settings);
    if (settings.html + settings.json + settings.csv + settings.prometheus > 1 || (paths[0] && paths[1]))
        return options_refuse(&command_report, "give one format and one file at most");
    if (settings.by_name && settings.by_kind)
        return options_refuse(&command_report, "give --by-name or --by-kind, not both");
    if (settings.run && !settings.html)
        return options_refuse(&command_report,
                              "--run is for --html; 'headroom show' draws a run in the terminal");
    CLEANUP(history_release) struct history *history = NULL;
    struct error error = {"it is for --html"};
    if (settings.cluster && (!settings.html || cluster_parse(settings.cluster, &settings.shape, &error) < 0))
        return options_refuse(&command_report, "--cluster: %s", error.text);
    if (!settings.cluster && settings.html && settings.selection.site && !settings.run)
        settings.shape = ask_slurm_for_shape();
    const char *path = text_is(paths[0], "-") ? NULL : paths[0];
    int result = report(&settings, &history, path, &error);
    if (result >= 0 && path && terminal_is_capable(STDERR_FILENO))
        message_print("wrote the report to %s", path);
    return selection_conclude(history, result, &error);
}

const struct command command_report = {
    .name = "report",
    .operands = "[OUTPUT]",
    .summary = "Sum up the history: idle hours, savings, jumps and forecast quality",
    .options = options,
    .main = report_main,
};
