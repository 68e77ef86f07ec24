/* The files that a job names: the size of what it reads, found at a bounded cost, and the digests of its
 * script. Each file counts once. */
#include "job/probe/inputs.h"

#include "os/cleanup.h"
#include "os/folder.h"
#include "os/format.h"
#include "text/hash.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

/* Only this many words are looked up as files. Any more are taken to be of the same mean size. */
#define INPUTS_MAX_WORDS 2000

/* Of the folders that a command names, only so many entries are looked at, since the job waits for that. */
#define INPUTS_MAX_NAMED_ENTRIES 200

#define MAX_FOLDER_DEPTH 32
#define MAX_SETTINGS_FILES 4 /* read for one job; any more are data */
#define VARIABLE_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

bool script_is_for_a_shell(const char *text, const char *name) {
    char line[256];
    TEXT_SET(line, "%.*s ", (int)strcspn(text, "\r\n"), text);
    return strncmp(line, "#!", 2) == 0 ? fnmatch("#!*sh *", line, 0) == 0
                                       : name && fnmatch("*.sh", name, 0) == 0;
}

/* No file is looked at, so the shape does not change with the files that a run leaves. */
struct script_marks script_marks_of(const char *text, const char *name) {
    const int unused_bits = 32 - 4 * SCRIPT_SHAPE_DIGITS;
    struct script_marks marks = {""};
    struct hr_identity identity;
    AUTO_FREE char *start = script_is_for_a_shell(text, name) ? strndup(text, SCRIPT_FILE_MAX_BYTES) : NULL;
    TEXT_SET(marks.hash, "%016" PRIx64, hash_text(text));
    if (start && hr_identify_script(start, &(struct hr_script_visitors){0}, &identity) == 0)
        TEXT_SET(marks.shape, "%0*" PRIx32 "%0*" PRIx32, SCRIPT_SHAPE_DIGITS,
                 identity.programs_digest >> unused_bits, SCRIPT_SHAPE_DIGITS,
                 identity.arguments_digest >> unused_bits);
    return marks;
}

struct script_marks script_marks_of_command(char *const *argv, const char *name) {
    size_t length = strcspn(name, " ");
    while (*argv && (strncmp(basename(*argv), name, length) != 0 || basename(*argv)[length]))
        argv++;
    AUTO_FREE char *text = *argv ? settings_read_text(*argv) : NULL;
    return text ? script_marks_of(text, *argv) : (struct script_marks){""};
}

static uint64_t new_bytes(struct inputs *inputs, const struct stat *status) {
    if (!S_ISREG(status->st_mode))
        return 0;
    for (size_t i = 0; i < inputs->seen_count; i++)
        if (inputs->seen[i].inode == status->st_ino && inputs->seen[i].device == status->st_dev)
            return 0;
    if (inputs->seen_count < COUNT_OF(inputs->seen)) {
        inputs->seen[inputs->seen_count].device = status->st_dev;
        inputs->seen[inputs->seen_count++].inode = status->st_ino;
    }
    return (uint64_t)status->st_size;
}

/* Counts all that was added since the total was `before_bytes` as one input. */
static void end_input(struct inputs *inputs, uint64_t before_bytes) {
    uint64_t bytes = inputs->named_bytes + inputs->other_bytes - before_bytes;
    if (bytes > 0 && inputs->count++ < COUNT_OF(inputs->apart_bytes))
        inputs->apart_bytes[inputs->count - 1] = bytes;
}

static uint64_t stamp_of(const struct stat *status) {
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec +
           (uint64_t)status->st_size;
}

struct folder_walk {
    struct inputs *inputs;
    size_t most_entries;
    uint64_t bytes, stamp;
};

/* Links to files count, since workflow tools stage inputs so. Links to folders could loop, and do not. */
static void walk_folder(struct folder_walk *walk, int parent_fd, const char *name, int depth) {
    AUTO_CLOSEDIR DIR *folder = folder_list(parent_fd, name, depth ? O_NOFOLLOW : 0);
    if (!folder)
        return;
    for (struct dirent *entry; walk->inputs->entries <= walk->most_entries && (entry = readdir(folder));) {
        struct stat status;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        walk->inputs->entries++;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) < 0)
            continue;
        walk->bytes += new_bytes(walk->inputs, &status);
        walk->stamp += stamp_of(&status);
        if (S_ISDIR(status.st_mode) && depth < MAX_FOLDER_DEPTH)
            walk_folder(walk, dirfd(folder), entry->d_name, depth + 1);
    }
}

