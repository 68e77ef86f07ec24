#include "probe/inputs.h"

#include "os/cleanup.h"
#include "os/folder.h"
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

#define MAX_FOLDER_DEPTH 32
#define MAX_SETTINGS_FILES 4 /* read for one job; any more are data */
#define VARIABLE_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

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

/* What has been added since the total was `before_bytes` is one input. */
static void end_input(struct inputs *inputs, uint64_t before_bytes) {
    uint64_t bytes = inputs->named_bytes + inputs->other_bytes - before_bytes;
    if (bytes > 0 && inputs->count++ < INPUTS_MAX_APART)
        inputs->apart_bytes[inputs->count - 1] = bytes;
}

/* One of a pattern's several matches is data, whatever its format. */
static bool add_named(struct inputs *inputs, const char *path, const struct hr_operand *operand,
                      bool is_match) {
    struct stat status;
    if (++inputs->words > INPUTS_MAX_WORDS || stat(path, &status) < 0)
        return false;
    bool is_executable = S_ISREG(status.st_mode) && status.st_mode & S_IXUSR;
    *operand->type = S_ISDIR(status.st_mode) ? HR_FILE_FOLDER
                     : is_executable         ? HR_FILE_EXECUTABLE
                                             : HR_FILE_OTHER;
    if (operand->may_be_program)
        return true;
    uint64_t bytes = new_bytes(inputs, &status);
    bool may_be_settings = bytes > 0 && !is_match && inputs->settings.file_count < MAX_SETTINGS_FILES;
    inputs->named_bytes += may_be_settings && settings_read(&inputs->settings, path, &status) ? 0 : bytes;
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
    return operand->expands || *path == '~' ? add_matches(inputs, path, operand)
                                            : add_named(inputs, path, operand, false);
}

bool inputs_add_operand(const struct hr_operand *operand, void *context) {
    struct inputs *inputs = context;
    uint64_t before_bytes = inputs->named_bytes + inputs->other_bytes;
    bool is_file = add_operand(inputs, operand);
    end_input(inputs, before_bytes);
    return is_file;
}

/* Links to files count, since workflow tools stage inputs so. Links to folders could loop, and do not. */
static void add_folder(struct inputs *inputs, int parent_fd, const char *name, int depth) {
    AUTO_CLOSEDIR DIR *folder = folder_list(parent_fd, name, depth ? O_NOFOLLOW : 0);
    if (!folder)
        return;
    for (struct dirent *entry; inputs->entries <= INPUTS_MAX_ENTRIES && (entry = readdir(folder));) {
        struct stat status;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        inputs->entries++;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) < 0)
            continue;
        inputs->other_bytes += new_bytes(inputs, &status);
        if (S_ISDIR(status.st_mode) && depth < MAX_FOLDER_DEPTH)
            add_folder(inputs, dirfd(folder), entry->d_name, depth + 1);
    }
}

int inputs_add_tree(struct inputs *inputs, const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    uint64_t before_bytes = inputs->named_bytes + inputs->other_bytes;
    inputs->other_bytes += new_bytes(inputs, &status);
    if (S_ISDIR(status.st_mode))
        add_folder(inputs, AT_FDCWD, path, 0);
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
