#include "recognise/programs.h"

#include "recognise/words.h"
#include <string.h>
#include <strings.h>

static const struct wrapper {
    const char *names;
    const char *verbs;  /* one of these must come first */
    const char *valued; /* the options whose value is the next word */
    size_t operands;    /* before the command, such as timeout's duration */
} wrappers[] = {
    {"env", NULL, "-u -C --unset --chdir"},
    {"time", NULL, "-f -o --format --output"},
    {"nice ionice", NULL, "-n -c --adjustment --class --classdata"},
    {"nohup setsid exec command busybox npx prlimit", NULL, ""},
    {"stdbuf", NULL, "-i -o -e"},
    {"timeout", NULL, "-s -k --signal --kill-after", 1},
    {"taskset chrt", NULL, "", 1},
    {"flock", NULL, "-w -E --timeout", 1},
    {"numactl", NULL, "-C -N -m -i -p"},
    {"sudo doas", NULL, "-u -g -D --user --group"},
    {"sshpass", NULL, "-p -f -d"},
    {"xargs", NULL, "-n -P -I -L -d -a -s -E"},
    {"srun", NULL,
     "-n -N -c -p -t -J -o -e -i -A -w -x -C -G -m -q -D --ntasks --nodes --cpus-per-task --partition --time "
     "--job-name --output --error --account --mem --mem-per-cpu --gres --gpus --mpi --cpu-bind --qos "
     "--ntasks-per-node --export"},
    {"mpirun mpiexec", NULL,
     "-n -np --np -N -c -x -H -f -host --host -hosts -hostfile --hostfile -machinefile --machinefile -ppn "
     "--map-by --bind-to --rank-by -wdir"},
    {"conda mamba micromamba", "run", "-n -p --name --prefix --cwd"},
    {"uv poetry pipenv pixi pdm bundle", "run exec", "-e -p --with --python --project --environment"},
    {"apptainer singularity", "exec", "-B -H -W --bind --home --pwd --env --overlay --workdir", 1},
    {"headroom", "run",
     "--name --input --memory --max-memory --time --max-time --cpus --max-cpus --mode --oom --grace --signal "
     "--before-kill --lead --on-warning --seccomp --shell --interval --pool-memory --json --log"},
};

static const struct interpreter {
    const char *names, *valued;
    const char *inline_code; /* the options that take the program's text */
} interpreters[] = {
    {"sh bash dash zsh ksh ash csh tcsh", "-o -O +o --rcfile", NULL},
    {"python pypy", "-W -X", "-c"},
    {"perl ruby", "-I -r", "-e -E -ne -pe -lane -ane -nle -le"},
    {"node nodejs", "-r --require --import", "-e -p --eval --print"},
    {"Rscript R julia lua", "-t -p -J --threads --procs", "-e -E"},
    {"php", "-d -c", "-r"},
    {"java", "-cp -classpath --class-path -p --module-path --add-opens --add-modules", ""},
};

static bool is_option(const char *word) {
    return (word[0] == '-' && word[1]) || strcmp(word, "+o") == 0;
}

/* Returns where the wrapped command starts, which is `count` if there is none. */
static size_t skip_wrapper(const struct wrapper *wrapper, const struct hr_word *words, size_t count,
                           size_t at) {
    if (wrapper->verbs && (++at == count || !hr_listed(wrapper->verbs, words[at].text)))
        return count;
    size_t operands = wrapper->operands;
    for (at++; at < count; at++) {
        const char *word = words[at].text;
        if (hr_listed("--mca -mca -genv", word))
            at += 2;
        else if (is_option(word))
            at += hr_listed(wrapper->valued, word);
        else if (operands-- == 0)
            return at;
    }
    return count;
}

static size_t skip_wrappers(const struct hr_word *words, size_t count) {
    for (size_t at = 0, next;; at = next) {
        next = hr_is_assignment(words[at].text) ? at + 1 : count;
        for (size_t i = 0; next == count && i < sizeof wrappers / sizeof *wrappers; i++)
            if (hr_listed(wrappers[i].names, hr_base_name(words[at].text)))
                next = skip_wrapper(&wrappers[i], words, count, at);
        if (next == count)
            return at;
    }
}

