#include "scheduler/slurm_site.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "scheduler/sbatch.h"
#include "scheduler/slurm_settings.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* What a job has to set its new request in, between Slurm's SIGTERM and its SIGKILL. */
#define LEAST_KILL_WAIT_SEC 10

#define DEFAULT_LINE_BYTES MIB

/* Slurm's own plugins that change nothing in a job. */
#define SAFE_SUBMIT_PLUGINS "*logging *require_timelimit *throttle"
#define SAFE_FILTERS "*syslog"

static bool setting_has(const char *settings, const char *key, const char *word) {
    return strcasestr(slurm_setting(settings, key).text, word);
}

static bool has_other_plugin(const char *settings, const char *key, const char *safe) {
    struct request_text plugins = slurm_setting(settings, key);
    for (char *rest = plugins.text, *plugin; (plugin = strsep(&rest, ","));)
        if (*plugin && !notation_is_listed(safe, plugin))
            return true;
    return false;
}

static bool file_has(const char *path, const char *word) {
    AUTO_FREE char *text = notation_read_file(path, &(struct stat){0});
    return text && strstr(text, word);
}

static void find_obstacles(struct slurm_site *site, const char *settings) {
    struct request_text kill_wait = slurm_setting(settings, "KillWait");
    if (setting_has(settings, "ProctrackType", "pgid"))
        site->against_watching = "the site tracks jobs by their process group";
    if (file_has(slurm_setting(settings, "TaskProlog").text, "BASH_ENV"))
        site->against_watching = "the site's TaskProlog sets BASH_ENV";
    if (site->has_submit_plugin)
        obstacles_add(&site->obstacles, AGAINST_BOTH,
                      "the site's job_submit plugin might route the job by its request, or forbid a retry");
    if (*kill_wait.text && notation_amount(kill_wait.text) < LEAST_KILL_WAIT_SEC)
        obstacles_add(&site->obstacles, AGAINST_BOTH,
                      "the site's KillWait leaves no time to requeue the job");
    if (setting_has(settings, "JobAcctGatherParams", "OverMemoryKill"))
        obstacles_add(&site->obstacles, AGAINST_MEMORY,
                      "a kill by the site's OverMemoryKill cannot be told from a cancellation");
    if (notation_amount(slurm_setting(settings, "VSizeFactor").text) > 0)
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the site's VSizeFactor limits address space by it");
}

int slurm_site_read_settings(struct slurm_site *site, struct error *error) {
    AUTO_FREE char *settings = NULL;
    int result = site->knows_settings ? 0 : slurm_settings_load(&settings, error);
    if (result < 0 || !settings)
        return result;
    const char *line_size = strcasestr(settings, "max_submit_line_size=");
    *site = (struct slurm_site){
        .knows_settings = true,
        .kills_whole_steps = setting_has(settings, "TaskPluginParam", "OOMKillStep"),
        .has_other_filter = has_other_plugin(settings, "CliFilterPlugins", SAFE_FILTERS),
        .enforces_limits = *slurm_setting(settings, "AccountingStorageEnforce").text,
        .has_submit_plugin = has_other_plugin(settings, "JobSubmitPlugins", SAFE_SUBMIT_PLUGINS),
        .most_line_bytes = line_size ? notation_amount(strchr(line_size, '=') + 1) : DEFAULT_LINE_BYTES,
        .most_bytes = MIB * notation_amount(slurm_setting(settings, "MaxMemPerNode").text),
        .most_cpu_bytes = MIB * notation_amount(slurm_setting(settings, "MaxMemPerCPU").text)};
    find_obstacles(site, settings);
    return 0;
}

/* The figure for one resource in a list such as "cpu=8,mem=16000M", and what follows it. */
static const char *find_resource(const char *list, const char *name) {
    const char *found = strstr(list, name);
    return found ? found + strlen(name) : "";
}

/* Some node has at least the partition's mean, so a request within that can start. */
static void read_partition(struct slurm_site *site, const char *line) {
    double all_bytes = (double)notation_size(find_resource(slurm_setting(line, "TRES").text, "mem="), false);
    TEXT_SET(site->partition, "%s", slurm_setting(line, "PartitionName").text);
    site->most_sec = notation_clock_sec(slurm_setting(line, "MaxTime").text);
    notation_lower(
        &site->most_bytes,
        MIB * floor(all_bytes / fmax(notation_amount(slurm_setting(line, "TotalNodes").text), 1) / MIB));
    notation_lower(&site->most_bytes, MIB * notation_amount(slurm_setting(line, "MaxMemPerNode").text));
    notation_lower(&site->most_cpu_bytes, MIB * notation_amount(slurm_setting(line, "MaxMemPerCPU").text));
    if (setting_has(line, "OverSubscribe", "EXCLUSIVE") || setting_has(line, "Exclusive", "NODE"))
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the partition gives each job whole nodes");
}

/* A request below a QOS's MinTRES is accepted, and then waits for ever. A job that names no QOS may get any.
 */
static void read_qos(struct slurm_site *site, const char *line, const char *own, const char *of_partition) {
    struct request_text name = slurm_setting(line, "QOS"), least = slurm_setting(line, "MinTRESPJ");
    *strchrnul(name.text, '(') = '\0';
    bool applies =
        *name.text && (strcasecmp(name.text, own) == 0 || strcasecmp(name.text, of_partition) == 0);
    if (applies) {
        notation_lower(&site->most_sec, 60 * notation_amount(slurm_setting(line, "MaxWallPJ").text));
        notation_lower(&site->most_bytes,
                       MIB * notation_amount(find_resource(slurm_setting(line, "MaxTRESPJ").text, "mem=")));
    }
    if (!applies && *own)
        return;
    site->least_bytes = fmax(site->least_bytes, MIB * notation_amount(find_resource(least.text, "mem=")));
    if (notation_amount(find_resource(least.text, "billing=")) > 0)
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the QOS %s has a least billing", name.text);
}

static int ask_qos(struct slurm_site *site, const char *own, const char *of_partition, struct error *error) {
    AUTO_FREE char *listing = NULL;
    int result = slurm_run((const char *[]){"scontrol", "-o", "show", "assoc_mgr", "flags=qos", NULL},
                           &listing, error);
    if (result == 0 && !strstr(listing, "MinTRESPJ="))
        obstacles_add(&site->obstacles, AGAINST_MEMORY, "the site does not show the limits of its QOS");
    for (char *rest = listing, *line; result == 0 && (line = strsep(&rest, "\n"));)
        read_qos(site, line, own, of_partition);
    return result;
}

static bool is_first_of(const char *list, const char *name) {
    return *name && strcspn(list, ",") == strlen(name) && strncmp(list, name, strlen(name)) == 0;
}

int slurm_site_ask_limits(struct slurm_site *site, const struct directives *job, struct error *error) {
    AUTO_FREE char *listing = NULL;
    int result = slurm_site_read_settings(site, error);
    if (result < 0 || site->knows_limits ||
        (result =
             slurm_run((const char *[]){"scontrol", "-ao", "show", "partition", NULL}, &listing, error)) < 0)
        return result;
    char *rest = listing, *line;
    while ((line = strsep(&rest, "\n")) &&
           !(*job->queue ? is_first_of(job->queue, slurm_setting(line, "PartitionName").text)
                         : setting_has(line, "Default", "YES")))
        continue;
    if (!line)
        return error_set(error, -ENOENT, "Slurm does not list the job's partition");
    read_partition(site, line);
    result = site->enforces_limits ? ask_qos(site, job->qos, slurm_setting(line, "QoS").text, error) : 0;
    site->knows_limits = result == 0;
    return result;
}
