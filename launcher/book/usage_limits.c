#include "book/usage_limits.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "scheduler/slurm_settings.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#define MAX_ACCOUNT_DEPTH 16

/* A QOS has no account, and an account's own association has no user. Figures are 0 for none. */
struct usage_limit {
    struct phrase qos, account, user, parent;
    double most_sec, most_bytes, least_bytes;
    unsigned totals; /* the set of resources that count towards a limit on several jobs together */
};

/* A name is followed by its id in brackets. */
static struct phrase name_of(const char *line, const char *key) {
    struct request_text value = slurm_setting(line, key);
    struct phrase name;
    TEXT_SET(name.text, "%.*s", (int)strcspn(value.text, "("), value.text);
    return name;
}

/* In a list such as "cpu=N(4),mem=16000(0)", N stands for no limit. A resource of "=" is any. */
static double limit_in(const char *line, const char *key, const char *resource) {
    struct request_text list = slurm_setting(line, key);
    for (const char *at = list.text; (at = strstr(at, resource)); at++)
        if (isdigit((unsigned char)at[strlen(resource)]))
            return fmax(notation_amount(at + strlen(resource)), 1);
    return 0;
}

static unsigned find_totals(const char *line) {
    static const char *const keys[] = {"GrpTRES",          "MaxTRESPU",       "MaxTRESPA",
                                       "GrpTRESMins",      "GrpTRESRunMins",  "MaxTRESMinsPJ",
                                       "MaxTRESRunMinsPU", "MaxTRESRunMinsPA"};
    unsigned totals = notation_amount(slurm_setting(line, "GrpWall").text) > 0 ? AGAINST_TIME : 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (limit_in(line, keys[i], "mem=") > 0 || limit_in(line, keys[i], "billing=") > 0)
            totals |= AGAINST_MEMORY;
        if (strstr(keys[i], "Mins") && limit_in(line, keys[i], "=") > 0)
            totals |= AGAINST_TIME;
    }
    return totals | (limit_in(line, "MinTRESPJ", "billing=") + limit_in(line, "MaxTRESPJ", "billing=") > 0
                         ? AGAINST_MEMORY
                         : 0);
}

int usage_limits_parse(struct usage_limits *limits, char *text) {
    for (char *line; (line = strsep(&text, "\n"));) {
        bool is_qos = strncmp(line, "QOS=", strlen("QOS=")) == 0;
        struct usage_limit limit = {.most_sec = 60 * notation_amount(slurm_setting(line, "MaxWallPJ").text),
                                    .most_bytes = MIB * limit_in(line, "MaxTRESPJ", "mem="),
                                    .least_bytes = MIB * limit_in(line, "MinTRESPJ", "mem="),
                                    .totals = find_totals(line)};
        notation_lower(&limit.most_bytes, MIB * limit_in(line, "MaxTRESPN", "mem="));
        if (is_qos) {
            limit.qos = name_of(line, "QOS");
        } else {
            limit.account = name_of(line, "Account");
            limit.user = name_of(line, "UserName");
            limit.parent = name_of(line, "ParentAccount");
        }
        if (!*limit.parent.text && limit.most_sec + limit.most_bytes + limit.least_bytes + limit.totals == 0)
            continue;
        if (!ARRAY_GROW(limits->limits, limits->count))
            return -ENOMEM;
        limits->limits[limits->count++] = limit;
    }
    return 0;
}

void usage_limits_release(struct usage_limits *limits) {
    free(limits->limits);
}

static void check(const struct usage_limit *limit, const struct pending_job *job,
                  struct obstacles *obstacles) {
    const char *kind = *limit->qos.text ? "QOS" : "account",
               *name = *limit->qos.text ? limit->qos.text : limit->account.text;
    double bytes = job->owner[HR_MEMORY] * pending_job_shares(job) * job->nodes;
    if ((limit->most_sec > 0 && job->owner[HR_TIME] > limit->most_sec) ||
        (limit->most_bytes > 0 && bytes > limit->most_bytes))
        obstacles_add(obstacles, AGAINST_BOTH, "the %s %s may not allow what it asks for", kind, name);
    obstacles_add(obstacles, limit->totals, "it would escape a limit of the %s %s on its jobs together", kind,
                  name);
}

double usage_limits_check_qos(const struct usage_limits *limits, const char *qos,
                              const struct pending_job *job, struct obstacles *obstacles) {
    for (const struct usage_limit *limit = limits->limits; *qos && limit < limits->limits + limits->count;
         limit++)
        if (strcasecmp(limit->qos.text, qos) == 0) {
            check(limit, job, obstacles);
            return limit->least_bytes;
        }
    return 0;
}

void usage_limits_check_account(const struct usage_limits *limits, const struct pending_job *job,
                                struct obstacles *obstacles) {
    const char *account = job->account;
    for (int depth = 0; *account && depth < MAX_ACCOUNT_DEPTH; depth++) {
        const char *parent = "";
        for (const struct usage_limit *limit = limits->limits; limit < limits->limits + limits->count;
             limit++) {
            if (strcmp(limit->account.text, account) != 0 ||
                (*limit->user.text && (depth > 0 || strcmp(limit->user.text, job->user) != 0)))
                continue;
            check(limit, job, obstacles);
            parent = *limit->user.text ? parent : limit->parent.text;
        }
        account = parent;
    }
}
