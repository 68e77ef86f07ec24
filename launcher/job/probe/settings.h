/* The numbers in a small JSON, YAML or INI file that a command names. */
#pragma once

#include <headroom/attributes.h>
#include <sys/stat.h>

/* A file with more bytes or values than these is data. */
#define SETTINGS_MAX_BYTES 65536
#define SETTINGS_MAX_VALUES 1000
#define SETTINGS_MAX_KEPT 48

struct settings_numbers {
    struct {
        char name[HR_PARAMETER_NAME_SIZE]; /* with dots between the levels */
        double number;
    } all[SETTINGS_MAX_KEPT];
    size_t count, file_count;
};

/* Adds the file's numbers, but for those whose names are secrets'. Returns false, with nothing added, if it
 * is no settings file. */
bool settings_read(struct settings_numbers *numbers, const char *path);

/* Returns the text of a regular file of at most SETTINGS_MAX_BYTES with no NUL in it, for free(), or NULL. */
char *settings_read_text(const char *path);

/* An hr_parameter_visitor that adds a script's numbers, by the same rule. */
void settings_add_from_script(const struct hr_attribute *parameter, void *numbers);
