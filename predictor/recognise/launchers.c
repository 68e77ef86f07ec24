/* Sees past programs that only start another: wrappers such as nice, launchers such as srun, containers, and
 * front ends such as torchrun. Those that no table lists are known by their names and by what follows them.
 */
#include "recognise/command.h"

#include "recognise/words.h"
#include <string.h>

/* Bounds the search for a command, which looks ahead. */
#define MOST_LAUNCHER_WORDS 96

/* A small wrapper's `valued` is complete. A launcher has too many options for that, so it has `flags` as
 * well, and an option in neither list is judged by the words around it. */
static const struct launcher {
    const char *names;
    const char *verbs;  /* one of these must come first */
    const char *valued; /* the options whose value is the next word */
    size_t operands;    /* before the command, such as timeout's duration or a container's image */
    const char *flags;
} launchers[] = {
    {"env", NULL, "-u -C --unset --chdir"},
    {"time", NULL, "-f -o --format --output"},
    {"nice ionice", NULL, "-n -c --adjustment --class --classdata"},
    {"nohup setsid exec command busybox npx prlimit unbuffer valgrind", NULL, ""},
    {"stdbuf", NULL, "-i -o -e"},
    {"timeout", NULL, "-s -k --signal --kill-after", 1},
    {"taskset chrt", NULL, "", 1},
    {"flock", NULL, "-w -E --timeout", 1},
    {"numactl", NULL, "-C -N -m -i -p --cpunodebind --membind --physcpubind --interleave --preferred"},
    {"sudo doas", NULL, "-u -g -D --user --group"},
    {"sshpass", NULL, "-p -f -d"},
    {"xargs", NULL, "-n -P -I -L -d -a -s -E"},
    {"strace ltrace", NULL, "-o -e -s -u"},
    {"srun", NULL,
     "-n -N -c -t -p -J -o -e -i -A -w -x -C -m -q -D --mpi --partition --account --qos --export", 0,
     "-l -u -v -k -K -O -Q -s -E -X -Z --label --unbuffered --verbose --quiet --exclusive --exact --overlap "
     "--pty --overcommit --oversubscribe --kill-on-bad-exit --no-kill --preserve-env --contiguous --x11"},
    {"mpirun mpiexec orterun prterun ibrun shifter", NULL, "-n -np -N -c -x -H -f", 0,
     "-l -v -q --verbose --quiet --oversubscribe -oversubscribe --allow-run-as-root --report-bindings "
     "--tag-output --use-hwthread-cpus --display-map -prepend-rank -genvall -envall -pernode --pernode"},
    {"conda mamba micromamba", "run", "-n -p -r", 0, "-v --no-capture-output --live-stream"},
    {"uv poetry pipenv pixi pdm bundle", "run exec", "-e -p --with --python --project --environment --extra"},
    /* Not Docker or Podman: their containers are outside the job, so their runs would teach too little. */
    {"apptainer singularity", "run exec", "", 1, "-d -i -c -C -f -q --nv --cleanenv"},
    {"headroom", "run",
     "--name --input --memory --max-memory --time --max-time --cpus --max-cpus --mode --oom --grace --signal "
     "--before-kill --lead --on-warning --seccomp --shell --interval --pool-memory --json --log --param "
     "--progress --owner-memory --owner-time"},
};

static const struct launcher *find_launcher(const char *word) {
    char name[16] = "";
    word = hr_base_name(word);
    size_t length = strcspn(word, hr_starts_with(word, "mpi") ? "." : ""); /* mpiexec.hydra */
    memcpy(name, word, length < sizeof name ? length : 0);
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (hr_listed(launchers[i].names, name))
            return &launchers[i];
    return NULL;
}

static bool is_script(const char *word) {
    return word[0] != '-' && !strpbrk(word, "= ") &&
           hr_listed(".py .R .r .Rmd .jl .sh .bash .pl .rb .lua .js .m .tcl .do .sas .jar .ipynb .nf .smk "
                     ".wdl .cwl",
                     hr_extension(word));
}

static bool is_image(const char *word) {
    return hr_listed(".sif .simg .sqsh .sqfs", hr_extension(word)) || hr_starts_with(word, "docker://");
}

/* Not a number, a list, a setting, a folder or a data file. */
static bool may_be_program(const char *word) {
    const char *name = hr_base_name(word), *extension = hr_extension(word);
    bool is_quantity = strspn(word, HR_DIGITS) && strlen(word + strspn(word, HR_DIGITS ".-")) <= 2;
    return !is_quantity && strpbrk(name, HR_LETTERS) && !strpbrk(name, "=,:%/ ") && word[0] != '+' &&
           !hr_listed(".txt .log .err .json .yaml .yml .conf .cfg .in .inp .dat .csv", extension) &&
           (strcmp(extension, ".out") != 0 || strcmp(name, "a.out") == 0);
}

/* A bare name that starts a command wherever it stands. */
static bool is_known_program(const char *word) {
    return hr_is_interpreter(word) || find_launcher(word);
}

