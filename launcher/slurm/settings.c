/* The settings of slurm.conf, as that file or `scontrol show config` gives them, and those of cgroup.conf. */
#include "slurm/slurm.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include <limits.h>
#include <math.h>
#include <string.h>

#define MAX_INCLUDE_DEPTH 8
#define ANSWER_SEC 25.0

/* A site that allows less than this means jobs to have that much, and the hooks leave their limits alone. */
#define BOOKING_RAM_PERCENT 1600

static bool has_settings(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

const char *slurm_config_path(void) {
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                                        "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf",
                                        "/opt/slurm/etc/slurm.conf"};
    const char *chosen = environment_text("SLURM_CONF");
    for (size_t i = 0; i < COUNT_OF(usual) && !*chosen; i++)
        chosen = has_settings(usual[i]) ? usual[i] : "";
    return has_settings(chosen) ? chosen : NULL;
}

/* A partition's line is left out, since it repeats some of the site's keys. Returns whether all was read. */
static bool copy_settings(FILE *out, const char *path, int depth) {
    AUTO_FREE char *text = NULL;
    bool is_whole = depth < MAX_INCLUDE_DEPTH && script_text_load(path, &text, &(struct error){""}) == 0;
    for (char *at = text; is_whole && (at = strstr(at, "\\\n"));)
        memset(at, ' ', 2);
    for (char *rest = text, *line; is_whole && (line = strsep(&rest, "\n"));) {
        char first[16] = "", operand[256] = "", included[PATH_MAX];
        *strchrnul(line, '#') = '\0';
        sscanf(line, " %15[^= \t] %255s", first, operand);
        TEXT_SET(included, "%.*s%s", *operand == '/' ? 0 : (int)(basename(path) - path), path, operand);
        if (strcasecmp(first, "Include") == 0)
            is_whole = copy_settings(out, included, depth + 1);
        else if (strcasecmp(first, "PartitionName") != 0)
            fprintf(out, "\n%s", line);
    }
    return is_whole;
}

char *slurm_settings_read(const char *path) {
    char *settings = NULL;
    size_t size;
    FILE *out = path ? open_memstream(&settings, &size) : NULL;
    bool is_whole = out && copy_settings(out, path, 0);
    if (out && fclose(out) == 0 && is_whole)
        return settings;
    free(settings);
    return NULL;
}

int slurm_settings_load(char **settings, struct error *error) {
    *settings = slurm_settings_read(slurm_config_path());
    return *settings ? 0 : slurm_ask(SLURM_CONFIG, "", "", ANSWER_SEC, settings, error);
}

static bool is_on(const char *settings, const char *key) {
    return notation_is_listed("[Yy]* [Tt]* [Uu][Pp] 1", slurm_setting(settings, key).text);
}

struct slurm_cgroups slurm_settings_of_cgroups(void) {
    const char *config = slurm_config_path();
    char path[PATH_MAX] = "";
    if (config)
        TEXT_SET(path, "%.*scgroup.conf", (int)(basename(config) - config), config);
    AUTO_FREE char *text = slurm_settings_read(path);
    const char *settings = text ? text : "";
    double percent = slurm_setting_amount(settings, "AllowedRAMSpace");
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        return (struct slurm_cgroups){
            false, 1, "move this node to cgroup v2, with AllowedRAMSpace at its default until then"};
    if (!is_on(settings, "ConstrainRAMSpace") || percent < BOOKING_RAM_PERCENT)
        return (struct slurm_cgroups){false, 1,
                                      "set ConstrainRAMSpace=yes and AllowedRAMSpace=1600 in cgroup.conf"};
    if (is_on(settings, "ConstrainSwapSpace") && slurm_setting_amount(settings, "AllowedSwapSpace") > 0)
        return (struct slurm_cgroups){
            true, 1, "take AllowedSwapSpace out of cgroup.conf, since a job's swap would go by its booking"};
    return (struct slurm_cgroups){true, floor(percent / 100)};
}

struct request_text slurm_setting(const char *settings, const char *key) {
    struct request_text value = {""};
    for (const char *at = settings; (at = strcasestr(at, key)); at++) {
        const char *sign = at + strlen(key) + strspn(at + strlen(key), " \t");
        if (*sign != '=' || (at > settings && !strchr(" \t\n", at[-1])))
            continue;
        const char *start = sign + 1 + strspn(sign + 1, " \t\"");
        TEXT_SET(value.text, "%.*s", (int)strcspn(start, " \t\n\""), start);
    }
    return notation_is_listed("(null) [Nn]one", value.text) ? (struct request_text){""} : value;
}

double slurm_setting_amount(const char *settings, const char *key) {
    return notation_amount(slurm_setting(settings, key).text);
}

bool slurm_setting_has(const char *settings, const char *key, const char *word) {
    return strcasestr(slurm_setting(settings, key).text, word);
}

const char *slurm_settings_memory_obstacle(const char *settings) {
    if (!slurm_setting_has(settings, "SelectTypeParameters", "Memory"))
        return "have SelectTypeParameters in slurm.conf count memory";
    if (slurm_setting_has(settings, "JobAcctGatherParams", "OverMemoryKill") &&
        !slurm_setting_has(settings, "JobAcctGatherParams", "NoOverMemoryKill"))
        return "take OverMemoryKill out of JobAcctGatherParams in slurm.conf, since it would kill a job at "
               "its booking";
    if (slurm_setting_amount(settings, "VSizeFactor") > 0)
        return "take VSizeFactor out of slurm.conf, since it would limit a job by its booking";
    if (slurm_setting_has(settings, "PreemptType", "partition_prio"))
        return "change PreemptType=preempt/partition_prio in slurm.conf, since a top-up would preempt other "
               "jobs";
    return NULL;
}
