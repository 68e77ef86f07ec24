#include "slurm/obstacles.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include <stdarg.h>
#include <string.h>

/* With these options a job runs, and is requeued, in the same way whatever its memory and time are. */
#define SAFE_OPTIONS                                                                                      \
    "account acctg-freq array batch begin chdir comment constraint contiguous cores-per-socket cpu-freq " \
    "cpus-per-gpu cpus-per-task dependency distribution error exclude export extra extra-node-info "      \
    "gpu-bind gpu-freq gpus gpus-per-* gres gres-flags hint hold ignore-pbs input job-name "              \
    "kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mincpus nice "   \
    "no-requeue nodelist nodes ntasks ntasks-per-* open-mode output overcommit parsable partition "       \
    "prefer propagate qos quiet requeue sockets-per-node tasks-per-node threads-per-core time tmp "       \
    "tres-bind tres-per-task verbose wait wait-all-nodes wckey wrap"
#define SAFE_FOR_MEMORY "signal time-min"
#define SAFE_FOR_TIME "exclusive mem-per-gpu oom-kill-step"

/* These change where or when a job starts, but not how. */
#define PLACEMENT_OPTIONS                                                                               \
    "*-segments core-spec deadline delay-boot mem-update network no-kill nodefile oversubscribe power " \
    "priority profile reboot reservation segment spread-job switches thread-spec use-min-nodes"

/* The variables for the options above that options.c has no need to read. */
#define SAFE_VARIABLES                                                                                  \
    "SBATCH_ACCTG_FREQ SBATCH_BATCH SBATCH_CPU_FREQ_REQ SBATCH_DEBUG SBATCH_DISTRIBUTION SBATCH_GPU_* " \
    "SBATCH_GRES_FLAGS SBATCH_HINT SBATCH_IGNORE_PBS SBATCH_MEM_BIND* SBATCH_TRES_BIND SBATCH_WAIT_* "  \
    "SBATCH_WCKEY"

void obstacles_add(struct obstacles *obstacles, unsigned against, const char *format, ...) {
    char reason[sizeof *obstacles->of];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (against & 1U << i && !*obstacles->of[i])
            TEXT_SET(obstacles->of[i], "%s", reason);
}

static struct phrase name_of(const char *setting) {
    struct phrase name;
    TEXT_SET(name.text, "%.*s", (int)strcspn(setting, "="), setting);
    return name;
}

/* The later of the two options counts. sbatch takes SBATCH_REQUEUE=0 and SBATCH_REQUEUE=no for "no". */
bool obstacles_has_consent(const struct submission *submission) {
    for (size_t i = submission->given.count; i-- > 0;) {
        const char *setting = submission->given.words[i], *value = strchr(setting, '=') + 1;
        if (strcmp(name_of(setting).text, "no-requeue") == 0)
            return false;
        if (strcmp(name_of(setting).text, "requeue") == 0)
            return !*value || notation_is_listed("[Yy][Ee][Ss] expedite [1-9]", value);
    }
    return false;
}

static bool is_known_variable(const char *name) {
    char row[sizeof(struct phrase) + 1];
    TEXT_SET(row, "%s=", name);
    return !notation_is_listed("SBATCH_* SLURM_SPANK_* _SLURM_SPANK_*", name) ||
           notation_is_listed(SAFE_VARIABLES, name) || strstr(scheduler_slurm.submit->variables, row);
}

/* sbatch and its plugins also read these lines, which have options of their own. */
static const char *find_other_directive(const char *text) {
    static const char *const starts[] = {"\n#PBS", "\n#BSUB", "\n#BB", "\n#DW", "\n#SLURM"};
    for (size_t i = 0; text && i < COUNT_OF(starts); i++)
        if (strstr(text, starts[i]))
            return starts[i] + 1;
    return NULL;
}

struct phrase obstacles_unknown_start(const struct submission *submission) {
    struct phrase found = {""};
    const char *directive = find_other_directive(submission->text);
    if (directive || submission->has_unknown_option)
        TEXT_SET(found.text, "%s", directive ? directive : "an option of the site's");
    for (size_t i = 0; i < submission->given.count && !*found.text; i++) {
        struct phrase name = name_of(submission->given.words[i]);
        if (!notation_is_listed(SAFE_OPTIONS " " SAFE_FOR_MEMORY " " SAFE_FOR_TIME " " PLACEMENT_OPTIONS,
                                name.text))
            TEXT_SET(found.text, "--%s", name.text);
    }
    for (char **entry = environ; *entry && !*found.text; entry++)
        if (!is_known_variable(name_of(*entry).text))
            found = name_of(*entry);
    return found;
}

static bool option_has(const struct submission *submission, const char *name, const char *part) {
    const char *value = submission_option(submission, name);
    return value && strcasestr(value, part);
}

/* Slurm lets an owner raise a time limit only to the MaxTime of the partition that the job last ran in. */
void obstacles_in_options(struct obstacles *obstacles, const struct submission *submission) {
    struct phrase unknown = obstacles_unknown_start(submission);
    if (*unknown.text)
        obstacles_add(obstacles, AGAINST_BOTH, "headroom does not know that a retry works with %s",
                      unknown.text);
    for (size_t i = 0; i < submission->given.count; i++) {
        struct phrase name = name_of(submission->given.words[i]);
        unsigned against = (notation_is_listed(SAFE_FOR_MEMORY, name.text) ? 0 : AGAINST_MEMORY) |
                           (notation_is_listed(SAFE_FOR_TIME, name.text) ? 0 : AGAINST_TIME);
        if (!notation_is_listed(SAFE_OPTIONS, name.text))
            obstacles_add(obstacles, against, "the job uses --%s", name.text);
    }
    if (option_has(submission, "partition", ","))
        obstacles_add(obstacles, AGAINST_BOTH, "the job could start in a partition that allows no more");
    if (option_has(submission, "mail-type", "TIME_LIMIT"))
        obstacles_add(obstacles, AGAINST_TIME, "the job asks for mail as it nears its time limit");
}
