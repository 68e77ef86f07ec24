/* What is known of particular programs: which run a script, which have subcommands, and what they write. */
#include "recognise/command.h"

#include "recognise/words.h"
#include <string.h>
#include <strings.h>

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

/* Versions do not matter: python3.11 is python. */
static const struct interpreter *find_interpreter(const char *name) {
    char plain[16] = "";
    size_t length = hr_letters_length(name);
    if (length >= sizeof plain || name[length + strspn(name + length, HR_DIGITS ".")])
        return NULL;
    memcpy(plain, name, length);
    for (size_t i = 0; i < sizeof interpreters / sizeof *interpreters; i++)
        if (hr_listed(interpreters[i].names, plain))
            return &interpreters[i];
    return NULL;
}

void hr_script_find(const struct hr_word *words, size_t count, struct hr_target *target) {
    const struct interpreter *interpreter = find_interpreter(hr_base_name(words[target->program].text));
    if (!interpreter)
        return;
    bool is_shell = !interpreter->inline_code, takes_line = false;
    size_t at = target->program + 1;
    for (; at < count && hr_is_option(words[at].text); at++) {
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

bool hr_is_interpreter(const char *path) {
    return find_interpreter(hr_base_name(path));
}

bool hr_program_is_minor(const char *name) {
    return hr_is_assignment(name) ||
           hr_listed(
               "cd pushd popd set export unset source . module ml ulimit umask trap wait exit true false : "
               "echo printf test [ [[ read shift mkdir rm rmdir mv ln touch chmod date hostname pwd sleep "
               "cat tee head tail for select case esac done fi } exec conda continue break return local "
               "declare "
               "readonly let which type time setenv unsetenv foreach end endif ***",
               name);
}

static bool has_subcommands(const char *name) {
    return !hr_program_is_minor(name) &&
           !hr_listed(
               "grep egrep fgrep zgrep rg sed awk gawk jq tr yes cp ls find du wc sort uniq cut diff cmp "
               "gzip pigz bzip2 xz zstd zip unzip ssh scp rsync ping printenv man",
               name);
}

bool hr_program_takes_any_file(const char *name) {
    return !has_subcommands(name) || hr_ends_with_any(name, "sum lint zip cc ++ fmt") ||
           hr_listed(
               "git tar make install file stat strip ldd nm objdump readelf ld patch paste split tac lz4 "
               "black flake8 mypy ruff shellcheck vi vim nano less pip apt apt-get spack curl wget clang",
               name);
}

bool hr_is_verb(const char *word) {
    return hr_listed(
        "index build test train run sort view align map merge filter call count stats quant convert "
        "install predict eval check mem Mutect2",
        word);
}

/* "mem", "bam2fq" and "ApplyBQSR", but not "sample2" or "SampleA". */
static bool looks_like_subcommand(const char *word) {
    size_t length = strspn(word, HR_LETTERS "_-2"), capitals = 0;
    if (length < 2 || length > 32 || word[length] || !strchr(HR_LETTERS, word[0]))
        return false;
    while (capitals < length && strchr(HR_UPPER_CASE, word[length - 1 - capitals]))
        capitals++;
    return strchr(HR_LOWER_CASE, word[length - 1]) || hr_is_verb(word) ||
           (capitals > 1 && strchr(HR_UPPER_CASE, word[0]) && strchr(HR_LOWER_CASE, word[1]));
}

/* Options may come first, as in gatk --java-options -Xmx4G Tool. A plain last word is more likely an output.
 */
size_t hr_subcommand_find(const struct hr_word *words, size_t count, bool after_options) {
    size_t at = 1;
    while (after_options && at < count && hr_is_option(words[at].text)) {
        const char *option = words[at++].text, *next = at < count ? words[at].text : "-";
        bool is_whole = strchr(option, '=') || (option[1] != '-' && strpbrk(option, HR_DIGITS));
        at += !is_whole && !hr_is_option(next) && !*hr_extension(next);
    }
    if (at >= count || !looks_like_subcommand(words[at].text) ||
        !has_subcommands(hr_base_name(words[0].text)))
        return 0;
    return at == 1 || at + 1 < count || hr_is_verb(words[at].text) || strchr(HR_UPPER_CASE, *words[at].text)
               ? at
               : 0;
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
    return creates && (at == 2 || hr_is_option(before)) && *before &&
           (before[strlen(before) - 1] == 'f' || strcmp(before, "--file") == 0);
}

bool hr_word_is_output(const struct hr_word *words, size_t count, size_t at) {
    const char *program = hr_base_name(words[0].text), *word = words[at].text, *before = words[at - 1].text;
    const char *equals = strchr(word, '=');
    if (equals && (hr_is_option(word) || hr_is_assignment(word)))
        return names_output(word, (size_t)(equals - word));
    if (hr_is_option(word))
        return false;
    if (hr_is_option(before) && !strchr(before, '=') && names_output(before, strlen(before)))
        return !hr_listed("unzip grep", program);
    return hr_listed("tee touch rm mkdir", program) ||
           (strcmp(program, "tar") == 0 && is_new_archive(words, at)) ||
           (at + 1 == count && at > 1 && hr_listed("cp mv ln rsync scp ffmpeg convert magick sox", program));
}
