/* Whether a job script does the same with less memory and time, and when it is run again. The files that it
 * sources and the scripts that it starts are read too. A compiled program cannot be read, so the guard
 * watches for what that may do. */
#include "slurm/obstacles.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include "slurm/script_commands.h"
#include <headroom/shell.h>
#include <limits.h>
#include <string.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define MAX_STEP_BYTES 1024
#define MAX_STEP_WORDS 64

/* A job can learn of its request from Slurm's variables, from Slurm's commands and from its cgroup. Only the
 * uses of those that are listed here are known not to depend on the request. Each of these variables follows
 * "SLURM_". */
#define SAFE_VARIABLES                                                                                    \
    "ARRAY_* CLUSTER_NAME CPUS_* GPUS* JOBID JOB_ACCOUNT JOB_CPUS_PER_NODE JOB_GPUS JOB_ID JOB_NAME "     \
    "JOB_NODELIST JOB_NUM_NODES JOB_PARTITION JOB_QOS JOB_START_TIME JOB_[UG]ID JOB_USER LOCALID NNODES " \
    "NODEID NODELIST NPROCS NTASKS* PROCID RESTART_COUNT STEP_* SUBMIT_* TASKS_PER_NODE TMPDIR"

/* The first of these can tell a job its request. The others can only do something twice. */
#define ASKING_CLIENTS "drmaa libslurm pyslurm sacct scontrol seff squeue sstat"
#define ACTING_CLIENTS "salloc sattach sbatch scancel scrontab sinfo strigger"

#define SAFE_STEP_FLAGS "-[lu] -K* --label --unbuffered --exact --exclusive --overlap --kill-on-bad-exit*"
#define SAFE_STEP_OPTIONS                                                                               \
    "-[nNcoeiJmG] --ntasks --ntasks-per-* --nodes --cpus-per-task --output --error --input --job-name " \
    "--distribution --mpi --cpu[-_]bind --gpus --gpus-per-* --gpu-bind --gres --hint --export"

/* Slurm refuses a step that asks for more than its job has. `line` starts with the word srun. */
static bool is_safe_step(const char *line) {
    char text[MAX_STEP_BYTES], storage[MAX_STEP_BYTES], *words[MAX_STEP_WORDS + 1], name[64];
    TEXT_SET(text, "%.*s", MAX_STEP_BYTES - 1, line);
    size_t count = hr_shell_words(&(struct hr_lexer){text, storage}, words, MAX_STEP_WORDS), at = 1;
    for (; at < count && *words[at] == '-'; at++) {
        int length = words[at][1] == '-' ? (int)strcspn(words[at], "=") : 2;
        TEXT_SET(name, "%.*s", length, words[at]);
        if (notation_is_listed(SAFE_STEP_FLAGS, words[at]))
            continue;
        if (!notation_is_listed(SAFE_STEP_OPTIONS, name))
            return false;
        at += !words[at][length];
    }
    return at < count && strcmp(words[0], "srun") == 0 && (*words[at] != '$' || strchr(words[at], '/'));
}

static void check_name(struct script_check *check, const char *name, const char *at, const char *place) {
    static const char lists_hosts[] = "scontrol show hostname";
    bool is_variable = strncmp(name, "SLURM_", strlen("SLURM_")) == 0;
    check->has_steps |= strcmp(name, "srun") == 0;
    if (notation_is_listed("SLURM_MEM_* cgroup", name))
        obstacles_add(is_variable ? &check->obstacles : &check->against_retry, AGAINST_MEMORY, "%s uses %s",
                      place, name);
    else if (strcmp(name, "SLURM_JOB_END_TIME") == 0)
        obstacles_add(&check->obstacles, AGAINST_TIME, "%s uses %s", place, name);
    else if (notation_is_listed(ASKING_CLIENTS, name) && strncmp(at, lists_hosts, strlen(lists_hosts)) != 0)
        obstacles_add(&check->obstacles, AGAINST_BOTH, "%s uses %s", place, name);
    else if (is_variable ? !notation_is_listed(SAFE_VARIABLES, name + strlen("SLURM_"))
                         : notation_is_listed(ACTING_CLIENTS, name))
        obstacles_add(&check->against_retry, AGAINST_BOTH, "%s uses %s", place, name);
    else if (strcmp(name, "srun") == 0 && !is_safe_step(at))
        obstacles_add(&check->obstacles, AGAINST_BOTH, "%s starts a step that may ask for its own", place);
}