/* Versions do not matter: python3.11 is python. */
static const struct interpreter *find_interpreter(const char *name) {
    char plain[16] = "";
    size_t length = strspn(name, HR_LETTERS);
    if (length >= sizeof plain || name[length + strspn(name + length, HR_DIGITS ".")])
        return NULL;
    memcpy(plain, name, length);
    for (size_t i = 0; i < sizeof interpreters / sizeof *interpreters; i++)
        if (hr_listed(interpreters[i].names, plain))
            return &interpreters[i];
    return NULL;
}

static void find_script(const struct interpreter *interpreter, const struct hr_word *words, size_t count,
                        struct hr_target *target) {
    bool is_shell = !interpreter->inline_code, takes_line = false;
    size_t at = target->program + 1;
    for (; at < count && is_option(words[at].text); at++) {
        const char *word = words[at].text;
        bool is_cluster = is_shell && word[1] != '-';
        if (!is_shell && hr_listed(interpreter->inline_code, word)) {
            target->is_inline = true;
            return;
        }
        takes_line |= is_cluster && strchr(word, 'c');
        at += hr_listed(interpreter->valued, word) || (is_cluster && word[strlen(word) - 1] == 'o');
    }
    if (at < count && takes_line)
        target->line = words[at].text;
    else if (at < count && strcmp(words[at].text, "-") != 0)
        target->script = at;
}

struct hr_target hr_target_find(const struct hr_word *words, size_t count) {
    size_t at = skip_wrappers(words, count);
    struct hr_target target = {at, at};
    const struct interpreter *interpreter = find_interpreter(hr_base_name(words[at].text));
    if (at > 0 && at + 1 == count && hr_listed("-c -S --command", words[at - 1].text))
        target.line = words[at].text;
    else if (interpreter)
        find_script(interpreter, words, count, &target);
    return target;
}

bool hr_program_is_minor(const char *name) {
    return hr_is_assignment(name) ||
           hr_listed(
               "cd pushd popd set export unset source . module ml ulimit umask trap wait exit true false : "
               "echo printf test [ [[ read shift mkdir rm rmdir mv ln touch chmod date hostname pwd sleep "
               "cat tee head tail for select case esac done fi } exec conda",
               name);
}

bool hr_program_has_subcommands(const char *name) {
    return !hr_program_is_minor(name) &&
           !hr_listed(
               "grep egrep fgrep zgrep rg sed awk gawk jq tr yes cp ls find du wc sort uniq cut diff cmp "
               "gzip pigz bzip2 xz zstd zip unzip ssh scp rsync ping printenv which man",
               name);
}

static bool names_output(const char *option, size_t length) {
    static const char *const starts[] = {"out", "log", "dest", "report", "result", "save"};
    size_t dashes = strspn(option, "-");
    const char *name = option + dashes;
    length -= dashes;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncasecmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return (length == 1 && (*name | 0x20) == 'o') || (length == 2 && hr_starts_with(name, "of")) ||
           (length > 4 && strncasecmp(name + length - 4, "-out", 4) == 0) ||
           (length > 6 && strncasecmp(name + length - 6, "output", 6) == 0);
}

/* tar -czf ARCHIVE, tar cf ARCHIVE and tar -c -f ARCHIVE. */
static bool is_new_archive(const struct hr_word *words, size_t at) {
    const char *mode = words[1].text, *before = words[at - 1].text;
    bool creates = hr_starts_with(mode, "--") ? strcmp(mode, "--create") == 0 : strchr(mode, 'c') != NULL;
    return creates && (at == 2 || is_option(before)) && *before &&
           (before[strlen(before) - 1] == 'f' || strcmp(before, "--file") == 0);
}

bool hr_word_is_output(const struct hr_word *words, size_t count, size_t at) {
    const char *program = hr_base_name(words[0].text), *word = words[at].text, *before = words[at - 1].text;
    const char *equals = strchr(word, '=');
    if (equals && (is_option(word) || hr_is_assignment(word)))
        return names_output(word, (size_t)(equals - word));
    if (is_option(word))
        return false;
    if (is_option(before) && !strchr(before, '=') && names_output(before, strlen(before)))
        return !hr_listed("unzip grep", program);
    return hr_listed("tee touch rm mkdir", program) ||
           (strcmp(program, "tar") == 0 && is_new_archive(words, at)) ||
           (at + 1 == count && at > 1 && hr_listed("cp mv ln rsync scp ffmpeg convert magick sox", program));
}
