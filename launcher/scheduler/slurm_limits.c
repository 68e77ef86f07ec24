#include "scheduler/slurm_limits.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include <math.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PATIENCE_SEC 5.0

/* As in Slurm, the first MaxWall that is set overrules the later ones: the partition's QOS, then the job's,
 * then the association. */
double slurm_limits_read_sec(const char *answer) {
    const char *partition = notation_find(answer, "MaxTime");
    double limits_sec[] = {notation_clock_sec(partition),
                           60 * notation_amount(notation_find(answer, "MaxWallPJ"))};
    double most_sec = *partition ? INFINITY : 0;
    for (size_t i = 0; i < COUNT_OF(limits_sec); i++)
        if (limits_sec[i] > 0)
            most_sec = fmin(most_sec, limits_sec[i]);
    return most_sec;
}

static bool has_settings(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

bool slurm_is_configured(void) {
    if (*environment_text("SLURM_CONF"))
        return has_settings(environment_text("SLURM_CONF"));
    return has_settings("/etc/slurm/slurm.conf") || has_settings("/run/slurm/conf/slurm.conf") ||
           has_settings("/etc/slurm-llnl/slurm.conf") || has_settings("/usr/local/etc/slurm.conf");
}

double slurm_limits_ask_sec(const char *partition, const char *qos) {
    static const char script[] = SLURM_LIMITS_FUNCTIONS "site_limits \"$@\"";
    struct inquiry inquiry = {0};
    if (inquiry_start(&inquiry, (const char *[]){"/bin/sh", "-c", script, "sh", partition, qos, NULL}) < 0)
        return 0;
    pid_t pid = inquiry.pid;
    inquiry_collect(&inquiry, PATIENCE_SEC);
    inquiry_abandon(&inquiry);
    waitpid(pid, NULL, 0);
    return slurm_limits_read_sec(inquiry.answer);
}