/* The part of that which looks at how any text, in any language, uses Slurm. `place` names it in reasons.
 * Most names are passed over by their first letter, since a script may hold megabytes of data. */
static void script_check_slurm_use(struct script_check *check, const char *text, const char *place) {
    bool starts_line = true;
    for (const char *at = text; *at;) {
        char name[64];
        size_t length = starts_line && *at == '#' ? strcspn(at, "\n") : strspn(at, NAME_LETTERS);
        if (strchr("Sscdlp", *at) && length >= strlen("srun") && length < sizeof name) {
            *(char *)mempcpy(name, at, length) = '\0';
            check_name(check, name, at, place);
        }
        starts_line = *at == '\n' || (starts_line && strchr(" \t", *at));
        at += length ? length : 1;
    }
}

#define MAX_FILES 64
#define MAX_COMMANDS 10000
#define MAX_TEXT_BYTES (1 << 20)

#define SHELLS "sh bash dash ksh zsh"
#define INTERPRETERS SHELLS " source . python python[0-9]* perl Rscript julia ruby"
#define SHELL_FILES "*.sh *.bash"
#define SCRIPT_FILES SHELL_FILES " *.py *.pl *.[Rr] *.jl *.rb *.smk *.mk"

/* These run the rest of their words as a command. */
#define PREFIXES "srun mpirun mpiexec env exec command nice nohup numactl stdbuf taskset time timeout xargs"

/* These size a heap by the job's memory limit, or warn of it. */
#define LIMIT_READERS "java node nodejs dotnet headroom"

/* No job runs out of memory or time in one of these, so none is the cause of a second run. */
#define LIGHT_COMMANDS                                                                                   \
    ": [[] [[][[] case cd chmod date declare echo exit export for hostname local ln ls mkdir module mv " \
    "printf pwd readonly return rm rmdir set shift test touch trap true ulimit umask unset wait"

/* Each changes files so that it, or a command before it, does not do the same again. Any of `safe_options`
 * prevents that. */
static const struct {
    const char *names, *safe_options;
} changes[] = {
    {"mv rm rmdir shred unlink", ""},
    {"mkdir", "-*p* --parents"},
    {"ln", "-*f* --force"},
    {"gzip gunzip pigz bgzip bzip2 bunzip2 xz unxz zstd", "-[ct] -[!-]*c* -c* --stdout --to-stdout"},
};

struct script_walk {
    struct script_check *check;
    struct script_reader reader;
    const char *place; /* names the text that is being read */
    int folder_fd;     /* where `cd` has led; -1 if that is not known */
    struct stat files[MAX_FILES];
    size_t file_count, command_count;
    bool has_worked;      /* a command that is not light has come */
    struct phrase change; /* the first command that a second run would trip over */
};

static void note_unread(struct script_walk *walk, const char *part) {
    if (!*walk->check->unread.text)
        TEXT_SET(walk->check->unread.text, "%.40s in %s",
                 strstr(part, SCRIPT_UNKNOWN) ? "a command or file in a variable" : part, walk->place);
}

static int open_regular(int folder_fd, const char *path, struct stat *status) {
    bool is_regular = fstatat(folder_fd, path, status, 0) == 0 && S_ISREG(status->st_mode);
    return is_regular ? openat(folder_fd, path, O_RDONLY | O_CLOEXEC) : -1;
}

