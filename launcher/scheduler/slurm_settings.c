#include "scheduler/slurm_settings.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "scheduler/sbatch.h"
#include "scheduler/script_text.h"
#include "scheduler/slurm.h"
#include <limits.h>
#include <string.h>

#define MAX_INCLUDE_DEPTH 8

/* A partition's line is left out, since it repeats some of the site's keys. Returns whether all was read. */
static bool copy_settings(FILE *out, const char *path, int depth) {
    AUTO_FREE char *text = NULL;
    bool is_whole = depth < MAX_INCLUDE_DEPTH && script_text_load(path, &text, &(struct error){""}) == 0;
    for (char *at = text; is_whole && (at = strstr(at, "\\\n"));)
        memset(at, ' ', 2);
    for (char *rest = text, *line; is_whole && (line = strsep(&rest, "\n"));) {
        char first[16] = "", operand[256] = "", included[PATH_MAX];
        *strchrnul(line, '#') = '\0';
        sscanf(line, " %15[^= \t] %255s", first, operand);
        TEXT_SET(included, "%.*s%s", *operand == '/' ? 0 : (int)(basename(path) - path), path, operand);
        if (strcasecmp(first, "Include") == 0)
            is_whole = copy_settings(out, included, depth + 1);
        else if (strcasecmp(first, "PartitionName") != 0)
            fprintf(out, "\n%s", line);
    }
    return is_whole;
}

int slurm_settings_load(char **settings, struct error *error) {
    const char *path = slurm_config_path();
    size_t size;
    FILE *out = path ? open_memstream(settings, &size) : NULL;
    bool is_whole = out && copy_settings(out, path, 0);
    if (out && fclose(out) == 0 && is_whole)
        return 0;
    free(*settings);
    *settings = NULL;
    return slurm_run((const char *[]){"scontrol", "show", "config", NULL}, settings, error);
}

struct request_text slurm_setting(const char *settings, const char *key) {
    struct request_text value = {""};
    for (const char *at = settings; (at = strcasestr(at, key)); at++) {
        const char *sign = at + strlen(key) + strspn(at + strlen(key), " \t");
        if (*sign != '=' || (at > settings && !strchr(" \t\n", at[-1])))
            continue;
        const char *start = sign + 1 + strspn(sign + 1, " \t\"");
        TEXT_SET(value.text, "%.*s", (int)strcspn(start, " \t\n\""), start);
    }
    return notation_is_listed("(null) [Nn]one", value.text) ? (struct request_text){""} : value;
}
