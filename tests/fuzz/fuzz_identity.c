/* Command lines, with NUL between the arguments, and the first of them as a shell line and as a task's line.
 */
#include "batch/tasks.h"
#include "os/cleanup.h"
#include <headroom/identity.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool exists(const struct hr_operand *operand, void *context) {
    (void)context;
    *operand->type = (enum hr_file_type)(strlen(operand->path) / 3 % 3);
    return (strlen(operand->path) + strlen(operand->folder)) % 3 == 0;
}

static void identify(char *const *argv) {
    struct hr_identity identity;
    if (hr_identify(argv, exists, NULL, &identity) < 0 || !memchr(identity.name, 0, sizeof identity.name) ||
        !memchr(identity.arguments, 0, sizeof identity.arguments) ||
        !memchr(identity.command, 0, sizeof identity.command))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    AUTO_FREE char *text = calloc(size + 1, 1);
    AUTO_FREE char **argv = calloc(size + 2, sizeof *argv);
    memcpy(text, bytes, size);
    size_t count = 0;
    for (char *word = text; word <= text + size; word += strlen(word) + 1)
        argv[count++] = word;
    identify(argv);
    identify((char *[]){"/bin/sh", "-c", text, NULL});
    char kind[HR_KIND_SIZE];
    hr_name_kind(text, kind);
    hr_identify_stored(
        &(struct hr_job){.name = argv[count / 2], .arguments = argv[count - 1], .command = text},
        &(struct hr_identity){0});
    AUTO_FREE char *storage = strdup(text);
    task_options_apply(&(struct task){.options = task_options_split(text, storage)}, storage,
                       &(struct error){""});
    return 0;
}
