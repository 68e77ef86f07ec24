#include "book/scripts.h"

#include "book/unprivileged.h"
#include "os/cleanup.h"
#include "scheduler/inquiry.h"
#include <pwd.h>
#include <string.h>

#define ANSWER_SEC 60.0
#define CHECK_SEC 10.0

struct script_input {
    const struct pending_job *job;
    const char *text, *command_line;
};

/* squeue shows none of these. sbatch takes any start of an option's name that is not ambiguous. */
static void check_options(struct script_facts *facts, const char *line) {
    struct obstacles *obstacles = &facts->check.obstacles;
    if (strstr(line, " --si"))
        obstacles_add(obstacles, AGAINST_TIME, "it uses --signal");
    if (strcasestr(line, "TIME_LIMIT"))
        obstacles_add(obstacles, AGAINST_TIME, "it asks for mail as it nears its time limit");
    if (strstr(line, " --exclus") && !strstr(line, " --exclusive="))
        obstacles_add(obstacles, AGAINST_MEMORY, "it does not share its nodes");
    if (strstr(line, " --mem-u"))
        obstacles_add(obstacles, AGAINST_MEMORY, "it uses --mem-update");
    facts->is_by_cpu |= strstr(line, " --mem-per-c") != NULL;
}

/* As the job's owner, since it reads the files that the script names. */
static void fill_facts(void *result, const void *context) {
    const struct script_input *input = context;
    const struct passwd *owner = getpwuid(input->job->uid);
    struct script_facts *facts = result;
    setenv("HOME", owner ? owner->pw_dir : "/", true);
    bool has_folder = chdir(input->job->folder) == 0 || chdir("/") < 0;
    script_check_run(&facts->check, input->text, (char *[]){NULL});
    if (!has_folder)
        TEXT_SET(facts->check.unread.text, "its folder");
    if (facts->check.has_prefix)
        obstacles_add(&facts->check.obstacles, AGAINST_BOTH,
                      "headroom inside it would take the booking for its limit");
    check_options(facts, input->command_line);
    for (const char *at = input->text; (at = strstr(at, "\n#SBATCH")); at++) {
        AUTO_FREE char *line = strndup(at + 1, strcspn(at + 1, "\n"));
        for (char *tab = line; tab && (tab = strchr(tab, '\t'));)
            *tab = ' ';
        check_options(facts, line ? line : "");
    }
}

/* The result came from a process of the owner's. */
static void make_safe(char *text, size_t size) {
    text[size - 1] = '\0';
    text_make_printable(text);
}

static int ask(char **answer, struct error *error, char *const *words) {
    return inquiry_run_within(&scheduler_slurm, words, ANSWER_SEC, answer, error);
}

int script_facts_find(struct script_facts *facts, const struct pending_job *job, bool has_accounting,
                      bool has_threads, struct error *error) {
    AUTO_FREE char *text = NULL, *line = NULL, *shown = NULL;
    char number[24];
    TEXT_SET(number, "%lu", job->number);
    int result = ask(&text, error, (char *[]){"scontrol", "write", "batch_script", number, "-", NULL});
    if (result == 0 && job->may_be_by_cpu && has_threads)
        result = ask(&shown, error, (char *[]){"scontrol", "--local", "-o", "show", "job", number, NULL});
    if (result < 0)
        return result;
    bool has_line =
        has_accounting &&
        ask(&line, error, (char *[]){"sacct", "-nPX", "-o", "SubmitLine", "-j", number, NULL}) == 0 &&
        strstr(line, "sbatch");
    struct unprivileged_work work = {job->user,  job->uid,
                                     job->gid,   CHECK_SEC,
                                     fill_facts, &(struct script_input){job, text, has_line ? line : ""}};
    *facts = (struct script_facts){0};
    if (*text != '#' || !unprivileged_run(&work, facts, sizeof *facts)) {
        *facts = (struct script_facts){0};
        obstacles_add(&facts->check.obstacles, AGAINST_BOTH, "its script cannot be checked");
    }
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        make_safe(facts->check.obstacles.of[i], sizeof facts->check.obstacles.of[i]);
    make_safe(facts->check.unread.text, sizeof facts->check.unread.text);
    facts->knows_command_line = has_line;
    facts->is_by_cpu = shown ? strstr(shown, " MinMemoryCPU=") != NULL : facts->is_by_cpu;
    return 0;
}

/* Slurm refuses a step that asks for more memory than its job's booking, so every step must have been read.
 */
void script_facts_check(const struct script_facts *facts, const struct pending_job *job,
                        struct obstacles *obstacles) {
    const struct script_check *check = &facts->check;
    const char *unread = check->unread.text;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        obstacles_add(obstacles, 1U << i, "%s", check->obstacles.of[i]);
    if (job->forecast.had_steps && (!check->has_steps || *unread))
        obstacles_add(obstacles, AGAINST_MEMORY, "earlier runs started steps that its script does not show");
    if (*unread && !job->forecast.was_watched)
        obstacles_add(obstacles, AGAINST_MEMORY,
                      "headroom cannot read %s, and has not yet seen such a job run", unread);
    if (*unread)
        obstacles_add(obstacles, AGAINST_TIME, "headroom cannot read %s, which might ask for the time left",
                      unread);
}
