/* Reads what `scontrol -o show` prints: a line of KEY=VALUE for each partition, node, QOS or association. */
#include "slurm/slurm.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include <ctype.h>
#include <math.h>
#include <string.h>

const char *slurm_next_line(const char *line) {
    line = line ? strchr(line, '\n') : NULL;
    return line && line[1] ? line + 1 : NULL;
}

struct request_text slurm_field(const char *line, const char *key) {
    struct request_text value = {""};
    size_t length = strlen(key);
    for (const char *at = line; at && *at && *at != '\n' && !*value.text;
         at += strcspn(at, " \n"), at += *at == ' ')
        if (strncmp(at, key, length) == 0 && at[length] == '=')
            TEXT_SET(value.text, "%.*s", (int)strcspn(at + length + 1, " \n"), at + length + 1);
    return notation_is_listed("(null) N/A", value.text) ? (struct request_text){""} : value;
}

double slurm_amount(const char *line, const char *key) {
    return notation_amount(slurm_field(line, key).text);
}

static bool field_has(const char *line, const char *key, const char *word) {
    return strstr(slurm_field(line, key).text, word);
}

struct slurm_partition slurm_partition_parse(const char *line) {
    struct request_text resources = slurm_field(line, "TRES");
    const char *memory = strstr(resources.text, "mem=");
    double all_bytes = memory ? (double)notation_size(memory + strlen("mem="), false) : 0;
    struct slurm_partition partition = {
        .tier = slurm_amount(line, "PriorityTier"),
        .most_sec = notation_clock_sec(slurm_field(line, "MaxTime").text),
        .most_bytes = MIB * slurm_amount(line, "MaxMemPerNode"),
        .most_cpu_bytes = MIB * slurm_amount(line, "MaxMemPerCPU"),
        .mean_bytes = MIB * floor(all_bytes / fmax(slurm_amount(line, "TotalNodes"), 1) / MIB),
        .is_up = field_has(line, "State", "UP"),
        .is_default = field_has(line, "Default", "YES"),
        .is_exclusive = field_has(line, "OverSubscribe", "EXCLUSIVE") || field_has(line, "Exclusive", "NODE"),
        .is_root_only = field_has(line, "RootOnly", "YES")};
    TEXT_SET(partition.name, "%.63s", slurm_field(line, "PartitionName").text);
    TEXT_SET(partition.qos, "%.63s", slurm_field(line, "QoS").text);
    return partition;
}

bool slurm_partition_find(const char *answer, const char *names, struct slurm_partition *partition) {
    size_t length = strcspn(names, ",");
    for (const char *line = answer; line; line = slurm_next_line(line)) {
        *partition = slurm_partition_parse(line);
        if (length > 0 ? strncmp(partition->name, names, length) == 0 && !partition->name[length]
                       : partition->is_default)
            return true;
    }
    return false;
}

/* A name is followed by its id in brackets. */
static struct phrase name_of(const char *line, const char *key) {
    struct request_text value = slurm_field(line, key);
    struct phrase name;
    TEXT_SET(name.text, "%.*s", (int)strcspn(value.text, "("), value.text);
    return name;
}

/* In a list such as "cpu=N(4),mem=16000(0)", N stands for no limit. A resource of "=" is any. */
static double limit_in(const char *line, const char *key, const char *resource) {
    struct request_text list = slurm_field(line, key);
    for (const char *at = list.text; (at = strstr(at, resource)); at++)
        if (isdigit((unsigned char)at[strlen(resource)]))
            return fmax(notation_amount(at + strlen(resource)), 1);
    return 0;
}

static unsigned find_totals(const char *line) {
    static const char *const keys[] = {"GrpTRES",          "MaxTRESPU",       "MaxTRESPA",
                                       "GrpTRESMins",      "GrpTRESRunMins",  "MaxTRESMinsPJ",
                                       "MaxTRESRunMinsPU", "MaxTRESRunMinsPA"};
    unsigned totals = slurm_amount(line, "GrpWall") > 0 ? 1U << HR_TIME : 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (limit_in(line, keys[i], "mem=") > 0 || limit_in(line, keys[i], "billing=") > 0)
            totals |= 1U << HR_MEMORY;
        if (strstr(keys[i], "Mins") && limit_in(line, keys[i], "=") > 0)
            totals |= 1U << HR_TIME;
    }
    return totals | (limit_in(line, "MinTRESPJ", "billing=") + limit_in(line, "MaxTRESPJ", "billing=") > 0
                         ? 1U << HR_MEMORY
                         : 0);
}

struct slurm_limit slurm_limit_parse(const char *line) {
    struct slurm_limit limit = {.most_sec = 60 * slurm_amount(line, "MaxWallPJ"),
                                .most_bytes = MIB * limit_in(line, "MaxTRESPJ", "mem="),
                                .least_bytes = MIB * limit_in(line, "MinTRESPJ", "mem="),
                                .has_least_billing = limit_in(line, "MinTRESPJ", "billing=") > 0,
                                .totals = find_totals(line)};
    notation_lower(&limit.most_bytes, MIB * limit_in(line, "MaxTRESPN", "mem="));
    if (line && strncmp(line, "QOS=", strlen("QOS=")) == 0) {
        limit.qos = name_of(line, "QOS");
    } else {
        limit.account = name_of(line, "Account");
        limit.user = name_of(line, "UserName");
        limit.parent = name_of(line, "ParentAccount");
        limit.partition = name_of(line, "Partition");
    }
    return limit;
}