static bool looks_like_program(const char *word) {
    return may_be_program(word) &&
           (is_known_program(word) || is_script(word) || strstr(word, "bin/") ||
            hr_listed(".x .exe .out", hr_extension(word)) || (word[0] == '.' && !*hr_extension(word)));
}

/* Options are named for their values, as --hostfile and --job-name are. */
static bool names_value(const char *option) {
    return !hr_starts_with(option, "--no-") &&
           hr_ends_with_any(option,
                            "file dir path name host hosts list config conf cfg prefix output input log "
                            "type mode -by -to bind image home module class shell lang language");
}

static bool takes_next(const char *word) {
    return hr_is_option(word) && !strchr(word, '=') && strcmp(word, "--") != 0 &&
           (word[1] == '-' || !strpbrk(word, HR_DIGITS));
}

/* The word after an option that no list has is its value, unless it looks more like a program than what would
 * then be the command, at `later`. */
static bool is_unlisted_value(const struct hr_command *command, size_t at, size_t later) {
    if (later == command->count)
        return false;
    const char *word = command->words[at].text, *other = command->words[later].text;
    if (names_value(command->words[at - 1].text))
        return true;
    if (looks_like_program(word) || looks_like_program(other))
        return !looks_like_program(word);
    if (later == at + 1)
        return !strchr(word, '/') && !hr_is_verb(other) && !*hr_extension(other);
    /* More options follow: the launcher's, unless they end in what looks like an option's file. */
    return !strchr(word, '/') && !(hr_is_option(command->words[later - 1].text) && *hr_extension(other));
}

static size_t skip_options(const struct launcher *launcher, const struct hr_command *command, size_t at,
                           size_t end) {
    for (; at < end; at++) {
        const char *word = command->words[at].text, *before = command->words[at - 1].text;
        if (hr_listed("--mca -mca --gmca -gmca -genv -env", word) && at + 1 < end) {
            at += strchr(command->words[at + 1].text, '=') ? 1 : 2;
        } else if (hr_is_option(word)) {
            at += hr_listed(launcher->valued, word);
        } else if (!launcher->flags || may_be_program(word)) {
            bool may_be_value = launcher->flags && takes_next(before) && !hr_listed(launcher->flags, before);
            size_t later = may_be_value ? skip_options(launcher, command, at + 1, end) : command->count;
            return is_unlisted_value(command, at, later) ? later : at;
        }
    }
    return command->count;
}

/* An image that follows an unlisted option is told by its tag, which no mount or port starts like. */
static bool is_container_image(const struct launcher *launcher, const char *word, const char *before) {
    bool has_tag = strchr(word, ':') && !strchr("/.$" HR_DIGITS, word[0]);
    return !hr_is_option(word) && !strchr(word, '=') &&
           (is_image(word) || !takes_next(before) || hr_listed(launcher->flags, before) ||
            (before[1] == '-' && has_tag));
}

/* The command in a container follows its image. With none given, the image stands for it. */
static size_t skip_container(const struct launcher *launcher, const struct hr_command *command, size_t at) {
    const struct hr_word *words = command->words;
    while (at < command->count && !is_container_image(launcher, words[at].text, words[at - 1].text))
        at++;
    return at + (at + 1 < command->count && !hr_is_option(words[at + 1].text) &&
                 may_be_program(words[at + 1].text));
}

static size_t search_end(const struct hr_command *command, size_t at) {
    return command->count - at > MOST_LAUNCHER_WORDS ? at + MOST_LAUNCHER_WORDS : command->count;
}

static size_t skip_listed(const struct launcher *launcher, const struct hr_command *command, size_t at) {
    while (launcher->verbs && ++at < command->count && hr_is_option(command->words[at].text))
        ;
    if (at == command->count || (launcher->verbs && !hr_listed(launcher->verbs, command->words[at].text)))
        return command->count;
    if (launcher->flags && launcher->operands)
        return skip_container(launcher, command, at + 1);
    size_t end = search_end(command, at);
    for (size_t left = launcher->operands + 1; left > 0 && at < command->count; left--)
        at = skip_options(launcher, command, at + 1, end);
    return at;
}

/* Such as jsrun, `flux run` and spark-submit. Returns where its options start, or 0 for any other program. */
static size_t options_of_launcher(const struct hr_command *command, size_t at) {
    static const char verbs[] = "run exec launch launcher submit";
    if (at + 1 < command->count && hr_listed(verbs, command->words[at + 1].text))
        return at + 2;
    const char *word = command->words[at].text;
    return word[0] != '.' && hr_ends_with_any(word, verbs) ? at + 1 : 0;
}

/* A launcher is given a count of ranks or the like, which a program that is only named like one is not. */
static size_t skip_counted(const struct hr_command *command, size_t first) {
    size_t found = skip_options(&(struct launcher){.valued = "", .flags = ""}, command, first,
                                search_end(command, first));
    if (found == command->count)
        return found;
    const char *word = command->words[found].text, *before = command->words[found - 1].text;
    if (is_script(word) || (*hr_extension(word) && !looks_like_program(word)))
        return command->count;
    if (looks_like_program(word))
        return takes_next(before) && (names_value(before) || strlen(before) == 2) ? command->count : found;
    for (size_t at = first; at < found && !takes_next(before); at++)
        if (strpbrk(command->words[at].text, HR_DIGITS) && !*hr_extension(command->words[at].text))
            return found;
    return command->count;
}

