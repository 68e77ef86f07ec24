#include "job/memory_error.h"

#include "text/units.h"
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The value that the command gives the runtime's setting; 0 for none. A setting with no unit is in MiB. */
static double bytes_in_command(const struct hr_memory_error *error, const char *command) {
    static const char units[] = "kmgt";
    const char *last = NULL;
    for (const char *at = command; at && (at = strstr(at, error->setting)); at++)
        last = at + strlen(error->setting);
    if (!last || !isdigit((unsigned char)*last))
        return 0;
    char *end;
    double number = (double)strtoull(last, &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    return number * (unit ? pow(KIB, (double)(unit - units + 1)) : *error->setting_unit ? 1 : MIB);
}

/* Of a script only the numbers are known, each under a name that ends with its option. */
double memory_error_given_bytes(const struct hr_memory_error *error, const struct hr_job *job) {
    double bytes = error->setting ? bytes_in_command(error, job->command) : 0;
    size_t length = error->setting ? strcspn(error->setting, "=") : 0;
    for (size_t i = 0; length > 0 && i < job->extra_count; i++) {
        const char *option = strrchr(job->extra[i].key, ' ');
        if (option && strlen(option + 1) == length && strncmp(option + 1, error->setting, length) == 0)
            bytes = job->extra[i].number * (*error->setting_unit ? 1 : MIB);
    }
    return bytes;
}

struct line memory_error_explain(const struct hr_memory_error *error, const struct hr_job *job) {
    double given = memory_error_given_bytes(error, job);
    struct line line = {""};
    TEXT_ADD(line.text, "%s", error->what);
    if (error->refused_bytes > 0)
        TEXT_ADD(line.text, " (%s more was refused)", size_format((double)error->refused_bytes).text);
    if (error->is_on_gpu)
        TEXT_ADD(line.text, ": use a smaller batch or model, or a GPU with more memory");
    else if (given > 0)
        TEXT_ADD(line.text, ": raise it, as with %s%.0f%s", error->setting, ceil(2 * given / MIB),
                 error->setting_unit);
    else if (error->setting)
        TEXT_ADD(line.text, ": raise it with %sSIZE", error->setting);
    else
        TEXT_ADD(line.text, ": give it more, and raise any ulimit -v or -d");
    return line;
}

/* Some schedulers limit address space by the request, so a job may be refused far below it. */
double memory_error_need_bytes(const struct hr_memory_error *error, const struct hr_job *job,
                               const struct record *record) {
    double asked_bytes = (double)record->run.job.requested_bytes * (error->setting ? 1 : 2);
    double more_bytes =
        error->setting ? 2 * memory_error_given_bytes(error, job) : (double)error->refused_bytes;
    return fmin(fmax((double)record->run.peak_bytes + more_bytes, asked_bytes), 0x1p60);
}