/* The script's own PATH may be known only in part, so the inherited one is searched too. */
static int open_on_path(const struct script_walk *walk, const char *name, struct stat *status,
                        bool *is_system) {
    char folders[4 * PATH_MAX], path[PATH_MAX];
    int fd = -1;
    TEXT_SET(folders, "%s:%s", script_variable(&walk->reader, "PATH"), environment_text("PATH"));
    for (const char *at = folders; *at && fd < 0; at = strchrnul(at, ':'), at += *at == ':') {
        TEXT_SET(path, "%.*s/%s", (int)strcspn(at, ":"), at, name);
        fd = open_regular(walk->folder_fd, path, status);
        *is_system = fd >= 0 && notation_is_listed("/bin/* /usr/bin/*", path);
    }
    return fd;
}

static bool is_new_file(struct script_walk *walk, const struct stat *status, const char *name) {
    for (size_t i = 0; i < walk->file_count; i++)
        if (walk->files[i].st_dev == status->st_dev && walk->files[i].st_ino == status->st_ino)
            return false;
    if (walk->file_count == MAX_FILES) {
        note_unread(walk, name);
        return false;
    }
    walk->files[walk->file_count++] = *status;
    return true;
}

static void read_script(struct script_walk *walk, const char *text, const char *place, bool is_shell) {
    const char *outer = walk->place;
    if (strnlen(text, MAX_TEXT_BYTES) == MAX_TEXT_BYTES) {
        obstacles_add(&walk->check->obstacles, AGAINST_BOTH, "%s is too long to check", place);
        return;
    }
    walk->place = place;
    script_check_slurm_use(walk->check, text, place);
    if (is_shell && !script_commands_read(&walk->reader, text))
        note_unread(walk, "every command");
    walk->place = outer;
}

static bool has_shell_line(const char *start) {
    char line[128];
    TEXT_SET(line, "%.*s ", (int)strcspn(start, "\n"), start);
    return notation_is_listed("#!*sh[[:space:]]*", line);
}

/* Reads the file that a word names, if it is a script. `interpreter` is the command that is given it to run,
 * or NULL. The system's own scripts, such as zcat, are searched for Slurm's words but not followed. */
static void follow_file(struct script_walk *walk, const char *word, bool is_command,
                        const char *interpreter) {
    struct stat status;
    char start[128] = "";
    size_t length;
    bool is_system = false, is_bare = !strchr(word, '/');
    AUTO_CLOSE int fd = is_command && is_bare ? -1 : open_regular(walk->folder_fd, word, &status);
    if (fd < 0 && is_bare && (is_command || interpreter))
        fd = open_on_path(walk, word, &status, &is_system);
    file_reread(fd, start, sizeof start);
    if (!interpreter && strncmp(start, "#!", 2) != 0 && !notation_is_listed(SCRIPT_FILES, word))
        return;
    if (fd >= 0 && !is_new_file(walk, &status, word))
        return;
    AUTO_FREE char *text =
        fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 ? script_text_read_exact(fd, &length) : NULL;
    bool is_shell = interpreter ? notation_is_listed(SHELLS " source .", interpreter)
                                : has_shell_line(start) || notation_is_listed(SHELL_FILES, word);
    if (text)
        read_script(walk, text, word, is_shell && !is_system);
    else if (is_command || interpreter)
        note_unread(walk, word);
}

static bool has_option(char *const *words, const char *patterns) {
    while (*++words)
        if (notation_is_listed(patterns, *words))
            return true;
    return false;
}

static bool has_operand(char *const *words) {
    return has_option(words, "[!-]*");
}

/* `rm -f` before any work only clears away what an earlier run left. A line that echo adds twice to a log
 * does no harm. */
static bool is_change(const struct script_walk *walk, char *const *words, bool appends) {
    const char *name = basename(*words);
    if (strcmp(name, "rm") == 0 && !walk->has_worked && has_option(words, "-*f*"))
        return false;
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (notation_is_listed(changes[i].names, name) && has_operand(words) &&
            !has_option(words, changes[i].safe_options))
            return true;
    return (appends && !notation_is_listed(LIGHT_COMMANDS, name)) ||
           has_option(words, "-delete --remove-*files") ||
           (strcmp(name, "sed") == 0 && has_option(words, "-i* --in-place*")) ||
           (strcmp(name, "tee") == 0 && has_option(words, "-a --append"));
}