typedef bool word_test(const struct hr_command *command, size_t at);

/* The first word that passes the test, if only a subcommand, options and their values come before it. */
static size_t find_first_operand(const struct hr_command *command, size_t program, word_test *test) {
    for (size_t at = program + 1, plain = 0; at < search_end(command, program); at++) {
        const char *word = command->words[at].text, *before = command->words[at - 1].text;
        if (hr_is_option(word) || word[0] == '+')
            continue;
        if (test(command, at) && !(takes_next(before) && names_value(before)) &&
            !hr_word_is_output(command->words + program, command->count - program, at - program))
            return hr_program_takes_any_file(hr_base_name(command->words[program].text)) ? command->count
                                                                                         : at;
        if (!takes_next(before) && !hr_is_assignment(word) && (strpbrk(word, "./") || ++plain > 2))
            break;
    }
    return command->count;
}

/* An interpreter counts only with a script or the like after it, since "python" may be a mere value. */
static bool starts_command(const struct hr_command *command, size_t at) {
    const char *word = command->words[at].text;
    if (is_image(word))
        return at + 1 < command->count;
    if (hr_is_interpreter(word) || hr_listed("srun mpirun mpiexec", hr_base_name(word))) {
        for (size_t next = at + 1; next < search_end(command, at); next++)
            if (looks_like_program(command->words[next].text) ||
                (next == at + 1 && hr_listed("-m -c -e", command->words[next].text)))
                return true;
        return false;
    }
    return strchr(word, '/') && may_be_program(word) && !is_script(word) &&
           (!*hr_extension(word) || looks_like_program(word)) && command->is_executable &&
           command->is_executable(&command->words[at], command->context);
}

static bool names_script(const struct hr_command *command, size_t at) {
    return is_script(command->words[at].text);
}

/* Where the script is that words[at] runs as a front end; `count` if there is none. */
static size_t find_launched_script(const struct hr_command *command, size_t at) {
    size_t found = find_first_operand(command, at, names_script);
    for (size_t i = at + 1; i + 1 < found && i < search_end(command, at); i++)
        if (hr_listed("-m --module", command->words[i].text) && options_of_launcher(command, at) &&
            may_be_program(command->words[i + 1].text) && strpbrk(command->words[i + 1].text, "._"))
            return i + 1;
    return found;
}

/* An unlisted program may be given an image as data, so only a plain word after it is a command. */
static size_t command_after_image(const struct hr_command *command, size_t image) {
    size_t at = image + 1 + (strcmp(command->words[image + 1].text, "--") == 0);
    const char *word = at < command->count ? command->words[at].text : "";
    return !hr_is_option(word) && may_be_program(word) && (!*hr_extension(word) || looks_like_program(word))
               ? at
               : command->count;
}

/* Where the command starts that words[at] launches; `count` if it launches none. */
static size_t find_launched_command(const struct hr_command *command, size_t at) {
    const char *word = command->words[at].text;
    const struct launcher *launcher = find_launcher(word);
    if (launcher)
        return skip_listed(launcher, command, at);
    if (hr_is_interpreter(word) || is_image(word))
        return command->count;
    size_t found = find_first_operand(command, at, starts_command);
    if (found < command->count && is_image(command->words[found].text))
        return command_after_image(command, found);
    size_t first = options_of_launcher(command, at);
    size_t counted = first ? skip_counted(command, first) : command->count;
    found = counted < found ? counted : found;
    return found < command->count && found < find_launched_script(command, at) ? found : command->count;
}

static size_t skip_launchers(const struct hr_command *command) {
    for (size_t at = 0, next;; at = next) {
        next = hr_is_assignment(command->words[at].text) ? at + 1 : find_launched_command(command, at);
        if (next == command->count)
            return at;
    }
}

/* A front end may itself be a module, as in python -m torch.distributed.run, or R's CMD. */
static void look_behind_front_end(const struct hr_command *command, struct hr_target *target) {
    const struct hr_word *script = &command->words[target->script];
    bool is_tool = target->script > target->program && strcmp(script->text, "CMD") == 0;
    if (target->script > target->program && !is_tool && strcmp(script[-1].text, "-m") != 0)
        return;
    size_t found = find_launched_script(command, target->script);
    target->script = found < command->count ? found : is_tool ? target->program : target->script;
}

struct hr_target hr_target_find(const struct hr_command *command) {
    const struct hr_word *words = command->words;
    size_t at = skip_launchers(command);
    struct hr_target target = {at, at};
    if (at > 0 && at + 1 == command->count && hr_listed("-c -S --command", words[at - 1].text))
        target.line = words[at].text;
    else
        hr_script_find(words, command->count, &target);
    if (!target.line && !target.is_inline)
        look_behind_front_end(command, &target);
    return target;
}
