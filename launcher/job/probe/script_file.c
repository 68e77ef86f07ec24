#include "job/probe/script_file.h"

#include "os/cleanup.h"
#include "os/format.h"
#include "text/hash.h"
#include <fcntl.h>
#include <fnmatch.h>
#include <headroom/identity.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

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

/* Merely to open a FIFO or a device could disturb the job. */
static char *read_small_text(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > SCRIPT_FILE_MAX_BYTES)
        return NULL;
    size_t size = (size_t)status.st_size;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char *text = calloc(1, size + 1);
    if (text && pread(fd, text, size, 0) > 0 && strlen(text) == size)
        return text;
    free(text);
    return NULL;
}

struct script_marks script_marks_of_command(char *const *argv, const char *name) {
    size_t length = strcspn(name, " ");
    while (*argv && (strncmp(basename(*argv), name, length) != 0 || basename(*argv)[length]))
        argv++;
    AUTO_FREE char *text = *argv ? read_small_text(*argv) : NULL;
    return text ? script_marks_of(text, *argv) : (struct script_marks){""};
}