/* A change is harmless at the very end, where nothing is left that could make the job run again. */
static void check_repeating(struct script_walk *walk, char *const *words, bool appends) {
    const char *name = basename(*words);
    if (!*walk->change.text && is_change(walk, words, appends))
        TEXT_SET(walk->change.text, "%s", appends ? ">>" : name);
    if (notation_is_listed(LIGHT_COMMANDS, name) || (strcmp(name, "}") == 0 && !appends))
        return;
    walk->has_worked |= !notation_is_listed("source . done", name);
    if (*walk->change.text)
        obstacles_add(&walk->check->against_retry, AGAINST_BOTH,
                      "after the script's \"%s\", a second run might not give the same files",
                      walk->change.text);
}

static void change_folder(struct script_walk *walk, const char *path) {
    AUTO_CLOSE int old_fd = walk->folder_fd;
    walk->folder_fd = folder_open(old_fd, path ? path : script_variable(&walk->reader, "HOME"));
}

/* An interpreter runs its first operand as a file, or what follows -c as text. */
static void follow_interpreter(struct script_walk *walk, char *const *words) {
    const char *name = basename(*words);
    for (words++; *words && **words == '-'; words++)
        if (notation_is_listed("-c -[!-]*c -m", *words) ||
            (strcmp(*words, "-e") == 0 && !strstr(name, "sh"))) {
            if (words[1] && notation_is_listed(SHELLS, name))
                read_script(walk, words[1], walk->place, true);
            return;
        }
    if (*words && strcmp(*words, "-") != 0)
        follow_file(walk, *words, false, name);
}

/* A prefix's options and their values cannot be told from its command, so each word is taken for one. */
static void check_command(struct script_walk *walk, char *const *words, bool is_surely_command) {
    const char *name = basename(*words);
    if (strcmp(name, "eval") == 0 || (is_surely_command && strstr(*words, SCRIPT_UNKNOWN)))
        note_unread(walk, *words);
    if (notation_is_listed(LIMIT_READERS, name))
        obstacles_add(&walk->check->against_retry, AGAINST_MEMORY, "%s goes by the job's memory limit", name);
    walk->check->has_prefix |= strcmp(name, "headroom") == 0;
    if (notation_is_listed(INTERPRETERS, name))
        follow_interpreter(walk, words);
    else
        follow_file(walk, *words, true, NULL);
}

static void visit(const struct script_command *command, void *context) {
    struct script_walk *walk = context;
    char *const *words = command->words;
    const char *name = basename(*words);
    if (++walk->command_count > MAX_COMMANDS) {
        note_unread(walk, "every command");
        return;
    }
    if (strcmp(name, "cd") == 0)
        change_folder(walk, words[1]);
    check_repeating(walk, words, command->appends);
    if (notation_is_listed(LIGHT_COMMANDS, name))
        return;
    check_command(walk, words, true);
    for (size_t i = 1; i < command->count; i++) {
        if (notation_is_listed(PREFIXES, name))
            check_command(walk, words + i, i == 1 && *words[i] != '-');
        follow_file(walk, words[i], false, NULL);
    }
}

void script_check_run(struct script_check *check, const char *text, char *const *arguments) {
    struct script_walk walk = {check, {visit, &walk}, NULL, folder_open(AT_FDCWD, ".")};
    AUTO_FREE char *folder = getcwd(NULL, 0);
    *check = (struct script_check){0};
    argv_add(&walk.reader.variables, "SLURM_SUBMIT_DIR=%s", folder ? folder : SCRIPT_UNKNOWN);
    for (size_t i = 0; arguments[i]; i++) {
        script_check_slurm_use(check, arguments[i], "an argument");
        if (i < SCRIPT_MAX_WORDS)
            argv_add(&walk.reader.variables, "%zu=%s", i + 1, arguments[i]);
    }
    read_script(&walk, text, "the script", has_shell_line(text) || strncmp(text, "#!", 2) != 0);
    argv_release(&walk.reader.variables);
    fd_close(&walk.folder_fd);
}