/* A folder that everyone may write to, or that the job runs in or below, is no input: much in it is not the
 * job's. */
static bool may_be_input_folder(const char *path, const struct stat *status) {
    char real[PATH_MAX], here[PATH_MAX];
    if (!S_ISDIR(status->st_mode) || status->st_mode & S_ISVTX || !realpath(path, real) ||
        !getcwd(here, sizeof here))
        return false;
    size_t length = strlen(real);
    return length > 1 && (strncmp(real, here, length) != 0 || !strchr("/", here[length]));
}

/* The walk has inputs of its own, so that a file which is also named still counts in the input size. */
static struct folder_walk measure_folder(const char *path, const struct stat *status, size_t *entries) {
    AUTO_FREE struct inputs *inputs = calloc(1, sizeof *inputs);
    struct folder_walk walk = {inputs, INPUTS_MAX_NAMED_ENTRIES, 1, stamp_of(status)};
    if (inputs && *entries <= INPUTS_MAX_WORDS) {
        walk_folder(&walk, AT_FDCWD, path, 0);
        *entries += inputs->entries;
    }
    walk.inputs = NULL;
    return walk;
}

static struct named_file *follow(struct inputs *inputs, const char *path) {
    struct named_file *file = &inputs->followed[inputs->followed_count++ % INPUTS_MAX_FOLLOWED];
    *file = (struct named_file){.input = inputs->count};
    if (strlen(path) < sizeof file->path)
        TEXT_SET(file->path, "%s", path);
    return file;
}

static void add_size(struct inputs *inputs, const char *path, const struct stat *status, bool is_match,
                     struct named_file *file) {
    if (may_be_input_folder(path, status)) {
        struct folder_walk walk = measure_folder(path, status, &inputs->entries);
        file->is_folder = true;
        file->stamp = walk.stamp;
        inputs->folder_bytes += file->bytes = walk.bytes;
        return;
    }
    uint64_t bytes = new_bytes(inputs, status);
    bool may_be_settings = bytes > 0 && !is_match && inputs->settings.file_count < MAX_SETTINGS_FILES;
    file->stamp = stamp_of(status);
    file->bytes = may_be_settings && settings_read(&inputs->settings, path) ? 0 : bytes;
    inputs->named_bytes += file->bytes;
}

/* One of a pattern's several matches (`is_match`) counts as data, even if it looks like a settings file. */
static bool add_named(struct inputs *inputs, const char *path, const struct hr_operand *operand,
                      bool is_match) {
    struct stat status;
    struct named_file *file =
        is_match || operand->may_be_program ? &(struct named_file){""} : follow(inputs, path);
    if (++inputs->words > INPUTS_MAX_WORDS || stat(path, &status) < 0)
        return false;
    bool is_executable = S_ISREG(status.st_mode) && status.st_mode & S_IXUSR;
    *operand->type = S_ISDIR(status.st_mode) ? HR_FILE_FOLDER
                     : is_executable         ? HR_FILE_EXECUTABLE
                                             : HR_FILE_OTHER;
    if (!operand->may_be_program && !(operand->passes_folder && S_ISDIR(status.st_mode)))
        add_size(inputs, path, &status, is_match, file);
    return true;
}

/* $NAME and ${NAME}. False for anything else that only the shell can work out. */
static bool expand_variables(const char *word, char *path, size_t size) {
    size_t length = 0;
    for (const char *dollar; (dollar = strchr(word, '$')) && length < size;) {
        bool braced = dollar[1] == '{';
        int span = (int)strspn(dollar + 1 + braced, VARIABLE_BYTES);
        char name[128];
        snprintf(name, sizeof name, "%.*s", span, dollar + 1 + braced);
        const char *value = getenv(name), *end = dollar + 1 + braced + span;
        if (!value || (braced && *end != '}'))
            return false;
        length += (size_t)snprintf(path + length, size - length, "%.*s%s", (int)(dollar - word), word, value);
        word = end + braced;
    }
    return length < size && (size_t)snprintf(path + length, size - length, "%s", word) < size - length;
}

/* Patterns are followed in the last part of a path only: one that spans folders has no bound on its cost. */
static bool add_matches(struct inputs *inputs, const char *pattern, const struct hr_operand *operand) {
    const char *wild = strpbrk(pattern, "*?[");
    glob_t matches;
    if (inputs->words >= INPUTS_MAX_WORDS || (wild && strchr(wild, '/')) || strstr(pattern, "***"))
        return false;
    bool found = glob(pattern, GLOB_NOSORT | GLOB_TILDE, NULL, &matches) == 0;
    for (size_t i = 0; found && i < matches.gl_pathc; i++)
        add_named(inputs, matches.gl_pathv[i], operand, matches.gl_pathc > 1);
    inputs->words += !found;
    globfree(&matches);
    return found;
}

static bool add_operand(struct inputs *inputs, const struct hr_operand *operand) {
    char word[PATH_MAX], folder[PATH_MAX], path[2 * PATH_MAX];
    if (!operand->expands && !*operand->folder)
        return add_named(inputs, operand->path, operand, false);
    if (!expand_variables(operand->folder, folder, sizeof folder) ||
        (operand->expands && !expand_variables(operand->path, word, sizeof word)))
        return false;
    const char *name = operand->expands ? word : operand->path;
    snprintf(path, sizeof path, "%s%s", *name == '/' || *name == '~' ? "" : folder, name);
    return (operand->expands && strpbrk(path, "*?[")) || *path == '~'
               ? add_matches(inputs, path, operand)
               : add_named(inputs, path, operand, false);
}

bool inputs_add_operand(const struct hr_operand *operand, void *context) {
    struct inputs *inputs = context;
    uint64_t before_bytes = inputs->named_bytes + inputs->other_bytes;
    bool is_file = add_operand(inputs, operand);
    end_input(inputs, before_bytes);
    return is_file;
}

int inputs_add_tree(struct inputs *inputs, const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    uint64_t before_bytes = inputs->named_bytes + inputs->other_bytes;
    struct folder_walk walk = {inputs, INPUTS_MAX_ENTRIES, new_bytes(inputs, &status)};
    if (S_ISDIR(status.st_mode))
        walk_folder(&walk, AT_FDCWD, path, 0);
    inputs->other_bytes += walk.bytes;
    end_input(inputs, before_bytes);
    return inputs->entries > INPUTS_MAX_ENTRIES ? -E2BIG : 0;
}

void inputs_add_stdin(struct inputs *inputs) {
    struct stat status;
    uint64_t before_bytes = inputs->named_bytes + inputs->other_bytes;
    if (fstat(STDIN_FILENO, &status) == 0)
        inputs->other_bytes += new_bytes(inputs, &status);
    end_input(inputs, before_bytes);
}

uint64_t inputs_bytes(const struct inputs *inputs) {
    double scale = inputs->words > INPUTS_MAX_WORDS ? (double)inputs->words / INPUTS_MAX_WORDS : 1;
    double bytes = scale * (double)inputs->named_bytes + (double)inputs->other_bytes;
    return bytes < 0x1p60 ? (uint64_t)bytes : UINT64_C(1) << 60;
}

struct named_file *inputs_followed(struct inputs *inputs, size_t distance) {
    bool is_there = distance < inputs->followed_count && distance < INPUTS_MAX_FOLLOWED;
    return is_there ? &inputs->followed[(inputs->followed_count - 1 - distance) % INPUTS_MAX_FOLLOWED] : NULL;
}

bool inputs_has_changed(const struct named_file *file) {
    struct stat status;
    if (stat(file->path, &status) < 0)
        return false;
    if (may_be_input_folder(file->path, &status))
        return measure_folder(file->path, &status, &(size_t){0}).stamp != file->stamp;
    return S_ISREG(status.st_mode) && stamp_of(&status) != file->stamp;
}

void inputs_mark_output(struct inputs *inputs, struct named_file *file) {
    *(file->is_folder ? &inputs->folder_bytes : &inputs->named_bytes) -= file->bytes;
    if (!file->is_folder && file->bytes > 0 && file->input < COUNT_OF(inputs->apart_bytes))
        inputs->apart_bytes[file->input] = 0;
    file->bytes = 0;
}
